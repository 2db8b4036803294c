"""The columns that are added to the user's table."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

from epical.events.table import OWN_PREFIX
from epical.transport.label_cells import choices_in, joined, label_columns
from epical.transport.row_labels import RowLabel, unread
from oracle_adapters import Form

_AFTER_LABEL = {"source": str, "confidence": float, "reason": str}


def added_columns(form: Form) -> dict[str, type]:
    """Each with the type of its cells."""
    kinds = (list if each.multiple else str for each in form.questions)
    own = dict(zip(label_columns(form), kinds, strict=True)) | _AFTER_LABEL
    return {OWN_PREFIX + name: kind for name, kind in own.items()}


class Added:
    """Our cells of each row. They have no end, since the file may have more rows than the run has read."""

    def __init__(self, form: Form, labels: Iterable[RowLabel]):
        self.columns = added_columns(form)
        self.cells: Iterator[list[Any]] = (
            [*choices_in(each.get("label"), form), *map(each.get, _AFTER_LABEL)]
            for each in chain(labels, repeat(unread()))
        )

    @property
    def flat_cells(self) -> Iterator[list[Any]]:
        return (list(map(joined, row)) for row in self.cells) if list in self.columns.values() else self.cells
