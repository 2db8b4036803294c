"""A toy family, to show that one file and one line of registration are all that a family needs."""

import numpy as np

from epical.arrays import pack_arrays, unpack_arrays
from epical.features.views import Views
from epical.models.boundary import Predictor, Trainer

BITS = 12


def unit_rows(views):
    rows = views.sparse(BITS).toarray().astype(np.float64)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class NearestCentroid(Predictor):
    def __init__(self, centroids):
        self._centroids = centroids
        self._parts = {"centroids": pack_arrays(centroids)}

    def logits(self, views):
        return (30 * unit_rows(views) @ self._centroids.T).round(6)

    def parts(self):
        return self._parts


class CentroidTrainer(Trainer):
    family = "centroid"

    def __init__(self, settings, parts=None):
        super().__init__(settings)
        self._predictor = NearestCentroid(np.zeros((settings.label_count, 2**BITS)))
        self._fitted_examples = 0
        if parts:
            self._predictor, self._fitted_examples = (
                self.load_predictor(settings, parts),
                int(parts["examples"]),
            )

    @classmethod
    def load_predictor(cls, settings, parts):
        return NearestCentroid(*unpack_arrays(parts["centroids"]))

    @property
    def predictor(self):
        return self._predictor

    def parts(self):
        return {**self._predictor.parts(), "examples": b"%d" % self._fitted_examples}

    def observe(self, history, place):
        return False

    def wants_fit(self, history):
        return len(history.examples) > 1.1 * self._fitted_examples

    def prepare_fit(self, history):
        def fit():
            sums = np.zeros((self.settings.label_count, 2**BITS))
            if history.examples:
                events, labels, *_ = zip(*history.examples, strict=True)
                np.add.at(sums, list(labels), unit_rows(Views.stack(events)))
            centroids = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)
            parts = {"centroids": pack_arrays(centroids), "examples": b"%d" % len(history.examples)}
            return CentroidTrainer(self.settings, parts)

        return fit
