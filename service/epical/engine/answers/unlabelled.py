"""Keeps a sample of the events for the model: the first that come, as numbers and with none of their text.

A text or an image is kept as its encoder's vector, and a row of a table as its cells. Texts that no encoder
reads have no sample, as their words alone make poor neighbours.
"""

from collections.abc import Sequence
from functools import partial
from itertools import islice, pairwise

import numpy as np

from epical.arrays import sparse_rows
from epical.engine.answers.kept_rows import KeptRows
from epical.features.table import WIDTH
from epical.features.views import Featurizer, Matrix, Views
from epical.models.boundary import Parts
from epical.models.neighbours import Unlabelled
from epical.parameters import NEIGHBOURS

_CELL = np.dtype([("name", "<i4"), ("value", "<f4")])
_NUMBER = np.dtype("<f2")


class UnlabelledKeeper:
    def __init__(self, reader: Featurizer, parts: Parts, *, is_wanted: bool):
        self._term = "images" if reader.image_width else "transformer" if reader.reads_text else "table"
        self._is_wanted = is_wanted and bool(reader.embed or not reader.reads_text)
        self._rows = KeptRows(parts, NEIGHBOURS.max_events, NEIGHBOURS.max_bytes)
        self._sample: tuple[int, Unlabelled | None] = 0, None

    @property
    def has_room(self) -> bool:
        return self._is_wanted and self._rows.has_room

    @property
    def sample(self) -> Unlabelled | None:
        """It follows the rows in steps of about a sixth, as each new one needs its own neighbourhood."""
        size = len(self._rows)
        if self.has_room:
            size -= size % 2 ** max(0, size.bit_length() - 3)
        if size < NEIGHBOURS.min_events:
            return None
        if size != self._sample[0]:
            read = partial(_table if self._term == "table" else _vectors, list(islice(self._rows, size)))
            self._sample = size, Unlabelled(read, self._term)
        return self._sample[1]

    def add(self, views: Views) -> None:
        ids = [event.id for event in views.events]
        if None in map(self._rows.get, ids):
            for event_id, row in zip(ids, self._rows_of(views), strict=True):
                self._rows.add(event_id, row)

    def erase(self, event_id: str) -> bool:
        """Return whether the event was in the sample."""
        if was_kept := self._rows.remove(event_id):
            self._sample = 0, None
        return was_kept

    def parts(self) -> Parts:
        return self._rows.parts()

    def _rows_of(self, views: Views) -> list[bytes]:
        if self._term != "table":
            return [row.tobytes() for row in views.dense.astype(_NUMBER)]
        table = views.table
        cells = np.empty(table.nnz, _CELL)
        cells["name"], cells["value"] = table.indices, table.data
        return [cells[start:end].tobytes() for start, end in pairwise(table.indptr.tolist())]


def _vectors(rows: Sequence[bytes]) -> Matrix:
    return np.frombuffer(b"".join(rows), _NUMBER).reshape(len(rows), -1).astype(np.float32)


def _table(rows: Sequence[bytes]) -> Matrix:
    cells, offsets = np.frombuffer(b"".join(rows), _CELL), np.cumsum([0, *map(len, rows)]) // _CELL.itemsize
    return sparse_rows(cells["value"].astype(np.float64), cells["name"].copy(), offsets, WIDTH)
