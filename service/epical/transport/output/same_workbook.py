"""Adds columns to a copy of the user's workbook.

The libraries that save a workbook hold all of it in memory, and lose charts and the results of formulas.
So the archive is copied part by part. The one sheet's XML passes through a filter, and its ranges grow.
"""

import shutil
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any
from xml.sax import parse
from xml.sax.saxutils import XMLGenerator
from xml.sax.xmlreader import AttributesImpl
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile

from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter

from epical.errors import UsageError
from epical.events.table import column_names
from epical.events.workbook import SheetTable
from epical.transport.output.added import Added
from epical.transport.output.new_workbook import MAX_COLUMNS
from epical.transport.output.workbook_ranges import (
    ListedTable,
    escaped,
    listed_tables,
    widened,
    with_widened_filter,
)

NewCells = tuple[int, Mapping[int, Any]]
"""A row's number, and its new values by column."""

_WORKBOOK = "xl/workbook.xml"
_COLUMN_WIDTH = "18"


def copy_workbook(path: Path, sheet: SheetTable, added: Added) -> None:
    numbers = array("L", (number for number, _ in sheet.rows()))
    last_row, used = sheet.extent()
    tables = list(listed_tables(sheet))
    table = next((each for each in tables if _holds_the_rows(each, sheet, numbers)), None)
    ours = _free_columns(
        used.union(*(range(each.left, each.right + 1) for each in tables)), table, len(added.columns)
    )
    header = {number: dict(zip(ours, added.columns, strict=True)) for number in sheet.header_numbers[:1]}
    rewritten = {}
    if table and not any(_is_in_the_way(each, table, ours) for each in tables):
        names = _new_names(table, sheet, ours.start, added)
        rewritten[table.part] = table.with_columns(names)
        if table.has_header:  # Excel wants each of a table's names in its cell
            header[table.top] = dict(enumerate(names, table.right + 1))
    if _WORKBOOK in sheet.archive.namelist():
        rewritten[_WORKBOOK] = with_widened_filter(sheet.archive.read(_WORKBOOK), sheet.title, ours[-1])
    body = zip(numbers, (dict(zip(ours, each, strict=True)) for each in added.flat_cells), strict=False)
    extent = f"A1:{get_column_letter(max(*used, *ours))}{last_row}"
    with ZipFile(path, "w", ZIP_DEFLATED) as copy:
        for part in sheet.archive.infolist():
            is_large = part.file_size > ZIP64_LIMIT // 2
            with sheet.archive.open(part) as old, copy.open(part.filename, "w", force_zip64=is_large) as new:
                if part.filename == sheet.part:
                    parse(old, _AddColumns(new, ours, extent, chain(header.items(), body)))
                elif part.filename in rewritten:
                    new.write(rewritten[part.filename])
                else:
                    shutil.copyfileobj(old, new)


def _holds_the_rows(table: ListedTable, sheet: SheetTable, numbers: Sequence[int]) -> bool:
    """A table that a query fills is left as it is, since the query defines its columns."""
    if table.root.getAttribute("tableType") == "queryTable":
        return False
    return table.top in (sheet.header_numbers if table.has_header else numbers[:1])


def _free_columns(used: set[int], table: ListedTable | None, count: int) -> range:
    """Right beside the table if there is room, or else past all that the sheet holds."""
    first = max(used) + 1
    if table and used.isdisjoint(range(table.right + 1, table.right + 1 + count)):
        first = table.right + 1
    if first + count - 1 > MAX_COLUMNS:
        raise UsageError("the sheet has no room for more columns. Use another format")
    return range(first, first + count)


def _is_in_the_way(other: ListedTable, table: ListedTable, ours: range) -> bool:
    return table.right < other.left < ours.stop and other.top <= table.bottom and table.top <= other.bottom


