"""Turns the rows of a CSV file into JSON messages. A broken row costs that row alone."""

import csv
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from types import SimpleNamespace
from typing import Any, NamedTuple

import orjson

from epical.compact_json import pack
from epical.errors import UsageError
from epical.events.csv_cells import Column
from epical.events.csv_header import Header
from epical.events.event import Message
from epical.events.lines import MAX_ROW_CHARACTERS, ExactLines, Lines, as_bytes
from epical.events.parsing import BadEventError, too_large
from epical.events.settings import InputSettings
from epical.events.table import OnUnfinished, Row, column_names

# With this bound, lines that each open a quote take linear time.
_MAX_CELLS_OF_SEVERAL_LINES = 100
_NEVER_CLOSED = "a quote is opened and never closed"


class Layout(NamedTuple):
    names: list[str]
    verbatim: Collection[str]
    """The columns whose cells stay text, whatever they look like."""
    decimal: str | None


class CsvRow(Message):
    """It keeps its cells, since the payload depends on the task, and a file must be recognised under any."""

    layout: Layout
    cells: list[str]
    text: str


class WrittenRow(NamedTuple):
    before: str
    """The lines above it that are no rows."""
    text: str
    """With as many cells as the header has. It is empty after the last row."""
    end: str


class CsvTable:
    def __init__(self, lines: Lines, header: Header, settings: InputSettings, verbatim: Collection[str]):
        self._lines, self._settings = lines, settings
        self.delimiter, self.columns = header.delimiter, column_names(header.cells)
        self._names, self._layout = header.names, Layout(header.names, verbatim, settings.decimal)
        self._readers: list[Callable[[str], Any]] = [
            str if name in verbatim else Column(name, settings.decimal, header.delimiter).value
            for name in header.names
        ]

    def blocks(self, on_unfinished: OnUnfinished) -> Iterator[Sequence[Row]]:
        for row, spanned in self._rows():
            if not spanned[-1].endswith("\n"):
                on_unfinished(row.origin)
            yield (row,)

    def originals(self) -> Iterator[dict[str, Any]]:
        for _, text, _ in islice(self.written(), 1, None):
            if text:
                yield dict(zip(self.columns, self._written_cells(text) or (), strict=True))

    @property
    def exact_lines(self) -> ExactLines:
        assert isinstance(self._lines, ExactLines)
        return self._lines

    def written(self) -> Iterator[WrittenRow]:
        """The header, each row, and whatever follows the last. Together they are the file."""
        lines = self.exact_lines
        *title, header = lines.take_written()
        yield WrittenRow("".join(title), *_without_end(header))
        for _, spanned in self._rows():
            taken, count = lines.take_written(), sum(map(bool, spanned))
            text, end = _without_end("".join(taken[-count:]))
            yield WrittenRow("".join(taken[:-count]), self._as_wide_as_header(text), end)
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
        with suppress(csv.Error):
            cells = next(csv.reader([text], delimiter=self.delimiter, skipinitialspace=True, strict=True))
            spaced = next(csv.reader([text], delimiter=self.delimiter))
            return spaced if list(map(str.strip, spaced)) == list(map(str.strip, cells)) else cells
        return None

    def _rows(self) -> Iterator[tuple[Row, list[str]]]:
        """Each with the lines that it spans."""
        repeated_header = [name.casefold() for name in self._names]
        number = 1
        for first in self._lines:
            spanned = [first]
            try:
                cells = self._cells(spanned, number)
                if not any(cells) or (len(cells) > 1 and list(map(str.casefold, cells)) == repeated_header):
                    continue
                row: Row = self._message(cells, spanned, str(number))
            except BadEventError as error:
                beginning = "".join(spanned).removesuffix("\n")[: self._settings.max_bytes + 1]
                row = error.rejection(str(number), as_bytes(beginning))
            yield row, spanned
            number += 1

    def _message(self, cells: list[str], spanned: list[str], origin: str) -> CsvRow:
        text = "".join(spanned).removesuffix("\n")
        if len(text) > self._settings.max_bytes:
            raise too_large(self._settings)
        named = zip(self._names, self._readers, cells, strict=True)
        try:
            row = CsvRow(pack({name: read(cell) for name, read, cell in named if name and cell}), origin)
        except orjson.JSONEncodeError:
            problem = "not UTF-8. Save the file as UTF-8, or set input.encoding"
            raise BadEventError("bad_encoding", problem) from None
        row.layout, row.cells, row.text = self._layout, cells, text
        return row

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
            cells = next(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise BadEventError("bad_row", 'a quote inside a quoted cell must be doubled, as ""') from None
        return [cell.strip() for cell in cells]

    def _fitted(self, cells: list[str]) -> list[str]:
        width = len(self._names)
        if any(cells[width:]) or (len(cells) < width and any(cells)):
            raise BadEventError("bad_row", f"the header has {width} columns, and this row has {len(cells)}")
        return cells[:width]


def csv_line(cells: Iterable[Any], delimiter: str = ",") -> str:
    """Without its end."""
    writer = csv.writer(SimpleNamespace(write=str), delimiter=delimiter)
    return str(writer.writerow(cells)).removesuffix("\r\n")  # It returns what `write` does.


def _without_end(lines: str) -> tuple[str, str]:
    text = lines.rstrip("\r\n")
    return text, lines[len(text) :]
