"""From the survey and the model of risk to a plan for the rest of a pool."""

from functools import cached_property
from math import log

import numpy as np

from epical.arrays import Floats, Indices, sigmoid
from epical.control.error_control import ErrorControl
from epical.control.plan import Goal, Outlook, Plan, cheapest_plan, long_shot
from epical.control.proof import Bets, risk_of
from epical.control.risk import BINS
from epical.control.target import Target
from epical.control.trust import log_odds
from epical.engine.pool.ledger import Ledger
from epical.engine.pool.survey import UNSCORED, Doubt, Place, Survey
from epical.parameters import POOL, RISK

_NORMAL = np.random.default_rng(0).normal(size=(32, 400))
"""Ways in which a curve may be off: a row for each error of its fit."""


class Planner:
    """For one moment. Bin 0 holds the frozen labels about which the model has changed its mind."""

    def __init__(
        self, survey: Survey, control: ErrorControl, target: Target, answered: Floats, ledger: Ledger | None
    ):
        """`answered` are the reference's rows, by label. With a `ledger`, the labels are frozen."""
        is_left_out = survey.doubts >= Doubt.UNDECIDED if ledger is None else survey.is_held
        unsettled = (survey.places != Place.ASKED) & ~is_left_out
        self.rest: Indices = np.flatnonzero(unsettled & (survey.scored_at != UNSCORED))
        self.size = int(survey.copies[unsettled].sum())
        copies, labels = survey.copies[self.rest], survey.labels.places[self.rest]
        curve, bins = control.risk.curves()[0], control.risk.bins(survey.reverting_weights[self.rest])
        is_changed = (labels != survey.frozen_labels.places[self.rest]) & (ledger is not None)
        self.bins = np.where(is_changed, 0, 1 + bins)
        # A frozen label is about as likely to be wrong as the model's new one is to be right.
        changed_chance = 1 - min(0.5, curve.chances[bins[is_changed]].sum() / max(1, is_changed.sum()))
        # Rows that have not been scored yet are taken to be like those that have.
        scale = self.size / max(1, int(copies.sum()))
        self.outlook = Outlook(
            np.asarray(scale * np.bincount(self.bins, minlength=BINS + 1), np.float64),
            np.asarray(scale * np.bincount(self.bins, copies, BINS + 1), np.float64),
            np.append(changed_chance, curve.chances),
            np.insert(curve.deviations, 0, 0, axis=0),
        )
        chances = self.outlook.chances
        mendable = (chances - control.noise.disagreement).clip(0)  # no model learns what people disagree on
        self._hopeful = self.outlook._replace(chances=chances - (1 - POOL.optimism) * mendable)
        self.found: Floats = answered + scale * survey.labels.counts(self.rest, copies)
        """By label: the rows that have it, or would get it now."""
        self.labels = self.size + int(answered.sum())
        self.target, self._mistake_size = target, control.risk.mistake_size

    @property
    def expected_error(self) -> float:
        return float(self.outlook.rows @ self.outlook.chances) / max(1, self.size) + 1e-9

    @cached_property
    def error_range(self) -> tuple[float, float]:
        """An interval of about 95%, from the doubt about the curve and about the curve's own shape."""
        _, rows, chances, deviations = self.outlook
        shifts = deviations @ _NORMAL[: deviations.shape[1]] / (chances * (1 - chances)).clip(1e-12)[:, None]
        shifts += RISK.misfit * _NORMAL[-1]
        errors = rows @ sigmoid(log_odds(chances)[:, None] + shifts) / max(1, self.size)
        low, high = np.quantile(errors, [0.025, 0.975]).tolist()
        return low, high

    def allowed(self, rows: float) -> float:
        return float(self.target.allowed(rows, self.labels))

    def plan(
        self,
        attempt: int,
        bets: Bets | None = None,
        *,
        floor: float = 0.0,
        scale: float = 1.0,
        chosen_cost: float = 1.0,
    ) -> Plan:
        """A `floor` of the draws fails however sure the model is. `scale` multiplies the other chances."""

        def shortfall(wrong: float) -> float:
            return -log(risk_of(attempt)) - (bets.log_wealth(wrong, self.size) if bets else 0.0)

        outlook, goal = self._hopeful.above(floor, scale), Goal(self.allowed, shortfall, self._mistake_size)
        plan = cheapest_plan(outlook, goal, chosen_cost)
        return (long_shot(outlook, goal) if bets and plan.cut == len(outlook.rows) else None) or plan
