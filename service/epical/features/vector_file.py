"""Keeps the vectors of images in a state folder, so that a later command need not encode them again.

It is only a cache. If it is missing, damaged or cannot be written, the encoder does the work.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from epical.arrays import Singles

FILE_NAME = "image-vectors.sqlite"

_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (encoder, digest, vector, PRIMARY KEY (encoder, digest))"
_FIND = "SELECT vector FROM vectors WHERE encoder = ? AND digest = ?"
_NUMBER = np.dtype("<f4")


class VectorFile:
    def __init__(self, folder: Path, encoder: str):
        self._path, self._encoder = folder / FILE_NAME, encoder

    def read(self, digests: Iterable[bytes]) -> dict[bytes, Singles]:
        found = {}
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._path)) as database:
            for digest in digests:
                for (vector,) in database.execute(_FIND, (self._encoder, digest)):
                    found[digest] = np.frombuffer(vector, _NUMBER)
        return found

    def write(self, vectors: Mapping[bytes, Singles]) -> None:
        rows = [(self._encoder, digest, each.astype(_NUMBER).tobytes()) for digest, each in vectors.items()]
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._path)) as database, database:
            database.execute(_SCHEMA)
            database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
