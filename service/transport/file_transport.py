"""Rows in and JSON Lines out, with state in SQLite if there is a folder for it.

A pipe cannot join a transaction. So a commit's output is stored with its state, and then written. Each run
begins by writing the stored records that its destinations lack.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

import orjson

from service.engine.messages import Effects, Input
from service.engine.pool.rows import PoolRows
from service.events.event import Event
from service.features.reader import EventReader
from service.transport.file_cursor import FileCursor
from service.transport.pool_table import temporary_pool
from service.transport.records import json_lines, rejection_record
from service.transport.row_events import row_number
from service.transport.rows import PipedRows, Rows
from service.transport.sqlite_store import Output, SqliteStore

_FIRST_EVENTS = 1000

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
        new_input: bool = False,
        in_order: bool = False,
    ):
        self._rows, self._reader, self._destinations = rows, reader, destinations
        self._folder, self._task_name, self._new_input = state_folder, task_name, new_input
        self._store: SqliteStore | None = None
        self._cursor = FileCursor(rows)
        self.keeps_state = self.is_resumable = state_folder is not None
        self.exhausted = False
        self.is_whole = not (in_order or isinstance(rows, PipedRows))
        self.pool_rows: PoolRows | None = None
        self._opened = ExitStack()
        self.first_events: list[Event] = []

    def open(self) -> dict[str, bytes]:
        if self._folder is None:
            self.pool_rows = self._opened.enter_context(temporary_pool())
            return {}
        self._store = SqliteStore(self._folder, self._task_name, writing=True)
        self._opened.callback(self._store.close)
        self.pool_rows = self._store.pool_rows
        return self._store.read_state()

    def seek(self, position: bytes | None) -> None:
        self._cursor.seek(position, self._folder, new_input=self._new_input)
        for kind, destination in enumerate(self._destinations):
            last = destination.resume()
            for records in self._store.records_after(last, kind) if self._store else ():
                destination.write(records)

    def poll(self, limit: int, wait_seconds: float) -> list[Input]:
        rows = self._cursor.take(limit, wait_seconds)
        self.exhausted = self._cursor.ended
        if not rows:
            return []
        batch = self._cursor.read(rows, self._reader)
        self.first_events += batch.events[: _FIRST_EVENTS - len(self.first_events)]
        if self.keeps_state:
            is_unfinished = (number := rows[-1].origin) in self._rows.unfinished and self.is_resumable
            if is_unfinished and batch.rejections and row_number(batch.rejections[-1]) == int(number):
                rows, is_unfinished, problem = rows[:-1], False, batch.rejections.pop().detail
                log.warning("Row %s may be half-written, and is left for the next run: %s", number, problem)
            self._cursor.note(rows, is_unfinished=is_unfinished)
        return [batch]

    def position(self) -> bytes:
        return orjson.dumps(self._cursor.position)

    def commit(self, effects: Effects, records: Mapping[str, bytes | None]) -> None:
        output = Output(json_lines(effects.labels), json_lines(map(rejection_record, effects.rejections)))
        if self._store:
            self._store.commit(records, output)
        for destination, lines in zip(self._destinations, output, strict=False):
            destination.write(lines)

    def close(self) -> None:
        self._opened.close()
