"""What a closed period's proof will still cost as it is, and what it would after a pass has mended it."""

from math import expm1, log
from typing import NamedTuple

import numpy as np

from epical.control.plan import Outlook
from epical.control.proof import CLOCK_RATES, clocked_bet, risk_of
from epical.control.risk import Risk, strength_at
from epical.engine.period_progress import Period
from epical.engine.pool.ledger import Ledger
from epical.parameters import EPOCH, PERIOD, POOL


class Draws(NamedTuple):
    needed: float
    stake: float


class Mend(NamedTuple):
    questions: float
    """In all, until the new proof has ended."""
    threshold: float
    """The pass asks about the labels under this reverting weight."""
    helps: bool = True
    """Otherwise the pass would neither change nor ask anything to speak of."""


class PeriodPlanner:
    def __init__(
        self,
        period: Period,
        ledger: Ledger,
        risk: Risk,
        answers: int,
        labels: int,
        allowed: float,
        floor: float,
    ):
        """Of the `labels`, so many are `allowed` to be wrong. A `floor` of the draws fails in any case."""
        self._period, self._ledger, self._risk, self._labels = period, ledger, risk, labels
        self._answers, self._floor = answers, floor
        self._allowed, rows = allowed, period.rows * labels / period.rows.sum()
        curve, rings = risk.curves()[0], rows * CLOCK_RATES
        expected = ledger.draws * (rings @ curve.chances) / rings.sum()
        surprise = (ledger.bets.found.sum() + POOL.lag * PERIOD.prior_mistakes) / (
            expected + PERIOD.prior_mistakes
        )
        self._outlook = Outlook(rows, rows, *curve).above(floor, surprise)

    def draws(self) -> Draws:
        _, rows, chances, _ = self._outlook
        supposed = int(self._allowed) + 1
        growth, stake = clocked_bet(rows, chances, supposed, self._risk.mistake_size)
        shortfall = -log(risk_of(self._period.attempt)) - self._ledger.bets.log_wealth(supposed, self._labels)
        return Draws(max(1.0, _draws(shortfall, growth, self._labels)), stake)

    def shows_drift(self) -> bool:
        """Whether even the surer labels are wrong too often. No question about the others would mend that."""
        are_sure = self._ledger.weights >= 1 / self._period.sure_rate
        mistakes, allowed = self._ledger.bets.found[are_sure].sum(), self._allowed / self._labels
        is_early = self._period.attempt < PERIOD.drift_attempts and not self._floor
        return bool(is_early and mistakes >= max(PERIOD.drift_mistakes, allowed * are_sure.sum()))

    def mend(self) -> Mend:
        """Labels from much younger models are scored anew first, as that shows which to ask about."""
        period, answers = self._period, self._answers
        freshness = min(1.0, period.taught / period.rows.sum() / answers)
        _, rows, chances, _ = self._outlook.above(0.0, freshness**POOL.usual_pace)
        shortfall, chosen = -log(risk_of(period.attempt + bool(period.draws))), rows.cumsum() - rows

        def cost(cut: int) -> float:
            left = self._labels - chosen[cut]
            rest = rows * (np.arange(len(rows)) >= cut)
            supposed = int(self._allowed * left / self._labels) + 1
            growth, _ = clocked_bet(rest, chances, supposed, self._risk.mistake_size)
            return float(POOL.learning_cost * chosen[cut] + _draws(shortfall, growth, left))

        cut = min(np.flatnonzero(rows).tolist(), key=cost)
        # The model learns from the answers, so they are asked for in growing instalments.
        instalment = np.interp(
            PERIOD.instalment_share * max(1, period.mends) * answers, chosen, np.arange(len(rows))
        )
        is_stale = freshness < PERIOD.stale_share
        strength = 0.0 if is_stale else strength_at(min(cut, float(instalment)))
        effort = PERIOD.mend_answers + self._labels / PERIOD.labels_per_answer
        helps = bool(is_stale or chosen[cut] >= EPOCH.min_round)
        return Mend(cost(cut) + effort, strength / self._risk.typical_sensitivity, helps)


def _draws(shortfall: float, growth: float, labels: float) -> float:
    """Each draw is worth more than the one before, as fewer labels are left."""
    return -labels * expm1(-shortfall / (max(growth, 1e-12) * labels)) if shortfall > 0 else 0.0
