"""What the package keeps in a state folder, beside the state itself."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import orjson

_SCHEMA = """
CREATE TABLE IF NOT EXISTS answers (row TEXT, label TEXT);
CREATE TABLE IF NOT EXISTS column_sets (names BLOB PRIMARY KEY);
"""


class Journal:
    def __init__(self, folder: Path):
        self._file = folder / "journal.sqlite"

    def add_answer(self, row: str, label: str | None) -> int | None:
        """Return its number."""
        with self._opened() as database:
            return database.execute("INSERT INTO answers VALUES (?, ?)", (row, label)).lastrowid

    def answers(self, after: int = 0) -> list[tuple[int, str, str | None]]:
        if not self._file.exists():
            return []
        with self._opened() as database:
            later = "SELECT rowid, row, label FROM answers WHERE rowid > ? ORDER BY rowid"
            return database.execute(later, [after]).fetchall()

    def add_columns(self, names: set[str]) -> None:
        with self._opened() as database:
            database.execute("REPLACE INTO column_sets VALUES (?)", [orjson.dumps(sorted(names))])

    def column_sets(self) -> list[set[str]]:
        """The columns that were read of each table that the state has met."""
        if not self._file.exists():
            return []
        with self._opened() as database:
            return [set(orjson.loads(names)) for (names,) in database.execute("SELECT * FROM column_sets")]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._file)) as database, database:
            database.executescript(_SCHEMA)
            yield database
