"""From the survey and the curve of errors to a plan for the rest of a pool."""

from collections.abc import Sized
from math import exp, log

import numpy as np

from service.arrays import Floats, Indices
from service.control.curve import BINS, bins_of, expected_errors
from service.control.plan import Outlook, Plan, cheapest_plan
from service.control.proof import Bets, risk_of
from service.control.recall import rare_audit_rate
from service.control.target import Target
from service.engine.controller import Controller
from service.engine.pool.survey import UNSCORED, Doubt, Place, Survey
from service.parameters import POOL


class Planner:
    """For one moment. Bin 0 holds the frozen labels about which the model has changed its mind."""

    def __init__(
        self, survey: Survey, controller: Controller, target: Target, answered: Floats, proof: Sized | None
    ):
        """`answered` are the rows that the reference has labelled, by label. With a `proof`, labels are frozen."""
        control, self._target, frozen = controller.evidence.control, target, proof is not None
        optimism = 1 - POOL.hindsight * exp(-len(proof or ()) / POOL.hindsight_answers)
        is_left_out = survey.is_held if frozen else survey.doubts == Doubt.UNDECIDED
        unsettled = (survey.places != Place.ASKED) & ~is_left_out
        self.rest: Indices = np.flatnonzero(unsettled & (survey.scored_at != UNSCORED))
        self.size = float(survey.copies[unsettled].sum())
        copies, labels = survey.copies[self.rest], survey.labels[self.rest]
        self.bins = 1 + bins_of(survey.reverting_weights[self.rest] * np.float64(control.typical_sensitivity))
        if frozen:
            self.bins[labels != survey.frozen_labels[self.rest]] = 0
        # Rows that have not been scored yet are taken to be like those that have.
        self._scale = self.size / max(1, int(copies.sum()))
        self.outlook = Outlook(
            np.asarray(self._scale * np.bincount(self.bins, minlength=BINS + 1), np.float64),
            np.asarray(self._scale * np.bincount(self.bins, copies, BINS + 1), np.float64),
            np.append(POOL.changed_chance, optimism * expected_errors(control.answers, control.mistakes)),
        )
        self._labels = self.size + float(answered.sum())
        found = answered + self._scale * np.bincount(labels, copies, len(answered))
        protected = controller.protect(found, target.share(self.size / max(1.0, self._labels)))
        self.min_draws = self.size * rare_audit_rate(protected, max(1, int(self._labels)))
        self._first_cut = max(
            (
                self._cut(control.expected_misses(label, each), each.allowed_misses)
                for label, each in protected.items()
            ),
            default=0,
        )

    @property
    def expected_error(self) -> float:
        return float(self.outlook.rows @ self.outlook.chances) / max(1.0, self.size) + 1e-9

    @property
    def chosen_for_recall(self) -> float:
        return float(self.outlook.questions[: self._first_cut].sum())

    def allowed(self, rows: Floats | float) -> Floats:
        return self._target.allowed(rows, self._labels)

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

        def shortfall(wrong: Floats) -> Floats:
            return -log(risk_of(attempt)) - (bets.log_wealth(wrong) if bets else np.zeros(len(wrong)))

        outlook = self.outlook._replace(chances=floor + (1 - floor) * scale * self.outlook.chances)
        return cheapest_plan(outlook, self.allowed, shortfall, self._first_cut, chosen_cost)

    def plan_without_proof(self) -> Plan:
        """Ask until the model's own mistakes are expected to be within the target. Any draws are even."""
        questions, rows, chances = self.outlook
        left, wrong = rows[::-1].cumsum()[::-1], (rows * chances)[::-1].cumsum()[::-1]
        is_within = np.append(wrong <= POOL.unproven_aim * self.allowed(left), True)
        cut = max(self._first_cut, int(is_within.argmax()))
        return Plan(cut, float(questions[:cut].sum()), 0.0)

    def _cut(self, chances: Floats, allowed_share: float) -> int:
        """The first from which the expected misses are few enough."""
        misses = (self.outlook.rows[1:] * chances)[::-1].cumsum()[::-1]
        excessive = int(np.count_nonzero(misses > POOL.recall_aim * allowed_share * self._labels))
        return excessive + 1 if excessive else 0
