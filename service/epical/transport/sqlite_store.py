"""The folder behind `--state`: state records, and the output of each commit.

It uses SQLite's rollback journal, since a write-ahead log needs shared memory, which a network disk lacks.
A reader would then hold up every commit, so each works on a copy.
"""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import orjson
from xxhash import xxh3_64_digest

from epical.errors import EpicalError, StateError, UsageError
from epical.state import table
from epical.state.database import Database
from epical.transport.contract import POSITION_KEY
from epical.transport.pool_table import PoolTable
from epical.transport.row_ids_table import RowIdsTable
from epical.transport.snapshot import copy_database

_SCHEMA = f"""
BEGIN;
{table.SCHEMA};
CREATE TABLE output (
    number INTEGER PRIMARY KEY, labels BLOB NOT NULL, rejections BLOB NOT NULL, checksum BLOB NOT NULL
);
CREATE TABLE progress (committed INTEGER NOT NULL, delivered INTEGER NOT NULL);
INSERT INTO progress VALUES (0, 0);
COMMIT;
"""
_TIMES = "CREATE TABLE IF NOT EXISTS output_times (number INTEGER PRIMARY KEY, at REAL NOT NULL)"
# Without spilling, readers are locked out only while a commit is written, and not while it is worked out.
_WRITER = "PRAGMA journal_mode = DELETE; PRAGMA cache_spill = OFF"
_FILE = "state.sqlite"
_WAIT_SECONDS = 600
"""For a reader to copy a large state from a slow disk, or for a large commit."""


class Output(NamedTuple):
    """One commit's records, as JSON Lines."""

    labels: bytes
    rejections: bytes

    def checksum(self) -> bytes:
        return xxh3_64_digest(self.labels) + xxh3_64_digest(self.rejections)


def require_state(folder: Path) -> None:
    if not (folder / _FILE).is_file():
        raise UsageError(f"{folder} holds no state; `epical label --state` writes it")


class Glance(NamedTuple):
    batches: int
    """The commits that had records."""
    position: bytes | None


def glance(folder: Path) -> Glance:
    """As of the last commit. It reads so little that it needs no copy."""
    with closing(Database(folder / _FILE, wait_seconds=_WAIT_SECONDS)) as database:
        ((batches,),) = database.run("SELECT committed FROM progress")
        return Glance(batches, table.StateTable(database).get(POSITION_KEY))


