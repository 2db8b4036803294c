"""The columns that are added to the user's table."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import NamedTuple

from epical.events.table import OWN_PREFIX
from epical.transport.row_labels import RowLabel, unread


class Added(NamedTuple):
    label: str | None
    source: str
    confidence: float | None
    reason: str | None

    def by_column(self) -> dict[str, str | float | None]:
        return dict(zip(ADDED_COLUMNS, self, strict=True))


ADDED_COLUMNS = [OWN_PREFIX + name for name in Added._fields]


def added_cells(labels: Iterable[RowLabel]) -> Iterator[Added]:
    """It has no end, since the file may have more rows than the run has read."""
    return (Added._make(map(each.get, Added._fields)) for each in chain(labels, repeat(unread())))
