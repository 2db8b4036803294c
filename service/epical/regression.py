"""Bayesian logistic regression, by Laplace's approximation."""

from typing import NamedTuple

import numpy as np

from epical.arrays import Floats, sigmoid

_MAX_STEPS, _MAX_MOVE, _SETTLED = 50, 2.0, 0.01
"""Of Newton's method. The last two are in log-odds."""


class Fit(NamedTuple):
    weights: Floats
    precision: Floats
    """The inverse of their covariance."""


def fit_logistic(features: Floats, offsets: Floats, successes: Floats, trials: Floats | float = 1.0) -> Fit:
    """Each row's log-odds are its offset plus its weighted features.

    Every weight has a standard normal prior, so a feature's scale says how much it is expected to matter.
    """
    weights, precision = np.zeros(features.shape[1]), (prior := np.eye(features.shape[1]))
    for _ in range(_MAX_STEPS):
        chances = sigmoid(offsets + features @ weights)
        precision = prior + (features.T * (trials * chances * (1 - chances))) @ features
        step = np.linalg.solve(precision, features.T @ (successes - trials * chances) - weights)
        move = float(np.abs(features @ step).max(initial=0))
        weights += step / max(1.0, move / _MAX_MOVE)
        if move < _SETTLED:
            break
    return Fit(weights, precision)
