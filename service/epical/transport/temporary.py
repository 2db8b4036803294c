"""SQLite databases that spill to the temporary folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from epical.errors import EpicalError

_CACHE_PAGES = 1000


@contextmanager
def explained_as_temporary(doing: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise EpicalError(f"cannot {doing} in the temporary folder: {error}. Set TMPDIR.") from None


class TemporaryDatabase:
    """Its file has no name, and goes with the process. What is deleted from it is overwritten."""

    def __init__(self, doing: str):
        self.explained = partial(explained_as_temporary, doing)
        self.connection = sqlite3.connect("", check_same_thread=False)
        with self.explained():
            self.connection.executescript(
                f"PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON; PRAGMA cache_size = {_CACHE_PAGES}"
            )

    def flush(self) -> None:
        """Commit, and let the file lose what has been deleted."""
        with self.explained():
            # SQLite writes a temporary file at a commit only if the changes fill much of the cache.
            self.connection.execute("PRAGMA cache_size = 1")
            self.connection.commit()
            self.connection.execute(f"PRAGMA cache_size = {_CACHE_PAGES}")

    def close(self) -> None:
        self.connection.close()
