"""The planner: how many of the least sure rows to ask about, and how to draw from the rest.

Rows that are due now get the lowest cut that should keep the target. Rows that can wait get the cheapest way
to a proof. Both rest on the model of risk, and a wrong plan never costs a bound its validity.
"""

from collections.abc import Callable
from math import floor, inf
from typing import NamedTuple, Self

import numpy as np

from epical.arrays import Floats
from epical.control.target import Target
from epical.parameters import CONTROL

_TILTS = np.array([0.0, 1.5, 4, 9, 20])[:, None, None]
BOLDNESS = np.array([0.04, 0.08, 0.15, 0.25, 0.4, 0.55, 0.65, 0.8])
"""Bolder stakes save few draws if all goes well, and let one mistake cost a small file its proof."""
_ROUNDS, _CLOSE_ENOUGH = 5, 0.02
_LEAST_SHARE = 1e-3
"""Of the rows. Fewer are only what is left of faded counts."""


class Plan(NamedTuple):
    cut: int
    """The rows in the bins before this one are asked about."""
    chosen: float
    draws: float
    tilt: float = 0.0
    boldness: float = 0.1
    """The stake, as a share of the one that a single draw could ruin."""

    @property
    def questions(self) -> float:
        return self.chosen + self.draws


class StreamPlan(NamedTuple):
    cut: float
    """In bins, which it may divide."""
    asked_share: float
    draw_chance: float
    """The same for each row after the cut, as the stream's bound is only as good as the least of them."""


class Outlook(NamedTuple):
    """The unsettled rows in bins, the least sure first. The last two are as in `Curve`."""

    questions: Floats
    rows: Floats
    """More than the questions, where rows have the same content."""
    chances: Floats
    deviations: Floats

    def above(self, floor: float, scale: float = 1.0) -> Self:
        """If a `floor` of the draws fails however sure the model is. `scale` multiplies the rest."""
        scale *= 1 - floor
        return self._replace(
            chances=np.minimum(1, floor + scale * self.chances), deviations=scale * self.deviations
        )

    def rows_before(self, cut: float) -> float:
        return float(self.rows @ (cut - np.arange(len(self.rows))).clip(0, 1))


def safe_cut(outlook: Outlook, target: Target, labels: float, caution: float) -> float:
    """The lowest cut after which the wrong labels are within the target, by `caution` standard errors."""
    _, rows, chances, deviations = outlook
    left, wrong = _from_each(rows), _from_each(rows * chances)
    spread = np.linalg.norm(_from_each(rows[:, None] * deviations), axis=1)
    excess = wrong + caution * spread - target.allowed(left, labels)
    safe = np.flatnonzero((excess <= 0) & (left > _LEAST_SHARE * left[0]))
    if not len(safe):
        return len(rows)
    first = int(safe[0])
    return first - float(excess[first] / (excess[first] - excess[first - 1])) if first else 0.0


def plan_stream(outlook: Outlook, target: Target, least_cut: float = 0.0) -> StreamPlan:
    """Only draws can end the doubt about the sure rows, so they get a part of what that doubt costs."""
    rows = float(outlook.rows.sum())
    cut, bare_cut = (max(least_cut, safe_cut(outlook, target, rows, each)) for each in (CONTROL.caution, 0))
    asked, needed = outlook.rows_before(cut) / rows, outlook.rows_before(bare_cut) / rows
    draws = CONTROL.draws_per_doubt * (asked - needed)
    return StreamPlan(cut, asked, draws / max(1e-9, 1 - asked + draws))


def _from_each(by_bin: Floats) -> Floats:
    """For each bin, the sum over it and all later ones."""
    return by_bin[::-1].cumsum(axis=0)[::-1]


def draw_weights(chances: Floats, tilt: Floats | float) -> Floats:
    """A doubtful row is drawn more often, so that its mistake costs the gambler less."""
    return np.asarray(1 + tilt * np.sqrt(chances))


class Goal(NamedTuple):
    allowed: Callable[[float], float]
    """The wrong labels that so many remaining rows may hold."""
    shortfall: Callable[[float], float]
    """The log wealth that is still needed to refute that so many wrong labels are in the pool now."""
    mistake_size: float = 1.0


def cheapest_plan(outlook: Outlook, goal: Goal, chosen_cost: float = 1.0) -> Plan:
    """A draw costs 1. The last resort is to ask about every row."""
    questions, rows, chances, _ = outlook
    chosen, found = np.append(0, questions.cumsum()), np.append(0, (rows * chances).cumsum())
    best = Plan(len(rows), float(chosen[-1]), 0.0)
    for cut in np.flatnonzero(rows).tolist():
        if (affordable := chosen_cost * (best.chosen - chosen[cut]) + best.draws) <= 0:
            break
        rest = Outlook(*(column[cut:][rows[cut:] > 0] for column in outlook))
        draws, tilt, boldness = _draws_needed(rest, goal, found[cut], affordable)
        if draws < affordable:
            best = Plan(cut, float(chosen[cut]), draws, tilt, boldness)
    return best


def long_shot(outlook: Outlook, goal: Goal) -> Plan | None:
    """For when no proof is expected to succeed. If every row is asked about anyway, draws cost nothing.

    So only the rows that spend more than their part of the allowed mistakes are chosen.
    """
    questions, rows, chances, _ = outlook
    left, wrong = _from_each(rows), _from_each(rows * chances)
    margins = np.array([goal.allowed(size) for size in left]) - wrong
    if margins[cut := int(margins.argmax())] <= 0 or not left[cut]:
        return None
    is_left = (np.arange(len(rows)) >= cut) & (rows > 0)
    _, tilt, boldness = best_bet(rows[is_left], chances[is_left], goal.allowed(left[cut]), goal.mistake_size)
    return Plan(cut, float(questions[:cut].sum()), float(questions[cut:].sum()), tilt, boldness)


def _draws_needed(rest: Outlook, goal: Goal, found: float, limit: float) -> tuple[float, float, float]:
    """The draws shrink the pool, and so the mistakes that it may hold. This finds their number in rounds."""
    size, wrong, share = float(rest.rows.sum()), float(rest.rows @ rest.chances), 0.0
    for _ in range(_ROUNDS):
        excess = floor(goal.allowed(size * (1 - share))) + 1 - wrong * (1 - share)
        growth, tilt, boldness = best_bet(
            rest.rows, rest.chances, wrong + excess / (1 - share / 2), goal.mistake_size
        )
        draws = max(0.0, goal.shortfall(found + wrong + excess)) / max(growth, 1e-9)
        share, before = draws / float(rest.questions.sum()), share
        if share >= 1 or draws > 2 * limit:
            return inf, tilt, boldness
        if abs(share - before) < _CLOSE_ENOUGH:
            break
    return draws, tilt, boldness


def best_bet(rows: Floats, chances: Floats, supposed: float, size: float) -> tuple[float, float, float]:
    """The expected growth of the log wealth in one draw, with the tilt and the boldness that give it.

    The `chances` are expected errors, which come in mistakes of that `size`.
    """
    weights = draw_weights(chances, _TILTS)
    shares = weights / (weights @ rows)[..., None]
    stakes = BOLDNESS[:, None] * shares.min(axis=-1, keepdims=True)
    if_right, if_wrong = np.log1p(stakes * supposed), np.log1p(stakes * (supposed - size / shares))
    growth = (shares * (if_right + chances / size * (if_wrong - if_right))) @ rows
    tilt, boldness = np.unravel_index(growth.argmax(), growth.shape)
    return float(growth.max()), float(_TILTS.flat[tilt]), float(BOLDNESS[boldness])
