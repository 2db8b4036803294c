"""A numpy mirror of Vowpal Wabbit's weights, which scores many events in one pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from service.arrays import Floats, sigmoid
from service.features.vectors import HASH_BITS, Vector, Vectors

LEARNING_RATE = 0.5


class Scores(NamedTuple):
    labels: NDArray[np.intp]
    margins: Floats
    """|p|, or with more than two labels the gap between the best two."""
    sensitivities: Floats
    """How far the margin would move for each unit of weight, were the event learned with the rival label."""


class Weights:
    """One column for two labels, where positive means the first. Otherwise one column a label."""

    def __init__(self, label_count: int):
        shape = (2**HASH_BITS, 1 if label_count == 2 else label_count)
        self.values = np.zeros(shape, np.float32)
        self.gradients = np.zeros(shape, np.float32)
        """G: each weight's sum of squared gradients."""
        self.scales = np.zeros(shape[0], np.float32)
        """N: the largest magnitude learned for each feature."""
        self.total_weight = 0.0
        """T. The bindings expose neither this nor S, so both are tracked here."""
        self.norm_sum = 0.0

    @property
    def columns(self) -> int:
        return int(self.values.shape[1])

    def normalise(self, vector: Vector, weight: float) -> None:
        """Follow what learning `vector` does to N, T and S."""
        scales = np.maximum(self.scales[vector.indices], np.abs(vector.values))
        self.scales[vector.indices] = scales
        self.total_weight += weight
        self.norm_sum += weight * float(np.square(vector.values / scales).sum())

    def predictions(self, vectors: Vectors) -> Floats:
        terms = self.values.take(vectors.indices, axis=0) * vectors.values.astype(np.float64)[:, None]
        return np.add.reduceat(terms, vectors.offsets[:-1], axis=0)

    def predict(self, vectors: Vectors) -> NDArray[np.intp]:
        predictions = self.predictions(vectors)
        return (predictions[:, 0] < 0).astype(np.intp) if self.columns == 1 else predictions.argmax(axis=1)

    def margins(self, vectors: Vectors) -> Floats:
        predictions = self.predictions(vectors)
        if self.columns == 1:
            return np.abs(predictions[:, 0])
        predictions.sort(axis=1)
        return predictions[:, -1] - predictions[:, -2]

    def lead(self, vector: Vector, label: int) -> float:
        """How far `label` is ahead of its best rival; negative if it is behind."""
        predictions = (self.values[vector.indices] * vector.values.astype(np.float64)[:, None]).sum(axis=0)
        if self.columns == 1:
            return float(-predictions[0] if label else predictions[0])
        return float(predictions[label] - np.delete(predictions, label).max())

    def score(self, vectors: Vectors) -> Scores:
        """For an event x, with g the gradient under the rival label:

        G' = G + g^2 x^2,  N' = max(N, |x|),  M = sqrt((T + 1) / (S + sum x^2 / N'^2))
        sensitivity = rate * M * sum x^2 / (sqrt(G') N')
        """
        starts, lengths = vectors.offsets[:-1], vectors.offsets[1:] - vectors.offsets[:-1]
        sizes = np.abs(vectors.values, dtype=np.float64)
        shares = sizes / np.maximum(self.scales.take(vectors.indices), sizes)
        norms = np.add.reduceat(shares * shares, starts)
        rates = LEARNING_RATE * np.sqrt((self.total_weight + 1) / (self.norm_sum + norms))

        def sensitivity(gradients: NDArray[np.float32], wrong_by: Floats) -> Floats:
            steps = np.maximum(sigmoid(wrong_by), 1e-9).repeat(lengths) * sizes
            return rates * np.add.reduceat(sizes * shares / np.sqrt(gradients + steps * steps), starts)

        predictions = self.predictions(vectors)
        if self.columns == 1:
            margins = np.abs(predictions[:, 0])
            labels = (predictions[:, 0] < 0).astype(np.intp)
            return Scores(labels, margins, sensitivity(self.gradients.take(vectors.indices), margins))

        best, rival = np.argsort(-predictions, axis=1, kind="stable")[:, :2].T
        rows = np.arange(len(vectors))
        high, low = predictions[rows, best], predictions[rows, rival]
        falls = sensitivity(self.gradients[vectors.indices, best.repeat(lengths)], high)
        rises = sensitivity(self.gradients[vectors.indices, rival.repeat(lengths)], -low)
        return Scores(best, high - low, falls + rises)