class SqliteStore:
    def __init__(self, folder: Path | None, task_name: str, *, writing: bool):
        """Without a folder, the state is in a file with no name, and goes when it is closed."""
        self._task_name, self._place = task_name, folder or "the temporary folder"
        self.folder = folder
        self._connections: list[Database] = []
        try:
            with self._explained():
                database = self._claim(folder) if folder and writing else self._connect("")
                self._database = database.connection
                if not folder:
                    self._database.executescript(_SCHEMA)
                elif not writing:
                    require_state(folder)
                    copy_database(folder / _FILE, self._database, _WAIT_SECONDS)
                self._is_named = self._check_name(database)
            self._records = table.StateTable(database)
            self.pool_rows = PoolTable(database)
            self.row_ids = RowIdsTable(database)
        except BaseException:
            self.close()
            raise

    def read_state(self) -> table.StateTable:
        """As each commit leaves them, until the store is closed."""
        with self._explained():
            if self._records.is_empty and self.committed():
                raise self._damaged("its records are gone")
            return self._records

    def commit(self, output: Output) -> None:
        """With all that has been written to its tables."""
        with self._explained(), self._database as database:
            self._records.database.begin()
            if not self._is_named:
                # Not sooner: a task that could not even open the state must not become its owner.
                database.execute("CREATE TABLE task (name TEXT NOT NULL)")
                database.execute("INSERT INTO task VALUES (?)", (self._task_name,))
                self._is_named = True
            if any(output):
                database.execute("UPDATE progress SET committed = committed + 1")
                database.execute(
                    "INSERT INTO output SELECT committed, ?, ?, ? FROM progress", (*output, output.checksum())
                )
                database.execute(_TIMES)
                database.execute("REPLACE INTO output_times SELECT committed, ? FROM progress", [time.time()])

    def outputs(self, skipped: int = 0) -> Iterator[Output]:
        with self._explained():
            for number in range(skipped + 1, self.committed() + 1):
                row = self._database.execute("SELECT * FROM output WHERE number = ?", (number,)).fetchone()
                if row is None or (output := Output(row[1], row[2])).checksum() != row[3]:
                    raise self._damaged(f"batch {number} of its label records is missing or changed")
                yield output

    def label_lines(self, since: float) -> Iterator[tuple[bytes, bool]]:
        """Each commit's label records, and whether it was made at that time or later."""
        first = 0
        with self._explained():
            if since and self._records.database.has_table("output_times"):
                (first,) = self._database.execute(
                    "SELECT min(number) FROM output_times WHERE at >= ?", [since]
                ).fetchone()
        for number, output in enumerate(self.outputs(), 1):
            yield output.labels, first is not None and number >= first

    def held_pool(self, state: Mapping[str, bytes]) -> bool:
        """Whether its inputs were taken as a pool, and not as a stream."""
        progress = orjson.loads(state.get("core/pool", b"{}"))
        return bool(progress.get("last_row") or self.pool_rows.numbers(limit=1).size)

    def records_after(self, last: bytes, kind: int) -> Iterator[bytes]:
        """The labels (kind 0) or rejections (1) that follow the line `last`, or all if it is none of them."""
        first, offset = 0, 0
        for number, output in enumerate(self.outputs() if last else ()):
            if (found := (b"\n" + output[kind]).rfind(b"\n" + last)) >= 0:
                first, offset = number, found + len(last)
        for number, output in enumerate(self.outputs(first)):
            yield output[kind][0 if number else offset :]

    def committed(self) -> int:
        """The batches of records so far."""
        row = self._database.execute("SELECT committed FROM progress").fetchone()
        if row is None:
            raise self._damaged("its records are gone")
        return int(row[0])

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def _check_name(self, database: Database) -> bool:
        """Return whether the folder holds a task's name yet."""
        if not database.has_table("task"):
            return False
        for (name,) in database.run("SELECT name FROM task WHERE name != ?", self._task_name):
            raise UsageError(
                f"{self._place} holds the state of the task {name!r}, and this task is {self._task_name!r}. "
                "Use another folder, or give the task its old name."
            )
        return True

    def _claim(self, folder: Path) -> Database:
        """Lock a second database: the system frees it if this process dies, and `export` can still read."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot make the state folder {folder}: {error.strerror}") from None
        lock = self._connect(folder / "lock", timeout=0).connection
        lock.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
        (was_made,) = lock.execute("PRAGMA user_version").fetchone()
        database = self._connect(folder / _FILE)
        database.connection.executescript(_WRITER)
        if not database.run("SELECT 1 FROM sqlite_master"):
            if was_made:
                raise self._damaged(f"{_FILE} is missing or empty")
            database.connection.executescript(_SCHEMA)
        if not was_made:
            lock.execute("PRAGMA user_version = 1")
        return database

    def _connect(self, file: Path | str, timeout: float = _WAIT_SECONDS) -> Database:
        self._connections.append(Database(file, self._explained, timeout))
        return self._connections[-1]

    def _damaged(self, how: str) -> StateError:
        return StateError(
            f"the state in {self._place} is damaged: {how}. "
            "Put back a backup of the folder, or start afresh with another."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            kind = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if kind.startswith("SQLITE_BUSY"):
                raise EpicalError(f"another process is using the state in {self._place}") from None
            if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
                raise self._damaged(str(error)) from None
            raise EpicalError(f"cannot use the state in {self._place}: {error}") from None
