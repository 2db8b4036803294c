"""What the package keeps in a state folder, beside the state itself."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, cast

import orjson

from oracle_adapters import Label

_SCHEMA = """
CREATE TABLE IF NOT EXISTS answers (row TEXT, label TEXT);
CREATE TABLE IF NOT EXISTS column_sets (names BLOB PRIMARY KEY);
CREATE TABLE IF NOT EXISTS errors (answers INTEGER PRIMARY KEY, expected REAL, low REAL, high REAL);
"""


class Said(TypedDict):
    """A function's answer."""

    label: Label | None
    confidence: float | None


class ErrorPoint(NamedTuple):
    """The error that the model expected of its guesses, after so many answers of the reference."""

    answers: int
    expected: float
    low: float
    high: float


def as_said(stored: Said | bytes | str | None) -> Said:
    """Release 0.2.0 stored the label alone."""
    if isinstance(stored, bytes):
        return cast(Said, orjson.loads(stored))
    return stored if isinstance(stored, dict) else Said(label=stored, confidence=None)


class Journal:
    def __init__(self, folder: Path):
        self._file = folder / "journal.sqlite"

    def add_answers(self, answers: Iterable[tuple[str, Said]]) -> int:
        """Each with the key of its row. Return the number of the last."""
        with self._opened() as database:
            rows = ((key, orjson.dumps(said)) for key, said in answers)
            database.executemany("INSERT INTO answers VALUES (?, ?)", rows)
            return int(database.execute("SELECT last_insert_rowid()").fetchone()[0])

    def answers(self, after: int = 0) -> list[tuple[int, str, Said]]:
        later = self._read("SELECT rowid, row, label FROM answers WHERE rowid > ? ORDER BY rowid", after)
        return [(number, key, as_said(stored)) for number, key, stored in later]

    def add_columns(self, names: set[str]) -> None:
        with self._opened() as database:
            database.execute("REPLACE INTO column_sets VALUES (?)", [orjson.dumps(sorted(names))])

    def column_sets(self) -> list[set[str]]:
        """The columns that were read of each table that the state has met."""
        return [set(orjson.loads(names)) for (names,) in self._read("SELECT * FROM column_sets")]

    def add_errors(self, points: Sequence[ErrorPoint]) -> None:
        if points:
            with self._opened() as database:
                database.executemany("REPLACE INTO errors VALUES (?, ?, ?, ?)", points)

    def errors(self) -> list[ErrorPoint]:
        return list(map(ErrorPoint._make, self._read("SELECT * FROM errors ORDER BY answers")))

    def _read(self, query: str, *values: object) -> list[Any]:
        if not self._file.exists():
            return []
        with self._opened() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._file)) as database, database:
            database.executescript(_SCHEMA)
            yield database
