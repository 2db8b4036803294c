"""Adds columns to a copy of the user's workbook.

The libraries that save a workbook hold all of it in memory, and lose charts and the results of formulas.
So the archive is copied part by part, and only the one sheet's XML passes through a filter.
"""

import re
import shutil
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any
from xml.sax import parse
from xml.sax.saxutils import XMLGenerator
from xml.sax.xmlreader import AttributesImpl
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile

from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter

from epical.errors import UsageError
from epical.events.workbook import SheetTable
from epical.transport.output.added import ADDED_COLUMNS, Added
from epical.transport.output.new_workbook import MAX_COLUMNS

_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def copy_workbook(path: Path, table: SheetTable, added: Iterator[Added]) -> None:
    numbers = array("L", chain([table.header_number], (number for number, _ in table.rows())))
    last_row, last_column = table.extent()
    if last_column + len(ADDED_COLUMNS) > MAX_COLUMNS:
        raise UsageError("the sheet has no room for more columns. Use another format")
    cells = zip(numbers, chain([ADDED_COLUMNS], added), strict=False)
    with ZipFile(path, "w", ZIP_DEFLATED) as copy:
        for part in table.archive.infolist():
            is_large = part.file_size > ZIP64_LIMIT // 2
            with table.archive.open(part) as old, copy.open(part.filename, "w", force_zip64=is_large) as new:
                if part.filename == table.part:
                    parse(old, _AddColumns(new, last_column + 1, last_row, cells))
                else:
                    shutil.copyfileobj(old, new)


class _AddColumns(XMLGenerator):
    """Cells from `first_column` on are blank. They are dropped, since a row's cells must be in order."""

    def __init__(
        self, out: IO[bytes], first_column: int, last_row: int, cells: Iterator[tuple[int, Sequence[Any]]]
    ):
        super().__init__(out, "utf-8", short_empty_elements=True)
        self._first_column, self._cells, self._next = first_column, cells, next(cells)
        self._extent = f"A1:{get_column_letter(first_column + len(ADDED_COLUMNS) - 1)}{last_row}"
        self._row = self._column = 0
        self._open: list[str] = []

    def startElement(self, name: str, attrs: AttributesImpl) -> None:  # noqa: N802
        self._open.append(name.rpartition(":")[2])
        values = dict(attrs.items())
        match self._open[1:]:
            case ["dimension"]:
                values["ref"] = self._extent
            case ["sheetData", "row"]:
                self._row, self._column = int(float(values.get("r", self._row + 1))), 0
                values.pop("spans", None)
            case ["sheetData", "row", "c"]:
                self._column = coordinate_to_tuple(values["r"])[1] if "r" in values else self._column + 1
        if not self._is_dropped():
            super().startElement(name, AttributesImpl(values))

    def characters(self, content: str) -> None:
        if not self._is_dropped():
            super().characters(content)

    def endElement(self, name: str) -> None:  # noqa: N802
        if self._open[1:] == ["sheetData", "row"] and self._row == self._next[0]:
            for column, value in enumerate(self._next[1], self._first_column):
                self._add_cell(name.removesuffix("row"), f"{get_column_letter(column)}{self._row}", value)
            self._next = next(self._cells, (0, ()))
        if not self._is_dropped():
            super().endElement(name)
        self._open.pop()

    def _is_dropped(self) -> bool:
        is_in_cell = self._open[1:4] == ["sheetData", "row", "c"]
        return is_in_cell and self._row == self._next[0] and self._column >= self._first_column

    def _add_cell(self, prefix: str, place: str, value: str | float | None) -> None:
        if value is None:
            return
        elements: dict[str, dict[str, str]] = {"c": {"r": place}, "v": {}}
        if isinstance(value, str):
            elements = {"c": {"r": place, "t": "inlineStr"}, "is": {}, "t": {"xml:space": "preserve"}}
        for name, values in elements.items():
            super().startElement(prefix + name, AttributesImpl(values))
        super().characters(_NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value)))
        for name in reversed(elements):
            super().endElement(prefix + name)
