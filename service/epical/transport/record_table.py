"""State records in a SQLite table."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import groupby

from epical.state.records import Records

SCHEMA = "CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL)"

_LAST_CHARACTER = "\U0010ffff"


class RecordTable(Records):
    """It never commits. `explained` words any failure."""

    def __init__(self, database: sqlite3.Connection, explained: Callable[[], AbstractContextManager[None]]):
        self._database, self._explained = database, explained

    def __getitem__(self, key: str) -> bytes:
        with self._explained():
            row = self._database.execute(
                "SELECT CAST(value AS BLOB) FROM state WHERE key = ?", [key]
            ).fetchone()
        if row is None:
            raise KeyError(key)
        return bytes(row[0])

    def with_prefix(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        query = "SELECT key, CAST(value AS BLOB) FROM state WHERE key >= ? AND key < ?"
        with self._explained():
            yield from self._database.execute(query, [prefix, prefix + _LAST_CHARACTER])

    def write(self, changes: Iterable[tuple[str, bytes | None]]) -> None:
        """In their order. None deletes a record."""
        with self._explained():
            for is_deletion, some in groupby(changes, lambda change: change[1] is None):
                if is_deletion:
                    self._database.executemany("DELETE FROM state WHERE key = ?", (each[:1] for each in some))
                else:
                    self._database.executemany("REPLACE INTO state VALUES (?, ?)", some)
