"""The core's cold store, in a temporary SQLite database."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any, Generic

from epical.engine.answers.cold import Row
from epical.transport.temporary import TemporaryDatabase

_NUMBERS_AT_ONCE = 5000


class ColdTables:
    def __init__(self) -> None:
        self._database, self._lock = TemporaryDatabase("keep the older answers"), threading.RLock()

    def table(self, row_type: type[Row]) -> "_Table[Row]":
        return _Table(self._database, self._lock, row_type)

    def close(self) -> None:
        with self._lock:
            self._database.close()


class _Table(Generic[Row]):
    """A field is indexed when it is first searched. That is quicker than row by row, and most never are."""

    def __init__(self, database: TemporaryDatabase, lock: "threading.RLock", row_type: Any):
        self._database, self._lock, self._row_type = database, lock, row_type
        self._name, (self._key, *others) = row_type.__name__, row_type._fields
        self._indexed, self._is_unused = {self._key}, True
        columns = ", ".join(f"[{field}]" for field in others)
        self._run(f"CREATE TABLE {self._name} ({self._key} INTEGER PRIMARY KEY, {columns})")

    def put(self, rows: Iterable[Row]) -> None:
        statement = f"REPLACE INTO {self._name} VALUES ({', '.join('?' * len(self._row_type._fields))})"
        with self._lock, self._database.explained():
            self._is_unused &= self._database.connection.executemany(statement, rows).rowcount <= 0

    def get(self, number: int) -> Row | None:
        return next(map(self._row_type._make, self._where("SELECT *", self._key, number)), None)

    def find(self, field: str, value: int | str) -> list[int]:
        return [number for (number,) in self._where("SELECT rowid", field, value)]

    def numbers(self) -> Iterator[int]:
        query = f"SELECT rowid FROM {self._name} WHERE rowid > ? ORDER BY rowid LIMIT {_NUMBERS_AT_ONCE}"
        page = [(0,)]
        while page := self._run(query, page[-1][0]):
            yield from (number for (number,) in page)

    def remove(self, field: str, value: int | str) -> None:
        with self._lock:
            if self.find(field, value):
                self._where("DELETE", field, value)
                self._database.flush()

    def _where(self, action: str, field: str, value: int | str) -> list[Any]:
        if self._is_unused:
            return []
        if field not in self._indexed:
            self._run(f"CREATE INDEX {self._name}_by_{field} ON {self._name} ([{field}])")
            self._indexed.add(field)
        try:
            return self._run(f"{action} FROM {self._name} WHERE [{field}] = ?", value)
        except UnicodeEncodeError:  # half of a surrogate pair, which no row has
            return []

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._database.explained():
            return self._database.connection.execute(statement, values).fetchall()
