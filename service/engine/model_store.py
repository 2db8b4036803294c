"""Stores a model as a snapshot, then the lessons since. A few lessons are far smaller than all weights."""

from io import BytesIO
from typing import Any

import numpy as np

from service.features.vectors import Vectors
from service.models.linear.workspaces import Model, Snapshot, TrainingExample
from service.state.codec import Changes, Stored, under

_PART_BYTES = 500_000
_MIN_JOURNAL_BYTES = 200_000


class ModelStore:
    """The parts, end to end, are a series of numpy arrays. None holds a pickle."""

    def __init__(self, name: str, stored: Stored):
        self._prefix = f"{name}/"
        self._parts = len(under(self._prefix, stored))
        self._journal_room = 0

    def load(self, label_count: int, stored: Stored, damping: float) -> Model | None:
        if not self._parts:
            return None
        data = b"".join(under(self._prefix, stored).values())
        file = BytesIO(data)
        features, (total_weight, norm_sum, columns) = np.load(file), np.load(file).tolist()
        models = [np.load(file).tobytes() for _ in range(int(columns))]
        model = Model(label_count, Snapshot(models, features, total_weight, norm_sum), damping)
        while file.tell() < len(data):
            vectors = Vectors(np.load(file), np.load(file), np.load(file))
            labels, weights = np.load(file).tolist(), np.load(file).tolist()
            model.learn(list(map(TrainingExample, map(vectors.row, range(len(vectors))), labels, weights)))
        return model

    def changes(self, model: Model | None) -> Changes:
        if model is None:
            return self._replace(b"")
        lessons, model.unsaved = model.unsaved, []
        if lessons == []:
            return {}
        if lessons is not None and len(journal := _pack_lessons(lessons)) <= self._journal_room:
            self._journal_room -= len(journal)
            return self._append(journal)
        snapshot = _pack_snapshot(model.snapshot())
        self._journal_room = max(_MIN_JOURNAL_BYTES, len(snapshot))
        return self._replace(snapshot)

    def _replace(self, data: bytes) -> Changes:
        removed: Changes = {f"{self._prefix}{part}": None for part in range(self._parts)}
        self._parts = 0
        return removed | self._append(data)

    def _append(self, data: bytes) -> Changes:
        changes: Changes = {}
        for start in range(0, len(data), _PART_BYTES):
            changes[f"{self._prefix}{self._parts}"] = data[start : start + _PART_BYTES]
            self._parts += 1
        return changes


def _pack_snapshot(snapshot: Snapshot) -> bytes:
    sums = [snapshot.total_weight, snapshot.norm_sum, len(snapshot.models)]
    return _pack_arrays(
        snapshot.features, sums, *(np.frombuffer(saved, np.uint8) for saved in snapshot.models)
    )


def _pack_lessons(lessons: list[TrainingExample]) -> bytes:
    rows, labels, weights = zip(*lessons, strict=True)
    vectors = Vectors.stack(rows)
    return _pack_arrays(vectors.indices, vectors.values, vectors.offsets, labels, weights)


def _pack_arrays(*arrays: Any) -> bytes:
    file = BytesIO()
    for array in arrays:
        np.save(file, array, allow_pickle=False)
    return file.getvalue()
