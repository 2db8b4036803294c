"""What a target will cost."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, log

import numpy as np

from epical.arrays import Floats
from epical.control.plan import Goal, Outlook, cheapest_plan
from epical.control.proof import risk_of
from epical.control.target import Target
from epical.parameters import CONTROL

MOST = 0.5
"""The share of events from which asking about them is worth a warning."""

_DRAWN_MISTAKES = 8
_USUAL_TARGETS = 0.05, 0.1
_SMALL_SHARE, _CLEAR_SAVING, _BEST_SHARE_OF_TARGET = 0.1, 0.05, 0.05


def usual_draws(target: Target) -> float:
    """For a proof of many labels, of which a quarter as many are wrong as may be."""
    return _DRAWN_MISTAKES / target.strictest


@dataclass(frozen=True, slots=True)
class BestCase:
    """The answers that a pool of so many rows takes, even if its model soon makes next to no mistakes."""

    rows: int
    answers: int
    looser_target: float | None
    """If a target that people often choose would take clearly fewer,"""
    looser_answers: int | None
    """then so many."""


@lru_cache(maxsize=4)
def best_case(rows: int, target: Target) -> BestCase | None:
    """None if the pool is too large for its size to keep the saving down."""
    if (answers := _fewest_answers(rows, target)) <= _SMALL_SHARE * rows:
        return None
    for looser in (each for each in _USUAL_TARGETS if each > target.strictest):
        fewer = _fewest_answers(rows, Target(*(share and max(share, looser) for share in target)))
        if answers - fewer > _CLEAR_SAVING * rows:
            return BestCase(rows, answers, looser, fewer)
    return BestCase(rows, answers, None, None)


def _fewest_answers(rows: int, target: Target) -> int:
    rest = np.array([max(0.0, rows - CONTROL.min_answers)])
    outlook = Outlook(rest, rest, np.array([target.strictest * _BEST_SHARE_OF_TARGET]), np.zeros((1, 1)))
    goal = Goal(lambda left: float(target.allowed(left, rows)), lambda _: -log(risk_of(0)))
    return min(rows, CONTROL.min_answers + ceil(cheapest_plan(outlook, goal).questions))


def halving_target(
    events: Floats, chances: Floats, asked: float, target: Target, spent: float = 0.0
) -> float | None:
    """The target that would halve the `asked` share of events, of which `spent` is gone already.

    The arrays are for the other events by bin, the least sure first.
    """
    if asked <= MOST or not events.any():
        return None
    shares = (1 - spent) * events / events.sum()
    left = np.clip(shares.cumsum() - max(0.0, asked / 2 - spent), 0, shares)
    wrong = float(left @ chances) / (1.0 if target.of_all else float(left.sum()))
    halving = float(np.ceil(100 * wrong / CONTROL.usual_share_of_target)) / 100
    return halving if target.strictest < halving < 0.5 else None
