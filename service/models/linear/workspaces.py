"""Vowpal Wabbit's logistic regression: it trains, and keeps the numpy mirror in step."""

from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pylibvw
from numpy.typing import NDArray

from service.features.vectors import HASH_BITS, Vector
from service.models.linear.weights import Weights

# A saved model does not hold its loss function, and drops its counters unless told not to.
_OPTIONS = [
    *("--quiet", "--no_stdin", "--noconstant", "--sparse_weights", f"--bit_precision={HASH_BITS}"),
    *("--loss_function=logistic", "--preserve_performance_counters"),
]
_NAMESPACE = ord(" ")
_VALUE, _GRADIENT, _SCALE = range(3)


class TrainingExample(NamedTuple):
    vector: Vector
    label: int
    weight: float = 1.0


class Snapshot(NamedTuple):
    models: list[bytes]
    features: NDArray[np.int32]
    total_weight: float
    norm_sum: float


class Model:
    """One workspace a column of weights. `--oaa` would do, but does not resume exactly from a save."""

    def __init__(self, label_count: int, snapshot: Snapshot | None = None, damping: float = 0.0):
        self.weights = Weights(label_count)
        self._damping = damping
        self.unsaved: list[TrainingExample] | None = None
        """Lessons since the model was last stored, or None if only a new snapshot will do."""
        if snapshot is None:
            self._workspaces = [pylibvw.vw(_OPTIONS) for _ in range(self.weights.columns)]
            return
        self._workspaces = [_load(saved) for saved in snapshot.models]
        self.weights.total_weight, self.weights.norm_sum = snapshot.total_weight, snapshot.norm_sum
        self.weights.scales[snapshot.features] = self._read(snapshot.features, _SCALE)[:, 0]
        self._mirror(snapshot.features)

    def learn(self, lessons: Sequence[TrainingExample]) -> None:
        if not lessons:
            return
        for vector, label, weight in lessons:
            example = self._example(vector, weight)
            if self._damping:
                self._damp(vector)
            for column, workspace in enumerate(self._workspaces):
                example.set_label_string(workspace, f"{1 if column == label else -1} {weight}", 0)
                workspace.learn(example)
            self.weights.normalise(vector, weight)
        touched = np.concatenate([lesson.vector.indices for lesson in lessons])
        self._mirror(np.fromiter(set(touched.tolist()), np.int32))
        if self.unsaved is not None:
            self.unsaved += lessons

    def loosen(self, factor: float) -> None:
        """Shrink every sum of squared gradients, so that the model learns quickly again."""
        features = self._features()
        self.weights.gradients[features] *= factor
        for workspace, gradients in zip(self._workspaces, self.weights.gradients[features].T, strict=True):
            for feature, gradient in zip(features.tolist(), gradients.tolist(), strict=True):
                workspace.set_weight(feature, _GRADIENT, gradient)
        self.unsaved = None

    def snapshot(self) -> Snapshot:
        models = [_save(workspace) for workspace in self._workspaces]
        return Snapshot(models, self._features(), self.weights.total_weight, self.weights.norm_sum)

    def _damp(self, vector: Vector) -> None:
        """Start each sum of squared gradients at `damping` N^2. From 0, any gradient takes a full step.

        `--initial_t` ignores a feature's scale, and so would stifle those with small values.
        """
        growth = np.square(vector.values) - np.square(self.weights.scales[vector.indices])
        grown = growth > 0
        for feature, amount in zip(vector.indices[grown].tolist(), growth[grown].tolist(), strict=True):
            for workspace in self._workspaces:
                gradient = workspace.get_weight(feature, _GRADIENT)
                workspace.set_weight(feature, _GRADIENT, gradient + self._damping * amount)

    def _example(self, vector: Vector, weight: float) -> Any:
        workspace = self._workspaces[0]
        example = pylibvw.example(workspace, 0)
        example.push_namespace(_NAMESPACE)
        features = list(zip(vector.indices.tolist(), vector.values.tolist(), strict=True))
        example.push_feature_list(workspace, _NAMESPACE, 0, features)
        example.set_label_string(workspace, f"1 {weight}", 0)  # setting up reads the weight
        workspace.setup_example(example)
        return example

    def _features(self) -> NDArray[np.int32]:
        return np.flatnonzero(self.weights.scales).astype(np.int32)

    def _mirror(self, features: NDArray[np.int32]) -> None:
        self.weights.values[features] = self._read(features, _VALUE)
        self.weights.gradients[features] = self._read(features, _GRADIENT)

    def _read(self, features: NDArray[np.int32], slot: int) -> NDArray[np.float32]:
        places = features.tolist()
        columns = [list(map(workspace.get_weight, places, repeat(slot))) for workspace in self._workspaces]
        return np.array(columns, np.float32).T


def _save(workspace: Any) -> bytes:
    with TemporaryDirectory() as folder:  # the bindings take only a file name
        path = Path(folder, "model")
        workspace.save(str(path))
        return path.read_bytes()


def _load(saved: bytes) -> Any:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(saved)
        return pylibvw.vw([*_OPTIONS, "--initial_regressor", str(path)])
