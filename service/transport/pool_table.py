"""A pool's unsettled rows, in SQLite."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager

import numpy as np
import orjson

from service.arrays import Indices
from service.errors import EpicalError
from service.events.event import Event

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS pool (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, payload BLOB, digest BLOB
    )""",
    "CREATE INDEX IF NOT EXISTS pool_by_digest ON pool (digest)",
)


class PoolTable:
    """It never commits, so its changes join the store's next transaction. `explained` words any failure."""

    def __init__(self, database: sqlite3.Connection, explained: Callable[[], AbstractContextManager[None]]):
        self._database, self._explained = database, explained

    def put(self, events: Sequence[Event]) -> None:
        rows = [(event.id, event.payload, event.digest.to_bytes(8)) for event in events]
        with self._explained():
            for statement in _SCHEMA:
                self._database.execute(statement)
            self._database.executemany("INSERT OR REPLACE INTO pool VALUES (NULL, ?, ?, ?)", rows)

    def numbers(self) -> Indices:
        with self._explained():
            if not self._database.execute("SELECT 1 FROM sqlite_master WHERE name = 'pool'").fetchone():
                return np.empty(0, np.intp)
            return _numbers(self._database.execute("SELECT number FROM pool ORDER BY number"))

    def read(self, numbers: Indices) -> list[Event]:
        query = "SELECT pool.id, payload, digest FROM json_each(?) CROSS JOIN pool ON number = value"
        with self._explained():
            rows = self._database.execute(query, [_listed(numbers)])
            return [Event(event_id, payload, int.from_bytes(digest)) for event_id, payload, digest in rows]

    def with_content(self, digest: int) -> Indices:
        query = "SELECT number FROM pool WHERE digest = ? ORDER BY number"
        with self._explained():
            return _numbers(self._database.execute(query, [digest.to_bytes(8)]))

    def remove(self, numbers: Indices) -> None:
        query = "DELETE FROM pool WHERE number IN (SELECT value FROM json_each(?))"
        with self._explained():
            self._database.execute(query, [_listed(numbers)])


def _listed(numbers: Indices) -> str:
    return orjson.dumps(numbers.tolist()).decode()


def _numbers(rows: Iterator[tuple[int]]) -> Indices:
    return np.fromiter((number for (number,) in rows), np.intp)


@contextmanager
def temporary_pool() -> Iterator[PoolTable]:
    """For a run without a state folder. SQLite spills it to a file that nobody else can open."""
    with closing(sqlite3.connect("")) as database:
        yield PoolTable(database, _explained_as_temporary)


@contextmanager
def _explained_as_temporary() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise EpicalError(f"cannot keep the rows in the temporary folder: {error}. Set TMPDIR.") from None
