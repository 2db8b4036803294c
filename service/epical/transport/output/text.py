"""CSV and JSON. From the same format, the user's text is copied and ours is put in."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from epical.events.csv_parser import csv_line
from epical.events.csv_rows import CsvTable
from epical.events.json_rows import UNREAD_COLUMN, JsonTable, as_object
from epical.events.table import FileTable
from epical.transport.output.added import Added
from epical.transport.output.cells import as_json, cell_text, valid_json
from epical.transport.table import defused


def copied_csv(table: CsvTable, added: Added, decimal: str | None) -> Iterator[str]:
    cells = chain(_header_cells(len(table.header.rows), list(added.columns)), _csv_cells(added, decimal))
    for before, text, end, _ in table.written():
        yield before + (text and text + table.delimiter + csv_line(next(cells), table.delimiter)) + end


def converted_csv(
    columns: Sequence[str], rows: Iterable[dict[str, Any]], added: Added, delimiter: str
) -> Iterator[str]:
    yield csv_line([*map(cell_text, columns), *added.columns], delimiter) + "\r\n"
    for row, ours in zip(rows, _csv_cells(added, None), strict=False):
        cells = [cell_text(row.get(name)) for name in columns]
        yield csv_line(cells + ours, delimiter) + "\r\n"


def json_objects(table: FileTable, added: Added) -> Iterator[str]:
    if isinstance(table, JsonTable):
        texts: Iterator[str] = map(_as_object, table.texts())
    else:
        texts = map(as_json, map(valid_json, table.originals()))
    for text, cells in zip(texts, added.cells, strict=False):
        ours = dict(zip(added.columns, cells, strict=True))
        opened = text.rstrip().removesuffix("}").rstrip()
        yield opened + ", " * (opened[-1] != "{") + as_json(ours).removeprefix("{")


def json_array(objects: Iterable[str]) -> Iterator[str]:
    yield "["
    for number, text in enumerate(objects):
        yield f"{',' * bool(number)}\n{text}"
    yield "\n]\n"


def _as_object(text: str) -> str:
    return as_json({UNREAD_COLUMN: cell_text(text)}) if as_object(text) is None else text.lstrip("\ufeff")


def _header_cells(height: int, names: list[str]) -> list[list[str]]:
    """The names stand in the header's first row, and nothing in its others."""
    return [[""] * len(names) if row else names for row in range(height)]


def _csv_cells(added: Added, decimal: str | None) -> Iterator[list[Any]]:
    """Where the comma marks decimals, a spreadsheet would read 0.987 as 987."""
    for *labels, source, confidence, reason in added.flat_cells:
        number = None if confidence is None else str(confidence).replace(".", decimal or ".")
        yield [*map(defused, labels), source, number, defused(reason)]
