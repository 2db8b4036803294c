"""river's EntropySampler around its logistic regression."""

from collections.abc import Iterator

import numpy as np
from river import active, linear_model, optim

from benchmarks.peers.trial import Data, Oracle, warm_up
from epical.experiments.digits import PIXELS


class RiverEntropy:
    def __init__(self, data: Data, seed: int, optimiser: str, rate: float, discount: float, warm: int):
        self._data = data
        self._warm = warm
        self._model = linear_model.LogisticRegression(getattr(optim, optimiser)(rate))
        self._sampler = active.EntropySampler(self._model, discount_factor=discount, seed=seed)

    def queries(self, rows: list[int], oracle: Oracle) -> Iterator[None]:
        stream = iter(rows)
        for row, label in warm_up(stream, oracle, self._warm):
            yield self._learn(row, label)
        for row in stream:
            _, wanted = self._sampler.predict_proba_one(self._data.mapping(row))
            if wanted:
                yield self._learn(row, oracle.ask(row))

    def weights(self) -> tuple[np.ndarray, float]:
        weights = self._model.weights
        return np.array([weights.get(pixel, 0.0) for pixel in range(PIXELS)]), self._model.intercept

    def _learn(self, row: int, label: int | None) -> None:
        if label:
            self._sampler.learn_one(self._data.mapping(row), label > 0)
