"""The proof of a pool: a bound on the wrong labels among the rows that nobody has been asked about.

The labels are frozen first. Rows then leave the pool one by one, each either chosen freely or drawn at
random with a known chance q. If W wrong labels are in the pool before a draw, then wrong / q has the mean W.
So a gambler whose wealth is multiplied by 1 + stake (W - wrong / q) makes a fair bet, and by Ville's
inequality that wealth ever reaches 1 / risk with probability at most `risk`. The wealth rises with W, so
once it has, every larger W is refuted too. Chances and stakes may depend on anything but the draw itself.

A stream's period may have lost any number of its labels, so its chances are not known. Instead each label has
a clock that rings at a known rate, and is drawn then. The wealth grows by e^(stake W) in each unit of time,
and a wrong label multiplies it by 1 - stake / rate when it rings. That is the same bet, in continuous time.

A label is wrong if the oracle's settled answer differs. `slip_loss` makes up for the slips that hide one.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from math import log

import numpy as np

from epical.arrays import Floats
from epical.control.bound import RISK, slip_loss
from epical.control.plan import BOLDNESS, draw_weights
from epical.control.risk import PRIOR_CHANCES
from epical.parameters import PERIOD

_SHARE_OF_RISK = 0.8

CLOCK_RATES = draw_weights(PRIOR_CHANCES, PERIOD.tilt)
"""By the bin of a label's strength. None is under 1."""


def risk_of(attempt: int) -> float:
    """Attempts are numbered from 0. However many there are, their risks add up to at most RISK."""
    return RISK * _SHARE_OF_RISK * (1 - _SHARE_OF_RISK) ** attempt


@dataclass(frozen=True)
class Bets:
    """A place for each question since the labels were frozen, in the order of asking."""

    stakes: Floats
    """0 for a row that was chosen. Otherwise under the smallest q of its draw, so that no bet ruins."""
    weights: Floats
    """1 / q, if the reference oracle did not confirm the label. Otherwise 0."""
    found: Floats
    """The wrong labels that left the pool with this answer,"""
    gone: Floats
    """and all the labels that did."""
    slips: Floats
    """1 / q, if the oracle confirmed the label only after a slip. Otherwise 0."""
    has_fractions: bool = field(default=False, kw_only=True)
    """Labels may be partly wrong. A whole number is then refuted only together with the one below it."""

    def log_wealth(self, left: float, rows: int) -> float:
        """Supposing that so many wrong labels are among the `rows` that are left in the pool now."""
        left = max(0, left - 1) if self.has_fractions else left
        wrong, size = left + self.found[::-1].cumsum()[::-1], rows + self.gone[::-1].cumsum()[::-1]
        return self._log_wealth(wrong, self.weights + self.slips * slip_loss(wrong / size))

    def max_wrong(self, rows: int, risk: float) -> int:
        """The most wrong labels, among the `rows` that are left, that the bets have not refuted."""
        fewest_refuted = bisect_left(
            range(rows + 1), -log(risk), key=lambda left: self.log_wealth(left, rows)
        )
        return max(0, fewest_refuted - 1)

    def _log_wealth(self, wrong: Floats, losses: Floats) -> float:
        return float(np.log1p(self.stakes * (wrong - losses)).sum())


@dataclass(frozen=True)
class ClockedBets(Bets):
    """A label's rate stands in the place of its chance q."""

    spans: Floats
    """The time since the draw before."""

    def _log_wealth(self, wrong: Floats, losses: Floats) -> float:
        return float((self.stakes * self.spans * wrong + np.log1p(-self.stakes * losses)).sum())


def clocked_bet(rows: Floats, chances: Floats, supposed: float, size: float) -> tuple[float, float]:
    """As `best_bet`, for labels by bin: the growth in one draw, and the stake that gives it."""
    stakes, rates = BOLDNESS * CLOCK_RATES[rows > 0].min(), CLOCK_RATES[rows > 0]
    rings = rows[rows > 0] * rates
    growth = (
        stakes * supposed + np.log1p(-size * stakes[:, None] / rates) @ (rings * chances[rows > 0]) / size
    )
    return float(growth.max() / rings.sum()), float(stakes[growth.argmax()])
