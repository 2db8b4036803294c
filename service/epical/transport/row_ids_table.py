"""For each edit of a file without ids, the ids that its rows have taken over."""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager

import orjson

from epical.transport.file_position import RowIds

_SCHEMA = """CREATE TABLE IF NOT EXISTS row_ids (
    input TEXT, first INTEGER, pairs BLOB NOT NULL, PRIMARY KEY (input, first)
)"""
_ROWS_AT_ONCE = 100_000


class RowIdsTable:
    """It never commits, so its changes join the store's next transaction. `explained` words any failure."""

    def __init__(self, database: sqlite3.Connection, explained: Callable[[], AbstractContextManager[None]]):
        self._database, self._explained = database, explained

    def put(self, prefix: str, ids: RowIds) -> None:
        pairs = list(ids.items())
        with self._explained():
            for first in range(0, len(pairs), _ROWS_AT_ONCE):
                self._database.execute(_SCHEMA)
                block = orjson.dumps(pairs[first : first + _ROWS_AT_ONCE])
                self._database.execute("REPLACE INTO row_ids VALUES (?, ?, ?)", (prefix, first, block))

    def get(self, prefix: str) -> RowIds:
        with self._explained():
            if not self._database.execute("SELECT 1 FROM sqlite_master WHERE name = 'row_ids'").fetchone():
                return {}
            blocks = self._database.execute("SELECT pairs FROM row_ids WHERE input = ?", [prefix])
            return dict(pair for (block,) in blocks for pair in orjson.loads(block))
