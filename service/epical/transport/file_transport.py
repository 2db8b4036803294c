"""Rows in and JSON Lines out, with state in SQLite if there is a folder for it.

A pipe cannot join a transaction. So a commit's output is stored with its state, and then written. Each run
begins by writing the stored records that its destinations lack.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import copy, deepcopy
from os import SEEK_END
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Protocol

import orjson

from epical.engine.messages import Effects, Input
from epical.engine.pool_rows import PoolRows
from epical.events.absent import FirstEvents
from epical.events.table import Row
from epical.features.reader import EventBatch, EventReader
from epical.state.table import StateTable
from epical.task.schema import Task
from epical.transport.file_cursor import FileCursor
from epical.transport.file_past import FilePast
from epical.transport.file_position import RowIds
from epical.transport.placing import Placer
from epical.transport.pool_table import PoolTable
from epical.transport.records import json_lines, label_lines, rejection_record
from epical.transport.row_events import by_row, row_number
from epical.transport.rows import HeldRows, PipedRows, Rows
from epical.transport.sqlite_store import Output, SqliteStore
from epical.transport.temporary import TemporaryDatabase

_SPOOL_BYTES_AT_ONCE = 2**20

log = logging.getLogger(__name__)


class Destination(Protocol):
    def resume(self) -> bytes:
        """Get ready for more lines, and return the last record that is there already."""

    def write(self, records: bytes) -> None: ...


class FileTransport:
    """The destinations are those of label records and of rejections."""

    finite = True

    def __init__(
        self,
        rows: Rows,
        reader: EventReader,
        destinations: Sequence[Destination] = (),
        state_folder: Path | None = None,
        *,
        task_name: str = "",
        placer: Placer | None = None,
        in_order: bool = False,
        temporary_store: SqliteStore | None = None,
    ):
        self._rows, self._reader, self._destinations = rows, reader, destinations
        self._folder, self._task_name, self._placer = state_folder, task_name, placer
        self._store: SqliteStore | None = temporary_store
        self._spool: IO[bytes] | None = None
        """Without a store, the label records of a file wait here for a second pass."""
        self._cursor = FileCursor(rows, self._stored_ids)
        self._is_resumable = state_folder is not None
        self.keeps_state = self._is_resumable or temporary_store is not None
        self.exhausted = False
        self.is_whole = not (in_order or isinstance(rows, PipedRows))
        self.can_reread = bool(rows.path)
        self.keeps_all_ids = self.keeps_state or not isinstance(rows, PipedRows)
        self.pool_rows: PoolRows | None = None
        self._opened = ExitStack()
        self.first = FirstEvents()

    def open(self) -> StateTable:
        if self._folder:
            self._store = SqliteStore(self._folder, self._task_name, writing=True)
            self._opened.callback(self._store.close)
        if self._store is None:
            database = self._opened.enter_context(closing(TemporaryDatabase("keep the rows")))
            self.pool_rows = PoolTable(database)
            if self._rows.path:
                self._spool = self._opened.enter_context(TemporaryFile())  # noqa: SIM115
            return StateTable.new(database)
        self.pool_rows = self._store.pool_rows
        return self._store.read_state()

    def seek(self, position: bytes | None) -> None:
        if (ids := self._cursor.seek(position, self._folder, self._placer)) and self._store:
            self._store.row_ids.put(self._cursor.input.prefix, ids)
        for kind, destination in enumerate(self._destinations):
            last = destination.resume()
            for records in self._store.records_after(last, kind) if self._store else ():
                destination.write(records)

    def adopt(self, task: Task) -> None:
        pass

    def past(self, task: Task, reader: EventReader, stored: Mapping[str, bytes]) -> FilePast:
        lines = self._store.label_lines if self._store else self._spooled_lines if self._spool else None
        return FilePast(task, reader, self.position, lines, stored_ids=self._stored_ids)

    def poll(self, limit: int, wait_seconds: float) -> list[Input]:
        rows = self._cursor.take(limit, wait_seconds)
        self.exhausted = self._cursor.ended
        if not rows:
            return []
        batch = self._cursor.read(rows, self._reader)
        self.first.add(batch.events)
        if isinstance(self._rows, HeldRows):
            self._rows.events += by_row(rows, batch, batch.events)
        if self.keeps_state or self._spool:
            is_unfinished = (number := rows[-1].origin) in self._rows.unfinished and self._is_resumable
            if is_unfinished and batch.rejections and row_number(batch.rejections[-1]) == int(number):
                rows, is_unfinished, problem = rows[:-1], False, batch.rejections.pop().detail
                log.warning("Row %s may be half-written, and is left for the next run: %s", number, problem)
            self._cursor.note(rows, is_unfinished=is_unfinished)
        return [batch]

    def read_ahead(self, rows: Sequence[Row]) -> EventBatch:
        """Some of the input's rows as `poll` will give them. The position does not move."""
        cursor = copy(self._cursor)
        cursor.position = deepcopy(cursor.position)
        return cursor.read(rows, self._reader)

    def position(self) -> bytes:
        return orjson.dumps(self._cursor.position)

    def commit(self, effects: Effects, records: Mapping[str, bytes | None]) -> None:
        output = Output(label_lines(effects.labels), json_lines(map(rejection_record, effects.rejections)))
        if self._store:
            self._store.commit(output)
        elif self._spool:
            self._spool.write(output.labels)
        for destination, lines in zip(self._destinations, output, strict=False):
            destination.write(lines)

    def close(self) -> None:
        self._opened.close()

    def _stored_ids(self, prefix: str) -> RowIds:
        return self._store.row_ids.get(prefix) if self._store else {}

    def _spooled_lines(self, since: float) -> Iterator[tuple[bytes, bool]]:
        """More may be written between two blocks."""
        spool, at = self._spool, 0
        assert spool
        end = spool.tell()
        while at < end:
            spool.seek(at)
            block = spool.read(_SPOOL_BYTES_AT_ONCE) + spool.readline()
            at += len(block)
            spool.seek(0, SEEK_END)
            yield block, True
