"""How far each input of a state folder has been read. An input is recognised by its rows, not its name."""

import pickle
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import orjson
from pydantic import TypeAdapter
from xxhash import xxh3_64, xxh3_64_hexdigest

from epical.errors import UsageError
from epical.events.columns import Columns
from epical.events.event import Message
from epical.events.lines import as_bytes
from epical.events.sizes import first_chunk
from epical.events.table import Row, row_bytes
from epical.events.table_rows import WithCells
from epical.features.reader import EventBatch, EventReader
from epical.state.migrations.format_1_cells import ConvertedRows
from epical.transport.row_events import read_rows
from epical.transport.row_numbers import RowNumbers
from epical.transport.rows import Rows

_ROWS_AT_ONCE = 10_000


@dataclass
class InputFile:
    rows: int = 0
    digest: str = ""
    first_row: str | None = None
    unfinished: tuple[int, str] | None = None
    """The size and hash of one more row, which had no line end and so may grow."""
    prefix: str = ""
    """What the ids of its rows begin with, where they have none. Empty in state format 1."""
    is_first: bool = True
    path: str = ""
    """Where it was last read, unless that was a pipe."""
    was_overtaken: bool = False
    """Another input was read between two of its rows."""

    @property
    def rows_met(self) -> int:
        return self.rows + bool(self.unfinished)


@dataclass
class Position:
    inputs: list[InputFile] = field(default_factory=list)
    """The one being read is last."""
    numbers: RowNumbers = field(default_factory=RowNumbers)


_POSITION = TypeAdapter(Position)


class OtherInputError(UsageError):
    """The input is none that the state has met."""


def read_position(stored: bytes | None) -> Position:
    saved = orjson.loads(stored or b"{}")
    return _POSITION.validate_python({"inputs": [saved]} if "rows" in saved else saved)


class FileCursor:
    def __init__(self, rows: Rows):
        self._rows = rows
        self._again: Iterator[Row] = iter(())
        self._digest = xxh3_64()
        self.position, self.input = Position(), InputFile()
        self.ended = False

    def seek(self, stored: bytes | None, folder: Path | None, *, new_input: bool) -> None:
        """Read past the rows that are done, if this is an input that the state has met."""
        self.position = read_position(stored)
        inputs = [each for each in self.position.inputs if each.rows_met]
        known = self._recognise(inputs, folder, new_input=new_input) if inputs else None
        if inputs and not (known or new_input):
            raise OtherInputError(
                f"the input does not begin with the {inputs[-1].rows_met:,} rows that {folder} has labelled. "
                "For another file or an edited one, add --new-input."
            )
        self.input = known or InputFile(is_first=not inputs)
        self.input.was_overtaken |= bool(known and known.rows and known is not inputs[-1])
        self.position.inputs = [*(each for each in inputs if each is not known), self.input]
        self.input.path = self._rows.path
        preview, numbers = self._rows.preview, self.position.numbers
        if not self.input.prefix:
            name = re.sub(r"\W+", "-", self._rows.name)[:40]
            self.input.prefix = f"{name}-{xxh3_64_hexdigest((stored or b'') + preview.digest)[:8]}-"
            if known and preview.has_ids is False:
                numbers.last = known.rows
        numbers.is_open &= not preview.has_ids
        if self.input.unfinished and _begins(row := self._peek(), self.input.unfinished, whole=True):
            self.note(self.take(1, 0), is_unfinished=bool(row and row.origin in self._rows.unfinished))

    def take(self, limit: int, wait_seconds: float) -> Sequence[Row]:
        again = first_chunk(self._again, row_bytes, limit)
        rows = again or self._rows.take(limit, wait_seconds)
        self.ended = self._rows.ended and not again
        return rows

    def read(self, rows: Sequence[Row], reader: EventReader) -> EventBatch:
        """A row without an id is named by its input and its number."""
        prefix, is_first = self.input.prefix, self.input.is_first
        batch = read_rows(rows, reader, prefix)
        rejections = [
            each if is_first else each._replace(origin=prefix + each.origin) for each in batch.rejections
        ]
        events = self.position.numbers.applied(batch.events, prefix, reader, is_first=is_first)
        return EventBatch(batch.views.renamed(events), rejections)

    def note(self, rows: Sequence[Row], *, is_unfinished: bool) -> None:
        """These rows are done."""
        whole, current = rows[: len(rows) - is_unfinished], self.input
        written = whole.fields[0] if isinstance(whole, Columns) else list(map(_written, whole))
        last = _bytes(rows[-1]) if is_unfinished else None
        current.unfinished = None if last is None else (len(last), xxh3_64_hexdigest(last))
        if written and not current.rows:
            current.first_row = xxh3_64_hexdigest(written[0])
        self._digest.update(b"\n".join([*written, b""]))
        current.rows, current.digest = current.rows + len(written), self._digest.hexdigest()

    def _recognise(
        self, inputs: list[InputFile], folder: Path | None, *, new_input: bool
    ) -> InputFile | None:
        """The longest input that this one begins with."""
        first_row = xxh3_64_hexdigest(_written(self._peek()))
        candidates = sorted(
            (each for each in inputs if each.first_row in (None, first_row)), key=lambda each: each.rows
        )
        # A pipe cannot be read twice, so rows that may turn out to be new are set aside.
        spool = TemporaryFile(dir=folder) if new_input or len(candidates) > 1 else None  # noqa: SIM115
        converter = None if all(each.prefix for each in candidates) else ConvertedRows()
        known, count, digest, converted = None, 0, xxh3_64(), xxh3_64()
        for each in candidates:
            while count < each.rows and not self.ended:
                rows = self.take(min(each.rows - count, _ROWS_AT_ONCE), 0.1)
                count += len(rows)
                digest.update(b"\n".join([*map(_written, rows), b""]))
                if converter:
                    converted.update(b"\n".join([*map(converter.hashed, rows), b""]))
                if spool:
                    pickle.dump(list(rows), spool)
            is_same = (count, (digest if each.prefix else converted).hexdigest()) == (each.rows, each.digest)
            if is_same and (not each.unfinished or _begins(self._peek(), each.unfinished)):
                known, self._digest = each, digest.copy()
        if known:
            known.digest, known.first_row = self._digest.hexdigest(), first_row if known.rows else None
            if new_input and known is not inputs[-1]:
                # A later input may have edited its events, and this one takes that back.
                known.rows, known.unfinished, self._digest = 0, None, xxh3_64()
        if spool:
            self._again = chain(islice(_spooled(spool), known.rows if known else 0, None), self._again)
        return known

    def _peek(self) -> Row | None:
        while not (rows := self.take(1, 0.1)) and not self.ended:
            pass
        self._again, self.ended = chain(rows, self._again), False
        return rows[0] if rows else None


def _written(row: Row | None) -> bytes:
    """The same for a CSV row however its cells are quoted."""
    return as_bytes("\x1f".join(row.cells)) if isinstance(row, WithCells) else _bytes(row)


def _bytes(row: Row | None) -> bytes:
    if isinstance(row, WithCells):
        return as_bytes(row.text)
    return row.payload if isinstance(row, Message) else row.original if row else b""


def _begins(row: Row | None, unfinished: tuple[int, str], *, whole: bool = False) -> bool:
    size, digest = unfinished
    return xxh3_64_hexdigest(_bytes(row)[: None if whole else size]) == digest


def _spooled(spool: IO[bytes]) -> Iterator[Row]:
    with spool:
        end = spool.tell()
        spool.seek(0)
        while spool.tell() < end:
            yield from pickle.load(spool)
