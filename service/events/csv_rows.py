"""Turns the rows of a CSV file into JSON messages. A broken row costs that row alone."""

import csv
from collections.abc import Callable, Collection, Iterator
from typing import Any

import orjson

from service.compact_json import pack
from service.events.csv_cells import Column
from service.events.csv_header import Header
from service.events.event import Message, Rejection
from service.events.lines import Lines, as_bytes
from service.events.parsing import BadEventError, too_large
from service.events.settings import InputSettings


def csv_messages(
    lines: Lines, header: Header, settings: InputSettings, verbatim: Collection[str]
) -> Iterator[Message | Rejection]:
    """The cells of the `verbatim` columns stay text, whatever they look like."""
    columns: list[tuple[str, Callable[[str], Any]]] = [
        (name, str if name in verbatim else Column(name, settings.decimal).value) for name in header.names
    ]
    repeated_header = [name.casefold() for name in header.names]
    number = 0
    for first in lines:
        row_lines = [first]
        try:
            cells = _cells(row_lines, lines, header, settings)
            if not any(cells) or (len(cells) > 1 and list(map(str.casefold, cells)) == repeated_header):
                continue
            pairs = zip(columns, cells, strict=True)
            payload = _as_json({name: read(cell) for (name, read), cell in pairs if name and cell})
        except BadEventError as error:
            number += 1
            yield error.rejection(str(number), as_bytes("".join(row_lines).removesuffix("\n")))
        else:
            number += 1
            yield Message(payload, str(number))


def _cells(row_lines: list[str], lines: Lines, header: Header, settings: InputSettings) -> list[str]:
    """The row that begins with the one line in `row_lines`, which gains any others that it spans."""
    try:
        return _fitted(_split(row_lines, lines, header.delimiter, settings), len(header.names))
    except BadEventError:
        # A stray quote takes the rows below it for one long cell. They get their own turn.
        lines.give_back(row_lines[1:])
        del row_lines[1:]
        raise


def _split(row_lines: list[str], lines: Lines, delimiter: str, settings: InputSettings) -> list[str]:
    def spanned() -> Iterator[str]:
        size = 0
        while (size := size + len(row_lines[-1])) - row_lines[-1].endswith("\n") <= settings.max_bytes:
            yield row_lines[-1]
            if (line := next(lines, None)) is None:
                raise BadEventError("bad_row", "a quote is opened and never closed")
            row_lines.append(line)
        raise too_large(settings)

    try:
        cells = next(csv.reader(spanned(), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise BadEventError("bad_row", 'a quote inside a quoted cell must be doubled, as ""') from None
    return [cell.strip() for cell in cells]


def _fitted(cells: list[str], width: int) -> list[str]:
    if any(cells[width:]) or (len(cells) < width and any(cells)):
        raise BadEventError("bad_row", f"the header has {width} columns, and this row has {len(cells)}")
    return cells[:width]


def _as_json(fields: dict[str, Any]) -> bytes:
    try:
        return pack(fields)
    except orjson.JSONEncodeError:
        raise BadEventError(
            "bad_encoding", "not UTF-8. Save the file as UTF-8, or set input.encoding"
        ) from None
