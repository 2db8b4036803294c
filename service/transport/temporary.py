"""SQLite databases that spill to the temporary folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from service.errors import EpicalError


@contextmanager
def explained_as_temporary(doing: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise EpicalError(f"cannot {doing} in the temporary folder: {error}. Set TMPDIR.") from None
