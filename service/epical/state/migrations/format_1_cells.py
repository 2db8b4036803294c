"""Recognises events as state format 1 hashed them: with envelopes, and CSV cells as the values they spell."""

from collections.abc import Collection
from typing import Any

import orjson

from epical.events.content import ContentFilter
from epical.events.csv_cells import cell_value
from epical.events.event import Event, Message, Rejection
from epical.events.lines import as_bytes
from epical.events.quantities import MISSING, readings
from epical.events.settings import InputSettings
from epical.events.table_rows import WithCells

_WORDS = {"true": True, "false": False} | dict.fromkeys(MISSING)


class ConvertedRows:
    """Gives the bytes that a file's position was a hash of. It must see every row, in order."""

    def __init__(self) -> None:
        self._marks: dict[str, str] = {}

    def hashed(self, row: Message | Rejection) -> bytes:
        if not isinstance(row, WithCells):
            return row.original if isinstance(row, Rejection) else row.payload
        fields = {}
        for name, cell in zip(row.layout.names, row.cells, strict=True):
            if not (name and cell):
                continue
            if name in row.layout.verbatim:
                fields[name] = cell
                continue
            found, mark = readings(cell), row.layout.decimal or self._marks.get(name)
            if len(found) == 1:
                self._marks.setdefault(name, *found)
            elif found and not mark and "," in cell:
                return as_bytes(row.text)  # it was rejected
            fields[name] = _converted(cell, mark)
        return orjson.dumps(fields)


def had_digest(event: Event, digest: int, settings: InputSettings, hidden: Collection[str]) -> bool:
    """Whether the event has the values that format 1 remembered by `digest`, which cannot be converted."""
    return digest in former_digests(event, settings, hidden)


def former_digests(event: Event, settings: InputSettings, hidden: Collection[str]) -> list[int]:
    """What format 1 would have remembered of the event, from JSON or from a CSV file."""
    content_filter = ContentFilter(settings, hidden)
    content_filter.remove_withheld([whole := orjson.loads(event.payload)])
    cells = {
        name: cell for name, cell in whole.items() if isinstance(cell, str) and name not in settings.text
    }
    values = {name: _converted(cell, settings.decimal) for name, cell in cells.items()}
    return content_filter.digests([whole, whole | values])


def _converted(cell: str, mark: str | None) -> Any:
    if found := readings(cell):
        return found.get(mark or ".", next(iter(found.values())))
    return _WORDS.get(cell.lower(), cell and cell_value(cell, None))
