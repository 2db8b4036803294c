"""A state folder with no file to read. Records are stored for `export`, and for the next run of the file."""

from collections.abc import Mapping
from pathlib import Path

import orjson

from service.engine.messages import Effects, Input
from service.errors import UsageError
from service.state.checksums import Checksums
from service.transport.records import json_lines
from service.transport.sqlite_store import Output, SqliteStore


class FolderTransport:
    keeps_state = finite = exhausted = True

    def __init__(self, folder: Path, task_name: str):
        SqliteStore(folder, task_name, writing=False).close()  # A mistyped folder is refused, not made.
        self._folder, self._task_name = folder, task_name
        self._store: SqliteStore | None = None
        self._position = b""

    def open(self) -> dict[str, bytes]:
        self._store = SqliteStore(self._folder, self._task_name, writing=True)
        records, self.pool_rows = self._store.read_state(), self._store.pool_rows
        # It goes on as it began, as a pool or as a stream.
        progress = orjson.loads(Checksums().open(records).get("core/pool", b"{}"))
        self.is_whole = bool(progress.get("last_row") or self.pool_rows.numbers().size)
        return records

    def seek(self, position: bytes | None) -> None:
        if position is None:
            raise UsageError(f"{self._folder} holds no labels yet; `epical label --state` writes them")
        self._position = position

    def poll(self, limit: int, wait_seconds: float) -> list[Input]:
        return []

    def position(self) -> bytes:
        return self._position

    def commit(self, effects: Effects, records: Mapping[str, bytes | None]) -> None:
        assert self._store
        self._store.commit(records, Output(json_lines(effects.labels), b""))

    def close(self) -> None:
        if self._store:
            self._store.close()
