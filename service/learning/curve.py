"""How the chance of a mistake falls as the model grows surer, and so where imputing may begin.

An event's strength is its reverting weight, scaled to be comparable over time. The curves are

    error(strength) = floor + (1 - floor) sigmoid(lift - slope strength^shape)

on a grid, each weighted by how well it explains the answers. Answers near the boundary fix the slope
cheaply. Only audits can speak for the floor, the confident mistakes, so it stays in doubt until they do.
"""

import os
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from service.learning.arrays import Floats, sigmoid

BINS = 64
_BIN_WIDTH = np.log1p(40) / BINS
_CENTRES = np.expm1((np.arange(BINS) + 0.5) * _BIN_WIDTH)

_LIFTS = np.array([-2, -1, -0.5, 0, 0.5, 1])
_SLOPES = np.geomspace(0.1, 8, 24)
_SHAPES = np.array([0.5, 0.7, 1.0])
_FLOORS_OVER_GOAL = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.5, 3, 8])
_FLOOR_PRIOR = np.array([1, 1, 1, 1, 1, 1, 1, 1, 1, 1]) ** 1.0 * float(
    os.environ.get("FP", 0.7)
) ** np.arange(10)
CAUTION = float(os.environ.get("Z", 1.0))
"""Standard deviations added to the predicted error."""


class _Grid(NamedTuple):
    errors: Floats
    log_right: NDArray[np.float32]
    log_odds: NDArray[np.float32]
    log_prior: Floats


@lru_cache(maxsize=8)
def _grid(goal: float) -> _Grid:
    axes = np.meshgrid(_LIFTS, _SLOPES, _SHAPES, np.arange(len(_FLOORS_OVER_GOAL)))
    lifts, slopes, shapes, steps = (axis.reshape(-1, 1) for axis in axes)
    floors = np.minimum(_FLOORS_OVER_GOAL[steps] * goal, 0.5)
    errors = floors + (1 - floors) * sigmoid(lifts - slopes * _CENTRES**shapes)
    log_right = np.log1p(-errors)
    log_prior = np.log(_FLOOR_PRIOR[steps[:, 0]])
    return _Grid(
        errors, log_right.astype(np.float32), (np.log(errors) - log_right).astype(np.float32), log_prior
    )


def bin_of(strengths: Floats) -> NDArray[np.intp]:
    return np.asarray(np.minimum(np.log1p(strengths) / _BIN_WIDTH, BINS - 1), np.intp)


def error_beyond(answers: Floats, mistakes: Floats, events: Floats, scale: float) -> Floats:
    """For each bin, a cautious estimate of the error among the events in it and above.

    All three arrays are counts by bin. `scale` is about the error that matters, and sets the floors.
    """
    grid = _grid(scale)
    fit = np.einsum("cb,b->c", grid.log_right, answers.astype(np.float32)) + grid.log_prior
    fit += np.einsum("cb,b->c", grid.log_odds, np.clip(mistakes, 0, answers).astype(np.float32))
    likely = np.flatnonzero(fit > fit.max() - 7)
    beliefs = np.exp(fit[likely] - fit.max())
    beliefs /= beliefs.sum()

    events = events + 1e-9
    errors = (grid.errors[likely] * events)[:, ::-1].cumsum(axis=1)[:, ::-1] / events[::-1].cumsum()[::-1]
    mean = np.einsum("c,cb->b", beliefs, errors)
    spread = np.sqrt(np.einsum("c,cb->b", beliefs, np.square(errors - mean)))
    cautious: Floats = mean + CAUTION * spread
    return cautious


def lowest_safe_strength(errors: Floats, goal: float) -> float | None:
    """Where `errors` first comes down to the goal, between the edges of two bins."""
    safe = np.flatnonzero(errors <= goal)
    if not len(safe):
        return None
    first = int(safe[0])
    spare = (goal - errors[first]) / (errors[first - 1] - errors[first]) if first else 0.0
    return float(np.expm1((first - spare) * _BIN_WIDTH))
