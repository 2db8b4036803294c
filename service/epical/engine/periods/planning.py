"""What a closed period's proof will still cost as it is, and what it would after a pass has mended it."""

from math import inf, log
from typing import NamedTuple

import numpy as np

from epical.control.plan import Goal, Outlook, cheapest_plan
from epical.control.proof import CLOCK_RATES, clocked_bet, risk_of
from epical.control.risk import Risk, strength_at
from epical.engine.period_progress import Period
from epical.engine.pool.ledger import Ledger
from epical.parameters import PERIOD, POOL


class Draws(NamedTuple):
    needed: float
    stake: float


class Mend(NamedTuple):
    questions: float
    """In all, until the new proof has ended."""
    threshold: float
    """The pass asks about the labels under this reverting weight."""


class PeriodPlanner:
    def __init__(self, period: Period, ledger: Ledger, risk: Risk, labels: int, allowed: float, floor: float):
        """Of the `labels`, so many are `allowed` to be wrong. A `floor` of the draws fails in any case."""
        self._period, self._ledger, self._risk, self._labels = period, ledger, risk, labels
        self._allowed, rows = allowed, period.rows * labels / period.rows.sum()
        curve, rings = risk.curves()[0], rows * CLOCK_RATES
        expected = ledger.draws * (rings @ curve.chances) / rings.sum()
        surprise = (ledger.bets.found.sum() + PERIOD.prior_mistakes) / (expected + PERIOD.prior_mistakes)
        self._outlook = Outlook(rows, rows, *curve).above(floor, surprise)

    def draws(self) -> Draws:
        _, rows, chances, _ = self._outlook
        supposed = int(self._allowed) + 1
        growth, stake = clocked_bet(rows, chances, supposed)
        shortfall = -log(risk_of(self._period.attempt)) - self._ledger.bets.log_wealth(supposed, self._labels)
        return Draws(min(self._labels, max(1.0, shortfall / growth) if growth > 0 else inf), stake)

    def mend(self) -> Mend:
        """Labels from much younger models are scored anew first, as that shows which to ask about."""
        period, answers = self._period, max(1, self._risk.age)
        freshness = min(1.0, period.taught / period.rows.sum() / answers)
        outlook = self._outlook.above(0.0, freshness**POOL.usual_pace)
        needed = -log(risk_of(period.attempt + bool(period.draws)))
        goal = Goal(lambda left: self._allowed * left / self._labels, lambda _: needed)
        plan = cheapest_plan(outlook, goal, POOL.learning_cost)
        # The model learns from the answers, so many are not asked for all at once.
        cut = min(
            plan.cut, float(np.interp(answers, outlook.rows.cumsum(), 1 + np.arange(len(outlook.rows))))
        )
        threshold = (
            0.0 if freshness < PERIOD.stale_share else strength_at(cut) / self._risk.typical_sensitivity
        )
        effort = PERIOD.mend_answers + self._labels / PERIOD.labels_per_answer
        return Mend(POOL.learning_cost * plan.chosen + plan.draws + effort, threshold)
