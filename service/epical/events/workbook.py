"""The rows of one sheet of an xlsx workbook, which give the events that the same table in CSV gives."""

import logging
import os
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time
from functools import cache
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils.escape import unescape

from epical.errors import UsageError
from epical.events.csv_cells import Column
from epical.events.csv_header import LINES_TO_JUDGE_BY, Header, header_by_names, header_by_shape
from epical.events.csv_rows import CsvRow, Layout, csv_line
from epical.events.event import Message
from epical.events.settings import InputSettings
from epical.events.table import OnUnfinished, Row, column_names
from epical.events.unpacking import check_unpacked_size
from epical.events.values import as_message, json_value
from oracle_adapters.field_paths import as_text

MAX_ROWS = 1_048_576

SheetRow = tuple[int, list[Any]]
"""A row's number in the sheet, and its values up to the last that it has."""

log = logging.getLogger(__name__)
# It warns of each feature that it would lose if it saved the workbook, which it never does here.
warnings.filterwarnings("ignore", module="openpyxl")


class SheetTable:
    def __init__(
        self, source: IO[bytes], named: Collection[str], settings: InputSettings, *, typed_cells: bool
    ):
        self._source = source
        with _explained():
            self.archive = ZipFile(source)
            if not any(name.startswith("xl/") for name in self.archive.namelist()):
                raise UsageError("this zip archive is no xlsx workbook. Unpack it, or save it as xlsx")
            unpacked_bytes = sum(part.file_size for part in self.archive.infolist())
            check_unpacked_size(unpacked_bytes, source.seek(0, os.SEEK_END), settings)
            book = openpyxl.load_workbook(source, read_only=True, data_only=True, keep_links=False)
            sheets = _candidates(book.worksheets, settings.sheet)
        self._sheet, header, self.header_number = _first_table(sheets, named, settings)
        self.part: str = self._sheet._worksheet_path
        """The sheet's name in the archive."""
        self._layout = Layout(header.names, named if typed_cells else header.names, settings.decimal)
        self.columns = column_names(header.cells)

    def rows(self) -> Iterator[SheetRow]:
        """Those below the header that are events."""
        names = [name.casefold() for name in self._layout.names]
        for number, values in _rows(self._sheet):
            cells = [_text(value).casefold() for value in values[: len(names)]]
            if number > self.header_number and any(cells) and (cells != names or len(cells) == 1):
                yield number, values

    def extent(self) -> tuple[int, int]:
        """The last row and the last column that hold a value or a formula, even one with no result."""
        with _explained():
            book = openpyxl.load_workbook(self._source, read_only=True, keep_links=False)
        last_row = last_column = 0
        for number, values in _rows(book[self._sheet.title]):
            last_row, last_column = number, max(last_column, len(values))
        return last_row, last_column

    def blocks(self, on_unfinished: OnUnfinished) -> Iterator[Sequence[Row]]:
        names, verbatim, decimal = self._layout
        columns = [None if name in verbatim else Column(name, decimal, ",") for name in names]
        for number, (_, values) in enumerate(self.rows(), 1):
            cells = [_text(value) for value in values[: len(names)]]
            named = zip(names, columns, values, cells, strict=False)
            fields = {
                name: _field(column, value, cell) for name, column, value, cell in named if name and cell
            }
            if isinstance(row := as_message(fields, str(number)), Message):
                row = CsvRow(*row)
                row.layout, row.cells, row.text = self._layout, cells, "\t".join(cells)
            yield [row]

    def originals(self) -> Iterator[dict[str, Any]]:
        for _, values in self.rows():
            beside = [""] * (len(values) - len(self.columns))
            yield dict(zip(column_names([*self.columns, *beside]), values, strict=False))


def _rows(sheet: Any) -> Iterator[SheetRow]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    with _explained():
        for number, values in enumerate(sheet.iter_rows(max_row=MAX_ROWS, values_only=True), 1):
            if width := max((at for at, value in enumerate(values, 1) if value is not None), default=0):
                yield number, list(map(_original, values[:width]))


def _candidates(sheets: list[Any], name: str | None) -> list[Any]:
    if name is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible" and next(_rows(sheet), None)]
    if named := [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]:
        return named
    raise UsageError(f"input.sheet is {name!r}, but the sheets are {_titles(sheets)}")


def _first_table(
    sheets: list[Any], named: Collection[str], settings: InputSettings
) -> tuple[Any, Header, int]:
    """A sheet, its header and that row's number. A cover, with no table for the task, is passed over."""
    tables, problems = [], []
    for sheet in sheets:
        rows = list(islice((row for row in _rows(sheet) if any(map(_text, row[1]))), LINES_TO_JUDGE_BY))
        try:
            header, at = _header([values for _, values in rows], named, settings)
            tables.append((sheet, header, rows[at][0]))
        except UsageError as error:
            problems.append(f"sheet {sheet.title!r}: {error}")
    if not tables:
        raise UsageError("; ".join(problems) or "the workbook is empty")
    chosen = next((each for each in tables if len(each[1].names) > 1), tables[0])
    if others := [sheet for sheet, *_ in tables if sheet is not chosen[0]]:
        _say_once(f"Reading the sheet {_titles([chosen[0]])}. For {_titles(others)}, set input.sheet.")
    return chosen


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets)


@cache
def _say_once(remark: str) -> None:
    """A command opens its file several times."""
    log.warning("%s", remark)


def _header(rows: list[list[Any]], named: Collection[str], settings: InputSettings) -> tuple[Header, int]:
    width = max(map(len, rows), default=0)
    lines = [csv_line([*map(_text, values), *[""] * (width - len(values))]) for values in rows]
    for at in range(len(lines)):
        if header := header_by_names(lines[: at + 1], named, settings.text, ","):
            return header, at
    return header_by_shape(lines, named, settings.text, ",")


def _original(value: Any) -> Any:
    if isinstance(value, datetime) and value.time() == time():
        return value.date()  # a workbook has one type for both
    return unescape(value) if isinstance(value, str) else value


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    return "" if value is None else as_text(value if isinstance(value, int | float) else json_value(value))


def _field(column: Column | None, value: Any, cell: str) -> Any:
    if column is None:
        return cell
    return value if isinstance(value, float) and not value.is_integer() else column.value(cell)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # openpyxl lets through whatever its XML or the archive gives rise to
        raise UsageError(f"cannot read this workbook: {error}") from None
