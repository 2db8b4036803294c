"""The rows of one sheet of an xlsx workbook, which give the events that the same table in CSV gives."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, time
from functools import cache
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from epical.errors import UsageError
from epical.events.csv_cells import Column
from epical.events.event import Message
from epical.events.header import ROWS_TO_JUDGE_BY, Header, HeaderSearch, Sample, UnclearHeaderError, folded
from epical.events.not_data import NotData
from epical.events.open_xml import explained, load_workbook, transitional, unescaped
from epical.events.settings import InputSettings
from epical.events.table import OnUnfinished, Row, column_names
from epical.events.table_rows import CsvRow, Layout, NotDataRow, gathered, repeated_names
from epical.events.unpacking import check_unpacked_size
from epical.events.values import as_message, json_value
from oracle_adapters.field_paths import as_text

MAX_ROWS = 1_048_576

SheetRow = tuple[int, list[Any]]
"""A row's number in the sheet, and its values up to the last that it has."""

log = logging.getLogger(__name__)


class SheetTable:
    def __init__(
        self, source: IO[bytes], named: Collection[str], settings: InputSettings, *, typed_cells: bool
    ):
        self._texts = settings.text
        with explained():
            self.archive = ZipFile(source)
            if not any(name.startswith("xl/") for name in self.archive.namelist()):
                raise UsageError("this zip archive is no xlsx workbook. Unpack it, or save it as xlsx")
            unpacked_bytes = sum(part.file_size for part in self.archive.infolist())
            check_unpacked_size(unpacked_bytes, source.seek(0, os.SEEK_END), settings)
            self._source = transitional(self.archive) or source
            sheets = _candidates(load_workbook(self._source, formulas=False).worksheets, settings.sheet)
        self._sheet, self._header, self.header_numbers = _first_table(sheets, HeaderSearch(named, settings))
        self.title: str = self._sheet.title
        self.part: str = self._sheet._worksheet_path
        """The sheet's name in the archive."""
        names, self.columns = self._header.names, self._header.columns
        self._layout = Layout(names, named if typed_cells else names, settings.decimal)

    def rows(self) -> Iterator[SheetRow]:
        """Those below the header that are events or rejections."""
        repeats, last = self._header.repeats(), max(self.header_numbers, default=0)
        for number, values in _rows(self._sheet):
            cells = folded(list(map(_text, values)), len(self._layout.names))
            if number > last and any(cells) and cells not in repeats:
                yield number, values

    def texts(self, number: int) -> list[str]:
        """Those of one row of the sheet."""
        return next((list(map(_text, values)) for at, values in _rows(self._sheet) if at == number), [])

    def extent(self) -> tuple[int, set[int]]:
        """The last row, and all the columns, that hold a value or a formula, even one with no result."""
        with explained():
            book = load_workbook(self._source, formulas=True)
        last_row, columns = 0, set[int]()
        for last_row, values in _rows(book[self.title]):  # noqa: B007
            columns.update(place for place, value in enumerate(values, 1) if value is not None)
        return last_row, columns

    def blocks(self, on_unfinished: OnUnfinished) -> Iterator[Sequence[Row]]:
        names, verbatim, decimal = self._layout
        columns = [None if name in verbatim else Column(name, decimal, ",") for name in names]
        not_data = NotData(names, self._texts, None, has_units=self._header.has_units)
        repeated = repeated_names(names)
        for number, (_, values) in enumerate(self.rows(), 1):
            cells, origin = _cells(values, len(names)), str(number)
            named = zip(names, columns, values, cells, strict=False)
            fields = (
                (name, _field(column, value, cell)) for name, column, value, cell in named if name and cell
            )
            row: Row
            text = "\t".join(given := cells[: len(values)])
            if cause := not_data.cause(origin, cells):
                row = NotDataRow.of(origin, cause, text)
            elif isinstance(row := as_message(gathered(fields, repeated), origin), Message):
                row = CsvRow(*row)
            if isinstance(row, CsvRow | NotDataRow):
                row.layout, row.cells, row.text = self._layout, given, text
            yield [row]

    def originals(self) -> Iterator[dict[str, Any]]:
        for _, values in self.rows():
            beside = [""] * (len(values) - len(self.columns))
            yield dict(zip(column_names([*self.columns, *beside]), values, strict=False))


def _rows(sheet: Any) -> Iterator[SheetRow]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    with explained():
        for number, values in enumerate(sheet.iter_rows(max_row=MAX_ROWS, values_only=True), 1):
            if width := max((at for at, value in enumerate(values, 1) if value is not None), default=0):
                yield number, list(map(_original, values[:width]))


def _candidates(sheets: list[Any], name: str | None) -> list[Any]:
    if name is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible" and next(_rows(sheet), None)]
    if named := [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]:
        return named
    raise UsageError(f"input.sheet is {name!r}, but the sheets are {_titles(sheets)}")


def _first_table(sheets: list[Any], search: HeaderSearch) -> tuple[Any, Header, list[int]]:
    """A sheet, its header and those rows' numbers. A cover, with no table for the task, is passed over."""
    tables, problems = [], []
    for sheet in sheets:
        rows = list(islice((row for row in _rows(sheet) if any(map(_text, row[1]))), ROWS_TO_JUDGE_BY))
        try:
            header = _header([values for _, values in rows], search)
            tables.append((sheet, header, [number for number, _ in rows[header.start :][: len(header.rows)]]))
        except UsageError as error:
            # A doubt about a table must not make the command turn to the next sheet.
            if (
                isinstance(error, UnclearHeaderError)
                and max(len(values) for _, values in rows) > 1
                and not tables
            ):
                raise UsageError(f"sheet {sheet.title!r}: {error}") from None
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


def _header(rows: list[list[Any]], search: HeaderSearch) -> Header:
    width = max(map(len, rows), default=0)
    sample = Sample(_cells(values, width) for values in rows)
    widths = [sum(map(bool, row)) for row in sample.rows()]
    for at, row in enumerate(sample.rows()):
        if search.is_named_by(row, widths[:at]):
            return search.at(sample, at)
    return search.by_shape(sample)


def _cells(values: list[Any], width: int) -> list[str]:
    return [*map(_text, values[:width]), *[""] * (width - len(values))]


def _original(value: Any) -> Any:
    if isinstance(value, datetime) and value.time() == time():
        return value.date()  # a workbook has one type for both
    return unescaped(value) if isinstance(value, str) else value


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    return "" if value is None else as_text(value if isinstance(value, int | float) else json_value(value))


def _field(column: Column | None, value: Any, cell: str) -> Any:
    if column is None:
        return cell
    return value if isinstance(value, float) and not value.is_integer() else column.value(cell)
