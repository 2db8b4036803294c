"""A reader's own copy of a SQLite file. It holds up a writer only while it is made."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from epical.transport.scratch import scratch_folder
from epical.transport.temporary import explained_as_temporary

_NEEDS_WRITING = ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_IOERR_DELETE")


def copy_database(file: Path, copy: sqlite3.Connection, wait_seconds: float) -> None:
    """As of its last commit. The file's folder may be read-only."""
    try:
        _back_up(file, copy, wait_seconds)
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(_NEEDS_WRITING):
            raise
        # SQLite must write to settle a journal that a crash has left, so that is done elsewhere.
        with scratch_folder() as folder:
            for name in (f"{file.name}-journal", f"{file.name}-wal", file.name):
                with suppress(FileNotFoundError):
                    shutil.copyfile(file.with_name(name), folder / name)
            _back_up(folder / file.name, copy, wait_seconds)


def _back_up(file: Path, copy: sqlite3.Connection, wait_seconds: float) -> None:
    with closing(sqlite3.connect(file, wait_seconds)) as database:
        # The lock is taken first, as a backup would wait for it without end.
        database.executescript("BEGIN; SELECT 1 FROM sqlite_master")
        try:
            database.backup(copy)
        except sqlite3.OperationalError:
            with explained_as_temporary("keep a copy of the state"):
                raise
