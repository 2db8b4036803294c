"""Turns the rows of a CSV file into JSON messages. A broken row costs that row alone."""

import csv
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from service.compact_json import pack
from service.errors import UsageError
from service.events.csv_cells import Column
from service.events.csv_header import Header
from service.events.event import Message, Rejection
from service.events.lines import MAX_ROW_CHARACTERS, Lines, as_bytes
from service.events.parsing import BadEventError, too_large
from service.events.settings import InputSettings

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


class CsvTable:
    def __init__(self, lines: Lines, header: Header, settings: InputSettings, verbatim: Collection[str]):
        self._lines, self._delimiter, self._settings = lines, header.delimiter, settings
        self._names, self._layout = header.names, Layout(header.names, verbatim, settings.decimal)
        self._readers: list[Callable[[str], Any]] = [
            str if name in verbatim else Column(name, settings.decimal, header.delimiter).value
            for name in header.names
        ]

    def rows(self, on_unfinished: Callable[[str], None]) -> Iterator[Message | Rejection]:
        repeated_header = [name.casefold() for name in self._names]
        number = 1
        for first in self._lines:
            spanned = [first]
            try:
                cells = self._cells(spanned, number)
                if not any(cells) or (len(cells) > 1 and list(map(str.casefold, cells)) == repeated_header):
                    continue
                row: Message | Rejection = self._message(cells, spanned, str(number))
            except BadEventError as error:
                beginning = "".join(spanned).removesuffix("\n")[: self._settings.max_bytes + 1]
                row = error.rejection(str(number), as_bytes(beginning))
            if not spanned[-1].endswith("\n"):
                on_unfinished(row.origin)
            yield row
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
            cells = next(csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise BadEventError("bad_row", 'a quote inside a quoted cell must be doubled, as ""') from None
        return [cell.strip() for cell in cells]

    def _fitted(self, cells: list[str]) -> list[str]:
        width = len(self._names)
        if any(cells[width:]) or (len(cells) < width and any(cells)):
            raise BadEventError("bad_row", f"the header has {width} columns, and this row has {len(cells)}")
        return cells[:width]
