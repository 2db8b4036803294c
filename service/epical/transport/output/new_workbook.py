"""A workbook from a table in another format."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import chain
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from epical.errors import UsageError
from epical.transport.output.added import Added
from epical.transport.output.cells import cell_text

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767

_LARGEST_SHOWN_EXACTLY = 10**15
_FIRST_YEAR, _LAST_MOMENT = 1901, datetime.max.replace(microsecond=0)
_DATE_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def fitting(rows: Iterable[dict[str, Any]], ours: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Refuse what a sheet cannot hold, which the library would cut off."""
    columns = set(ours)
    for number, row in enumerate(rows, 1):
        columns.update(row)
        if number >= MAX_ROWS or len(columns) > MAX_COLUMNS:
            raise UsageError(
                f"a sheet holds {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns. Use another format"
            )
        if any(len(cell_text(value) or "") > MAX_CHARACTERS for value in row.values()):
            raise UsageError(
                f"row {number} has a cell of over {MAX_CHARACTERS:,} characters, the most in a workbook. "
                "Use another format"
            )
        yield row


def convert_to_workbook(
    path: Path, scratch: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]], added: Added
) -> None:
    book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    formats = {kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
    body: Iterator[list[Any]] = (
        [*map(row.get, columns), *ours] for row, ours in zip(rows, added.flat_cells, strict=False)
    )
    for number, values in enumerate(chain([[*columns, *added.columns]], body)):
        for place, value in enumerate(values):
            if isinstance(value, bool):
                sheet.write_boolean(number, place, value)
            elif isinstance(value, int | float) and abs(value) < _largest(value):
                sheet.write_number(number, place, value)
            elif _is_local_time(value):
                kind = next(kind for kind in type(value).__mro__ if kind in formats)
                sheet.write_datetime(number, place, value, formats[kind])
            elif text := cell_text(value):
                _write_text(sheet, number, place, text)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _largest(number: float) -> float:
    return math.inf if isinstance(number, float) else _LARGEST_SHOWN_EXACTLY


def _is_local_time(value: Any) -> bool:
    """A workbook has no time zones or early dates, and rounds its last second up to the year 10000."""
    if not isinstance(value, tuple(_DATE_FORMATS)) or getattr(value, "tzinfo", None):
        return False
    is_late = isinstance(value, datetime) and value > _LAST_MOMENT
    return not is_late and getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR


def _write_text(sheet: Any, number: int, place: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # the library would take it for its own markup
        sheet.write_rich_string(number, place, text[0], text[1], text[2:])
    else:
        sheet.write_string(number, place, text)
