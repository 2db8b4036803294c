"""Rows in and JSON Lines out, with state in SQLite if there is a folder for it.

A pipe cannot join a transaction. So a commit's output is stored with its state, then written, then marked
as delivered. After a crash in between, the next run writes that output again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import orjson
from xxhash import xxh3_64

from service.engine.messages import Effects, Input
from service.errors import UsageError
from service.events.columns import Columns
from service.events.event import Event, Message, Rejection
from service.events.files import Row
from service.features.reader import EventReader
from service.transport.records import json_lines, rejection_record
from service.transport.rows import Rows
from service.transport.sqlite_store import Output, SqliteStore

_ROWS_TO_SKIP_AT_ONCE = 10_000
_FIRST_EVENTS = 1000


class FileTransport:
    finite = True

    def __init__(
        self,
        rows: Rows,
        reader: EventReader,
        deliver: Callable[[Output], None],
        state_folder: Path | None = None,
        *,
        new_input: bool = False,
    ):
        self._rows, self._reader, self._deliver = rows, reader, deliver
        self._folder, self._new_input = state_folder, new_input
        self._store: SqliteStore | None = None
        self._rows_read, self._digest = 0, xxh3_64()
        self.keeps_state = state_folder is not None
        self.exhausted = False
        self.first_events: list[Event] = []

    def open(self) -> dict[str, bytes]:
        if self._folder is None:
            return {}
        self._store = SqliteStore(self._folder, writing=True)
        return self._store.read_state()

    def seek(self, position: bytes | None) -> None:
        """Read past the rows that are done. Their digest shows whether this is still the same input."""
        if position and not self._new_input:
            saved = orjson.loads(position)
            while (left := saved["rows"] - self._rows_read) and not self._rows.ended:
                self._note(self._rows.take(min(left, _ROWS_TO_SKIP_AT_ONCE), 0.1))
            if self.position() != position:
                raise UsageError(
                    f"the input does not begin with the {saved['rows']:,} rows that {self._folder} has "
                    "labelled. To keep what was learned and read it from its first row, add --new-input."
                )
        if self._store:
            for output in self._store.outputs(only_undelivered=True):
                self._deliver(output)
            self._store.mark_delivered()

    def poll(self, most: int, wait_seconds: float) -> list[Input]:
        rows = self._rows.take(most, wait_seconds)
        self.exhausted = self._rows.ended
        if not rows:
            return []
        if self.keeps_state:
            self._note(rows)
        messages = rows if isinstance(rows, Columns) else [row for row in rows if type(row) is Message]
        batch = self._reader.read(messages)
        self.first_events += batch.events[: _FIRST_EVENTS - len(self.first_events)]
        if len(messages) < len(rows):
            batch = replace(
                batch, rejections=batch.rejections + [row for row in rows if type(row) is Rejection]
            )
        batch.rejections.sort(key=lambda rejection: int(rejection.origin))
        return [batch]

    def position(self) -> bytes:
        return orjson.dumps({"rows": self._rows_read, "digest": self._digest.hexdigest()})

    def commit(self, effects: Effects, records: Mapping[str, bytes | None]) -> None:
        output = Output(json_lines(effects.labels), json_lines(map(rejection_record, effects.rejections)))
        if self._store:
            self._store.commit(records, output)
        self._deliver(output)
        if self._store:
            self._store.mark_delivered()

    def close(self) -> None:
        if self._store:
            self._store.close()

    def _note(self, rows: Sequence[Row]) -> None:
        self._rows_read += len(rows)
        contents = [row.original if isinstance(row, Rejection) else row.payload for row in rows]
        self._digest.update(b"\n".join([*contents, b""]))
