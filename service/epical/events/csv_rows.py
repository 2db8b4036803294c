"""Turns the rows of a CSV file into JSON messages. A broken row costs that row alone."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import orjson

from epical.compact_json import pack
from epical.errors import UsageError
from epical.events.csv_cells import Column
from epical.events.csv_header import CsvHeader
from epical.events.csv_parser import CsvError, Dialect, csv_line
from epical.events.header import folded
from epical.events.lines import MAX_ROW_CHARACTERS, ExactLines, Lines, as_bytes
from epical.events.not_data import NotData
from epical.events.parsing import BadEventError, too_large
from epical.events.settings import InputSettings
from epical.events.table import OnUnfinished, Row
from epical.events.table_rows import CsvRow, Layout, NotDataRow, gathered, repeated_names
from epical.events.unquoted_tabs import UnquotedTabs

NOT_UTF_8 = "not UTF-8. Save the file as UTF-8, or set input.encoding"

# With this bound, lines that each open a quote take linear time.
_MAX_CELLS_OF_SEVERAL_LINES = 100
_NEVER_CLOSED = "a quote is opened and never closed"


class WrittenRow(NamedTuple):
    before: str
    """The lines above it that are no rows."""
    text: str
    """With as many cells as the header has. It is empty after the last row."""
    end: str
    cells: Sequence[str] = ()


class CsvTable:
    def __init__(self, lines: Lines, found: CsvHeader, settings: InputSettings, verbatim: Collection[str]):
        self._lines, self._settings, self._header_ends = lines, settings, found.ends
        self.header, self.delimiter, self.columns = found.header, found.delimiter, found.header.columns
        self._names, self._repeated = self.header.names, repeated_names(self.header.names)
        self._dialect, self._layout = Dialect(self.delimiter), Layout(self._names, verbatim, settings.decimal)
        self._readers: list[Callable[[str], Any]] = [
            str if name in verbatim else Column(name, settings.decimal, self.delimiter).value
            for name in self._names
        ]
        self._not_data = NotData(
            self._names, settings.text, settings.decimal, has_units=self.header.has_units
        )
        self._tabs = None
        if self.delimiter == "\t" and len(self._names) > 1 and not found.is_quoted:
            self._tabs = UnquotedTabs(
                lines, range(len(self._names), len(self.columns) + 1), found.lines_below
            )

    def blocks(self, on_unfinished: OnUnfinished) -> Iterator[Sequence[Row]]:
        for row, spanned, _ in self._rows():
            if not spanned[-1].endswith("\n"):
                on_unfinished(row.origin)
            yield (row,)

    def column(self, name: str) -> Iterator[str] | None:
        """A stray quote raises CsvError."""
        if self._tabs or self._names.count(name) != 1:
            return None
        at = self._names.index(name)
        return (cells[at] for cells in self._dialect.reader(self._lines, strict=True) if len(cells) > at)

    def originals(self) -> Iterator[dict[str, Any]]:
        for row in islice(self.written(), len(self.header.rows), None):
            if row.text:
                yield dict(zip(self.columns, row.cells, strict=True))

    @property
    def exact_lines(self) -> ExactLines:
        assert isinstance(self._lines, ExactLines)
        return self._lines

    def written(self) -> Iterator[WrittenRow]:
        """The header's rows, each other row, and whatever follows the last. Together they are the file."""
        lines, width, done = self.exact_lines, len(self.columns), 0
        above = lines.take_written() if self.header.rows else []
        for cells, following in zip(self.header.rows, self._header_ends, strict=True):
            *before, last = above[done : (done := len(above) - following)]
            text, end = _without_end(last)
            yield WrittenRow("".join(before), text + self.delimiter * (width - len(cells)), end)
        for _, spanned, is_unquoted in self._rows():
            taken, count = lines.take_written(), sum(map(bool, spanned))
            text, end = _without_end("".join(taken[-count:]))
            if is_unquoted:
                text += "\t" * (width - 1 - text.count("\t"))
                cells = text.split("\t")
            else:
                text = self._as_wide_as_header(text)
                cells = self._written_cells(text) or []
            yield WrittenRow("".join(taken[:-count]), text, end, cells)
        yield WrittenRow("".join(lines.take_written()), "", "")

    def _as_wide_as_header(self, text: str) -> str:
        """Surplus cells join the last column, and stray quotes become plain characters."""
        cells, width = self._written_cells(text), len(self.columns)
        if cells is not None and len(cells) <= width:
            return text + self.delimiter * (width - len(cells))
        cells = [*(cells or text.split(self.delimiter)), *[""] * width]
        last = self.delimiter.join(cells[width - 1 :]).rstrip(self.delimiter)
        return csv_line([*cells[: width - 1], last], self.delimiter)

    def _written_cells(self, text: str) -> list[str] | None:
        """With the spaces around them, unless those stand before quotes. None if a quote is astray."""
        with suppress(CsvError):
            cells = next(self._dialect.reader([text], strict=True))
            spaced = next(self._dialect.reader([text], keeps_spaces=True))
            return spaced if list(map(str.strip, spaced)) == list(map(str.strip, cells)) else cells
        return None

    def _rows(self) -> Iterator[tuple[Row, list[str], bool]]:
        """Each with the lines that it spans, and whether its quotation marks are plain text."""
        repeats, number = self.header.repeats(), 1
        corners = {row[0] for row in repeats}
        for first in self._lines:
            spanned, is_unquoted = [first], self._tabs is not None and self._tabs.is_unquoted(first)
            try:
                if is_unquoted or '"' not in first:
                    cells = self._fitted([cell.strip() for cell in first.split(self.delimiter)])
                else:
                    cells = self._cells(spanned, number)
                if not any(cells) or (
                    cells[0].casefold() in corners and folded(cells, len(cells)) in repeats
                ):
                    continue
                row: Row = self._row(cells, spanned, str(number))
            except BadEventError as error:
                beginning = "".join(spanned).removesuffix("\n")[: self._settings.max_bytes + 1]
                row = error.rejection(str(number), as_bytes(beginning))
            yield row, spanned, is_unquoted
            number += 1

    def _row(self, cells: list[str], spanned: list[str], origin: str) -> CsvRow | NotDataRow:
        text = "".join(spanned).removesuffix("\n")
        if len(text) > self._settings.max_bytes:
            raise too_large(self._settings)
        cause = self._not_data.cause(origin, cells)
        row = NotDataRow.of(origin, cause, text) if cause else CsvRow(self._payload(cells), origin)
        row.layout, row.cells, row.text = self._layout, cells, text
        return row

    def _payload(self, cells: list[str]) -> bytes:
        named = zip(self._names, self._readers, cells, strict=True)
        try:
            if self._repeated:
                values = ((name, read(cell)) for name, read, cell in named if name and cell)
                return pack(gathered(values, self._repeated))
            return pack({name: read(cell) for name, read, cell in named if name and cell})
        except orjson.JSONEncodeError:
            raise BadEventError("bad_encoding", NOT_UTF_8) from None

    def _cells(self, spanned: list[str], number: int) -> list[str]:
        """The row that begins with the one line in `spanned`, which gains any others that it spans."""
        try:
            return self._fitted(self._split(self._follow_quotes(spanned, number)))
        except BadEventError as error:
            if error.detail != _NEVER_CLOSED or self._are_rows(spanned[1:]):
                # A stray quote takes the rows below it for one long cell. They get their own turn.
                self._lines.give_back(spanned[1:])
                del spanned[1:]
            else:
                spanned.append("")  # the file ends inside this row, whatever its last character
            raise

    def _follow_quotes(self, spanned: list[str], number: int) -> Iterator[str]:
        """A quoted cell is followed past the size limit, or the rest of it would be taken for rows."""
        size, ends_left = 0, min(len(self._names), _MAX_CELLS_OF_SEVERAL_LINES)
        yield spanned[0]
        for line in self._lines:
            spanned.append(line)
            if (size := size + len(line)) > MAX_ROW_CHARACTERS:
                raise UsageError(f"row {number} opens a quote that stays open for {size:,} characters")
            if (ends_left := ends_left - ('"' in line.replace('""', ""))) < 0:
                raise BadEventError("bad_row", "a quote is opened, and the row does not end")
            yield line
        raise BadEventError("bad_row", _NEVER_CLOSED)

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether half of these lines would do as rows, unlike those of a half-written cell."""
        filled, fitting = [line for line in lines if line.strip()], 0
        for line in filled:
            with suppress(BadEventError):
                fitting += any(self._fitted(self._split(iter([line]))))
        return 0 < fitting >= len(filled) / 2

    def _split(self, lines: Iterator[str]) -> list[str]:
        try:
            cells = next(self._dialect.reader(lines, strict=True))
        except CsvError:
            raise BadEventError("bad_row", 'a quote inside a quoted cell must be doubled, as ""') from None
        return [cell.strip() for cell in cells]

    def _fitted(self, cells: list[str]) -> list[str]:
        width = len(self._names)
        if any(cells[width:]) or (len(cells) < width and any(cells)):
            raise BadEventError("bad_row", f"the header has {width} columns, and this row has {len(cells)}")
        return cells[:width]


def _without_end(lines: str) -> tuple[str, str]:
    text = lines.rstrip("\r\n")
    return text, lines[len(text) :]
