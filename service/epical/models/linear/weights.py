"""A numpy mirror of Vowpal Wabbit's weights, which scores many events in one pass."""

from copy import deepcopy
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from epical.arrays import Floats, sigmoid
from epical.features.hashing import MIN_VALUE
from epical.features.views import Views
from epical.label_space import OneHot
from epical.models.boundary import Parts, Predictor, Scores, scores_from
from epical.parameters import LINEAR

_MAX_PARTS = 64


def features(views: Views, with_static: bool = False) -> csr_array:
    """An embedding takes the indices after the constant feature's."""
    hashed, dense = views.sparse(LINEAR.hash_bits), views.dense
    if with_static and not dense.shape[1]:
        dense = views.static
    if not dense.shape[1]:
        return hashed
    block = csr_array(dense * (np.abs(dense) >= MIN_VALUE))
    return hashed + csr_array((block.data, block.indices + 1, block.indptr), hashed.shape)


class Weights:
    """One column for two labels, where positive means the first. Otherwise one column for each label."""

    def __init__(self, label_count: int):
        shape = (2**LINEAR.hash_bits, 1 if label_count == 2 else label_count)
        self.values = np.zeros(shape, np.float32)
        self.gradients = np.zeros(shape, np.float32)
        """G: each weight's sum of squared gradients."""
        self.scales = np.zeros(shape[0], np.float32)
        """N: the largest magnitude learned for each feature."""
        self.total_weight = self.norm_sum = 0.0
        """T and S. The bindings expose neither, so both are tracked here."""
        self.unsent = np.zeros(shape[0], np.bool_)
        self._parts: list[bytes] = []

    @classmethod
    def load(cls, label_count: int, parts: Parts) -> Self:
        weights = cls(label_count)
        weights.total_weight, weights.norm_sum = np.frombuffer(parts["sums"]).tolist()
        columns = weights.values.shape[1]
        for number in range(len(parts) - 1):
            table = np.frombuffer(parts[str(number)], np.float32).reshape(-1, 2 + 2 * columns)
            rows = table[:, 0].astype(np.intp)
            weights.scales[rows] = table[:, 1]
            weights.values[rows], weights.gradients[rows] = np.hsplit(table[:, 2:], 2)
        return weights

    def parts(self) -> Parts:
        """All the weights, and then those that changed between one call and the next."""
        if len(self._parts) in (0, _MAX_PARTS):
            self._parts, self.unsent = [], self.scales > 0
        if len(rows := np.flatnonzero(self.unsent)):
            columns = rows.astype(np.float32), self.scales[rows], self.values[rows], self.gradients[rows]
            self._parts.append(np.column_stack(columns).tobytes())
            self.unsent[rows] = False
        sums = np.array([self.total_weight, self.norm_sum]).tobytes()
        return {"sums": sums} | {str(number): part for number, part in enumerate(self._parts)}

    def copy(self) -> Self:
        return deepcopy(self)

    def normalise(
        self, indices: NDArray[np.int32], values: NDArray[np.float32], weight: float
    ) -> Floats | None:
        """Follow what learning an example does to N, T and S. Return how each N^2 grows, if any does."""
        before, sizes, growth = self.scales.take(indices), np.abs(values), None
        scales = np.maximum(before, sizes)
        if scales.tobytes() != before.tobytes():
            self.scales[indices], growth = scales, scales * scales - before * before
        shares = sizes / scales
        self.total_weight += weight
        self.norm_sum += weight * float(shares @ shares)
        return growth

    def logits(self, matrix: csr_array) -> Floats:
        logits = np.zeros((matrix.shape[0], max(2, self.values.shape[1])), order="F")  # rows reduce faster
        logits[:, : self.values.shape[1]] = matrix @ self.values
        return logits

    def sensitivities(self, matrix: csr_array, logits: Floats) -> Floats:
        """For an event x, with g the gradient under the rival label:

        G' = G + g^2 x^2,  N' = max(N, |x|),  M = sqrt((T + 1) / (S + sum x^2 / N'^2))
        sensitivity = rate * M * sum x^2 / (sqrt(G') N')
        """
        indices, starts = matrix.indices.astype(np.intp), matrix.indptr[:-1]
        lengths = matrix.indptr[1:] - starts
        sizes = np.abs(matrix.data)
        shares = sizes / np.maximum(self.scales.take(indices), sizes)
        norms = np.add.reduceat(shares * shares, starts)
        rates = LINEAR.learning_rate * np.sqrt(
            (self.total_weight + 1) / (self.norm_sum + norms.astype(np.float64))
        )

        def sensitivity(gradients: NDArray[np.float32], wrong_by: Floats) -> Floats:
            steps = np.maximum(sigmoid(wrong_by), 1e-9).astype(np.float32).repeat(lengths) * sizes
            return rates * np.add.reduceat(sizes * shares / np.sqrt(gradients + steps * steps), starts)

        if self.values.shape[1] == 1:
            return sensitivity(self.gradients.take(indices), np.abs(logits[:, 0]))
        rows, (best, rival) = np.arange(len(logits)), np.argsort(-logits, axis=1, kind="stable")[:, :2].T
        falls = sensitivity(self.gradients[indices, best.repeat(lengths)], logits[rows, best])
        return falls + sensitivity(self.gradients[indices, rival.repeat(lengths)], -logits[rows, rival])


class LinearPredictor(Predictor):
    def __init__(self, weights: Weights):
        self._weights = weights

    def logits(self, views: Views) -> Floats:
        return self._weights.logits(features(views))

    def logits_of(self, matrix: csr_array) -> Floats:
        return self._weights.logits(matrix)

    def score(self, views: Views) -> Scores:
        logits = self._weights.logits(matrix := features(views))
        return scores_from(logits, self._weights.sensitivities(matrix, logits), OneHot(logits.shape[1]))

    def parts(self) -> Parts:
        return self._weights.parts()