def _new_names(table: ListedTable, sheet: SheetTable, first: int, added: Added) -> list[str]:
    """Those of the columns between the table and ours, and then ours."""
    cells = [*sheet.texts(table.top), *[""] * first][table.right : first - 1]
    names = [*[""] * (table.left - 1), *table.names(), *cells, *added.columns]
    return column_names(names)[table.right :]


class _AddColumns(XMLGenerator):
    """A row's cells must be in order, so each new one is written before the first that lies to its right."""

    def __init__(self, out: IO[bytes], ours: range, extent: str, rows: Iterator[NewCells]):
        super().__init__(out, "utf-8", short_empty_elements=True)
        self._ours, self._extent, self._rows, self._next = ours, extent, rows, next(rows, (0, {}))
        self._new: dict[int, Any] = {}
        self._row = self._column = 0
        self._is_replaced = False
        self._open: list[str] = []

    def startElement(self, name: str, attrs: AttributesImpl) -> None:  # noqa: N802
        self._open.append(name.rpartition(":")[2])
        values = dict(attrs.items())
        match self._open[1:]:
            case ["dimension"]:
                values["ref"] = self._extent
            case ["autoFilter"] | ["autoFilter", "sortState"] | ["sortState"] if "ref" in values:
                values["ref"] = widened(values["ref"], self._ours[-1])
            case ["cols", "col"]:
                *before, values = self._shown(values)
                for each in before:
                    super().startElement(name, AttributesImpl(each))
                    super().endElement(name)
            case ["sheetData", "row"]:
                self._row, self._column = int(float(values.get("r", self._row + 1))), 0
                values.pop("spans", None)
                if self._row == self._next[0]:
                    self._new, self._next = dict(self._next[1]), next(self._rows, (0, {}))
            case ["sheetData", "row", "c"]:
                self._column = coordinate_to_tuple(values["r"])[1] if "r" in values else self._column + 1
                self._is_replaced = self._column in self._new
                self._add_cells(name.removesuffix("c"), self._column)
                values["r"] = f"{get_column_letter(self._column)}{self._row}"
        if not self._is_replaced:
            super().startElement(name, AttributesImpl(values))

    def characters(self, content: str) -> None:
        if not self._is_replaced:
            super().characters(content)

    def endElement(self, name: str) -> None:  # noqa: N802
        if self._open[1:] == ["sheetData", "row"]:
            self._add_cells(name.removesuffix("row"), MAX_COLUMNS)
        if not self._is_replaced:
            super().endElement(name)
        if self._open.pop() == "c":
            self._is_replaced = False

    def _shown(self, columns: dict[str, str]) -> list[dict[str, str]]:
        """A run of hidden columns, split so that ours can be seen."""
        first, last, ours = int(columns["min"]), int(columns["max"]), self._ours
        is_hidden = columns.get("hidden") in ("1", "true") or float(columns.get("width", 1)) == 0
        if not is_hidden:
            return [columns]
        runs = [
            (first, min(last, ours.start - 1), columns),
            (max(first, ours.start), min(last, ours[-1]), {"width": _COLUMN_WIDTH, "customWidth": "1"}),
            (max(first, ours.stop), last, columns),
        ]
        return [run | {"min": str(low), "max": str(high)} for low, high, run in runs if low <= high]

    def _add_cells(self, prefix: str, up_to: int) -> None:
        for column in [column for column in self._new if column <= up_to]:
            if (value := self._new.pop(column)) is not None:
                self._add_cell(prefix, f"{get_column_letter(column)}{self._row}", value)

    def _add_cell(self, prefix: str, place: str, value: str | float) -> None:
        elements: dict[str, dict[str, str]] = {"c": {"r": place}, "v": {}}
        if isinstance(value, str):
            elements = {"c": {"r": place, "t": "inlineStr"}, "is": {}, "t": {"xml:space": "preserve"}}
        for name, values in elements.items():
            super().startElement(prefix + name, AttributesImpl(values))
        super().characters(escaped(str(value)))
        for name in reversed(elements):
            super().endElement(prefix + name)
