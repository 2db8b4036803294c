"""The rows of one sheet of an xlsx workbook, which give the events that the same table in CSV gives."""

import logging
import os
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, time
from functools import cache
from itertools import chain, islice
from typing import IO, Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils.escape import unescape

from oracle_adapters.field_paths import as_text
from service.errors import UsageError
from service.events.csv_cells import Column
from service.events.csv_header import LINES_TO_JUDGE_BY, Header, header_by_names, header_by_shape
from service.events.csv_rows import CsvRow, Layout, csv_line
from service.events.event import Message
from service.events.settings import InputSettings
from service.events.table import OnUnfinished, Row, column_names
from service.events.unpacking import check_unpacked_size
from service.events.values import as_message, json_value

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
        self._settings = settings
        self.used_columns = 0
        """How far to the right the rows that have been read go."""
        with _explained():
            self.archive = ZipFile(source)
            if not any(name.startswith("xl/") for name in self.archive.namelist()):
                raise UsageError("this zip archive is no xlsx workbook. Unpack it, or save it as xlsx")
            unpacked_bytes = sum(part.file_size for part in self.archive.infolist())
            check_unpacked_size(unpacked_bytes, source.seek(0, os.SEEK_END), settings)
            book = openpyxl.load_workbook(source, read_only=True, data_only=True, keep_links=False)
            sheet = _choose(book.worksheets, settings.sheet)
        self.part: str = sheet._worksheet_path
        """The sheet's name in the archive."""
        rows = self._filled_rows(sheet)
        beginning = list(islice(rows, LINES_TO_JUDGE_BY))
        header, at = _header([values for _, values in beginning], named, settings)
        self.header_number, self._rows = beginning[at][0], chain(beginning[at + 1 :], rows)
        self._layout = Layout(header.names, named if typed_cells else header.names, settings.decimal)
        self.columns = column_names(header.cells)

    def rows(self) -> Iterator[SheetRow]:
        """Those below the header that are events."""
        names = [name.casefold() for name in self._layout.names]
        for number, values in self._rows:
            cells = [_text(value).casefold() for value in values[: len(names)]]
            if any(cells) and (cells != names or len(cells) == 1):
                yield number, values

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

    def _filled_rows(self, sheet: Any) -> Iterator[SheetRow]:
        for number, values in _rows(sheet):
            self.used_columns = max(self.used_columns, len(values))
            if any(map(_text, values)):
                yield number, values


def _rows(sheet: Any) -> Iterator[SheetRow]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    with _explained():
        for number, values in enumerate(sheet.iter_rows(max_row=MAX_ROWS, values_only=True), 1):
            if width := max((at for at, value in enumerate(values, 1) if value is not None), default=0):
                yield number, list(map(_original, values[:width]))


def _choose(sheets: list[Any], name: str | None) -> Any:
    if name is not None:
        for sheet in sheets:
            if sheet.title.casefold() == name.casefold():
                return sheet
        raise UsageError(f"input.sheet is {name!r}, but the sheets are {_titles(sheets)}")
    filled = [sheet for sheet in sheets if sheet.sheet_state == "visible" and next(_rows(sheet), None)]
    if not filled:
        raise UsageError("the workbook is empty")
    if filled[1:]:
        _say_once(f"Reading the sheet {_titles(filled[:1])}. For {_titles(filled[1:])}, set input.sheet.")
    return filled[0]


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
