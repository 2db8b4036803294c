"""What the rows of a CSV file and those of a sheet have in common."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from epical.events.event import Message, Rejection
from epical.events.lines import as_bytes


class Layout(NamedTuple):
    names: list[str]
    verbatim: Collection[str]
    """The columns whose cells stay text, whatever they look like."""
    decimal: str | None


class WithCells:
    """A row's payload depends on the task, but a file must be recognised under any task."""

    layout: Layout
    cells: list[str]
    text: str


class CsvRow(Message, WithCells):
    pass


class NotDataRow(Rejection, WithCells):
    """A row of totals or units."""

    @classmethod
    def of(cls, origin: str, cause: str, text: str) -> "NotDataRow":
        return cls(origin, "not_data", cause, as_bytes(text))


def repeated_names(names: Sequence[str]) -> set[str]:
    return {name for name, count in Counter(names).items() if name and count > 1}


def gathered(values: Iterable[tuple[str, Any]], repeated: Collection[str]) -> dict[str, Any]:
    """Columns of one name become a list, which is how trackers write an issue's tags or comments.

    >>> gathered([("tag", "web"), ("key", 7), ("tag", "vip")], {"tag"})
    {'tag': ['web', 'vip'], 'key': 7}
    """
    fields: dict[str, Any] = {}
    for name, value in values:
        if name in repeated:
            fields.setdefault(name, []).append(value)
        else:
            fields[name] = value
    return fields
