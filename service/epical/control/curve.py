"""How the chance of a mistake falls as the model grows surer, and so where imputing may begin.

An event's strength is its reverting weight, scaled to be comparable over time. The curves are

    error(strength) = floor + (1 - floor) sigmoid(lift - slope strength^shape)

on a grid, each weighted by how well it explains the answers. Answers near the boundary fix the slope
cheaply. Only audits can speak for the floor, the confident mistakes, so it stays in doubt until they do.
"""

from functools import cache
from math import log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epical.arrays import Floats, Singles, sigmoid
from epical.parameters import CONTROL

BINS = 64
_BIN_WIDTH = log1p(40) / BINS
_CENTRES = np.expm1((np.arange(BINS) + 0.5) * _BIN_WIDTH)

_LIFTS = np.array([-2, -1, -0.5, 0, 0.5, 1])
_SLOPES = np.geomspace(0.1, 8, 44)
_SHAPES = np.array([0.7, 1.0, 1.3])
_FLOORS = np.array([0.001, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.4, 2, 3.5, 7, 20]) / 100


class _Grid(NamedTuple):
    errors: Singles
    log_right: Singles
    log_odds: Singles
    floors: Floats
    slopes: Floats


@cache
def _grid() -> _Grid:
    lifts, slopes, shapes, floors = (
        axis.reshape(-1, 1) for axis in np.meshgrid(_LIFTS, _SLOPES, _SHAPES, _FLOORS)
    )
    errors = floors + (1 - floors) * sigmoid(lifts - slopes * _CENTRES**shapes)
    log_right = np.log1p(-errors)
    log_odds = np.log(errors) - log_right
    errors, log_right, log_odds = np.array([errors, log_right, log_odds], np.float32)
    return _Grid(errors, log_right, log_odds, floors[:, 0], slopes[:, 0])


def bin_of(strength: float) -> int:
    return min(int(log1p(strength) / _BIN_WIDTH), BINS - 1)


def bins_of(strengths: Floats) -> NDArray[np.intp]:
    return np.asarray(np.minimum(np.log1p(strengths) / _BIN_WIDTH, BINS - 1), np.intp)


def chance_within(
    goals: Floats, answers: Floats, mistakes: Floats, events: Floats, usual_floor: float = CONTROL.usual_floor
) -> Floats:
    """For each bin, the chance that the events in it and above have an error of at most that bin's goal.

    The other arrays are counts by bin. Before any evidence, floors above `usual_floor` are ever less likely.
    """
    curves, beliefs = _posterior(answers, mistakes, usual_floor)
    from_each_bin = (np.tri(BINS) * events[:, None]).astype(np.float32)
    is_within = curves @ from_each_bin <= (goals * events[::-1].cumsum()[::-1]).astype(np.float32)
    return np.asarray(beliefs @ is_within.astype(np.float32), np.float64)


def expected_errors(answers: Floats, mistakes: Floats) -> Floats:
    """For each bin, the chance that an event in it is wrong. It expects strengths to be about log-odds."""
    prior = -0.5 * (np.log(_grid().slopes / CONTROL.usual_slope) / CONTROL.slope_spread) ** 2
    curves, beliefs = _posterior(answers, mistakes, CONTROL.forecast_floor, prior)
    return np.asarray(beliefs @ curves, np.float64)


def _posterior(
    answers: Floats, mistakes: Floats, usual_floor: float, log_prior: Floats | float = 0.0
) -> tuple[Singles, Singles]:
    """The curves that are at all likely, and how likely each is."""
    grid = _grid()
    fit = grid.log_right @ answers.astype(np.float32) - np.log1p((grid.floors / usual_floor) ** 2)
    fit += log_prior + grid.log_odds @ np.clip(mistakes, 0, answers).astype(np.float32)
    likely = np.flatnonzero(fit > fit.max() - 6)
    beliefs = np.exp(fit[likely] - fit.max())
    return grid.errors.take(likely, axis=0), (beliefs / beliefs.sum()).astype(np.float32)


def lowest_safe_strength(chances: Floats, confidence: float) -> float | None:
    """Where `chances` first becomes high enough, between the edges of two bins."""
    safe = np.flatnonzero(chances >= confidence)
    if not len(safe):
        return None
    first = int(safe[0])
    spare = (chances[first] - confidence) / (chances[first] - chances[first - 1]) if first else 0.0
    return float(np.expm1((first - spare) * _BIN_WIDTH))
