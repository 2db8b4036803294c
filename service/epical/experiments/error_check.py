"""Tells whether a model has reached a test error, mostly without scoring the whole test set."""

from collections.abc import Callable
from math import floor
from typing import Any

import numpy as np
from numpy.typing import NDArray

SUSPECTS_PER_ALLOWED_MISTAKE = 3
MEMORY = 0.9


class ErrorCheck:
    """Exact, and quick for a model that changes slowly.

    The rows that were wrong lately are scored first. They usually hold too many mistakes by themselves.
    """

    def __init__(self, inputs: Any, truth: NDArray[Any], error: float) -> None:
        """`inputs` is anything that an array of row numbers can index, such as views or a matrix."""
        self._inputs = inputs
        self._truth = truth
        self._allowed = floor(round(error * len(truth), 6))
        self._suspicion = np.zeros(len(truth))
        self._choose_suspects()

    def reached_by(self, predict: Callable[[Any], NDArray[Any]]) -> bool:
        if np.count_nonzero(predict(self._suspects) != self._suspects_truth) > self._allowed:
            return False
        wrong = predict(self._inputs) != self._truth
        self._suspicion = MEMORY * self._suspicion + wrong
        self._choose_suspects()
        return bool(np.count_nonzero(wrong) <= self._allowed)

    def _choose_suspects(self) -> None:
        rows = np.argsort(-self._suspicion)[: SUSPECTS_PER_ALLOWED_MISTAKE * (self._allowed + 1)]
        self._suspects, self._suspects_truth = self._inputs[rows], self._truth[rows]
