"""Sets the scorer's policy from the rule, the reference oracle's answers and the budget."""

from collections.abc import Sized
from dataclasses import dataclass, field

import numpy as np

from service.control.audits import Accounts, Audit
from service.control.error_control import ASK_ALL, ErrorControl
from service.engine.answers.learner import Learner
from service.engine.budget import Budget
from service.engine.counts import Counts
from service.engine.scorer import Policy, Score, Scoring
from service.models.guard import explore_probability
from service.paper.threshold import mellowness_for, threshold
from service.parameters import AUDITS, CONTROL, NOISE
from service.task.learner import DEFAULT_AUDIT_RATE, MAX_MELLOWNESS
from service.task.schema import Task


@dataclass(slots=True)
class Evidence:
    imputed: Accounts
    delegated: Accounts
    """Of the labels that oracles other than the reference gave."""
    control: ErrorControl = field(default_factory=ErrorControl)
    thresholds: list[float] | None = None
    """What error control last asked for, by guessed label."""
    new_answers: int = 0
    calm_serial: int = 0
    """When nothing was last suspected. A drift is taken to begin there."""
    uncovered: int = 0
    """Labels from before the reference oracle or the set of labels last changed. No audit speaks of them."""


@dataclass(slots=True)
class Prediction:
    """What the model said of an event before it had learned any answer about it."""

    label: int
    strength: float
    confident: bool
    is_check: bool
    """The test for drift hears of it."""
    weighed: bool = False
    answer: int | None = None
    mistake: float = 0.0
    """How much of a mistake error control has counted, given that answer."""


class Controller:
    def __init__(
        self,
        task: Task,
        evidence: Evidence,
        counts: Counts,
        scoring: Scoring,
        learner: Learner,
        budget: Budget,
        shelf: Sized,
    ):
        self.evidence = evidence
        self._task, self._rule = task, task.learner.rule
        self._counts, self._scoring, self._learner = counts, scoring, learner
        self._budget, self._shelf = budget, shelf

    @property
    def mellowness(self) -> float:
        if self._rule.target is None:
            return self._rule.mellowness
        wanted, loss = min(self._scoring.policy.thresholds), self._learner.trainer.loss
        return min(MAX_MELLOWNESS, mellowness_for(wanted, loss, self._abstentions, self._counts.events))

    @property
    def delta(self) -> float:
        events = max(1, self._counts.events)
        return threshold(self.mellowness, self._learner.trainer.loss, self._abstentions, events) / events

    def update(self, *, afresh: bool = False) -> None:
        """Set the policy. Error control is consulted after enough new answers, or if `afresh`."""
        self.count_imputed()
        rule, evidence, learner, labels = self._rule, self.evidence, self._learner, len(self._task.labels)
        policy = Policy([ASK_ALL] * labels, explore_probability=explore_probability(len(self._shelf)))
        audit_rate = rule.audit_rate
        if rule.target is not None:
            enough = max(CONTROL.min_answers_per_update, evidence.control.answers_since_alarm // 100)
            if afresh or evidence.new_answers >= min(CONTROL.max_answers_per_update, enough):
                self._find_thresholds(rule.target)
            audit_rate = evidence.control.audit_probability(audit_rate)
        if not (rule.passive or learner.warming_up):
            if rule.target is not None:
                policy.thresholds = evidence.thresholds or policy.thresholds
            else:
                wanted = threshold(rule.mellowness, learner.trainer.loss, self._abstentions, 1)
                policy.thresholds = [max(wanted, learner.min_threshold)] * labels
                policy.log_coefficient = 4 * rule.mellowness
            if learner.unseen_labels:  # nothing else could find a label that the model does not know
                audit_rate = max(audit_rate, DEFAULT_AUDIT_RATE)
        policy.audit_probability = min(audit_rate, self._budget.max_audit_probability)
        self._scoring.policy = policy

    def count_imputed(self) -> None:
        tally = self._scoring.tally
        if any(tally.imputed):
            self.evidence.imputed.add_unaudited(tally.imputed, self._scoring.policy.audit_probability)
            tally.imputed = [0] * len(tally.imputed)

    def pass_events(self, count: int) -> None:
        self.count_imputed()
        self._take_scores()
        self.evidence.imputed.pass_events(count, self._task.limits.window_events)
        if self.evidence.delegated.lifetime.unaudited.any():
            self.evidence.delegated.pass_events(count, self._task.limits.window_events)

    def predict(self, score: Score, *, audited: bool = False) -> Prediction:
        strength = self.evidence.control.strength(score.reverting_weight)
        return Prediction(score.label, strength, audited or score.confidence >= NOISE.confident, audited)

    def audit_imputed(self, score: Score, probability: float) -> Audit:
        self._counts.audits += 1
        return self.evidence.imputed.open_audit(probability, score.label, imputed=True)

    def audit_delegated(self, label: int, draws: list[float]) -> list[Audit]:
        """Count labels that another oracle than the reference gave, and return those drawn for audit."""
        control, accounts = self.evidence.control, self.evidence.delegated
        usual = AUDITS.oracle_rate if self._rule.target is None else AUDITS.oracle_rate_with_target
        probability = control.oracle_audit_probability(usual) if self._budget.room(reserved=True) else 0.0
        drawn = sum(draw < probability for draw in draws)
        control.oracle_audits_since_alarm += drawn > 0
        unaudited = [(len(draws) - drawn) * (each == label) for each in range(len(self._task.labels))]
        accounts.add_unaudited(unaudited, probability)
        return [accounts.open_audit(probability, label, imputed=False) for _ in range(drawn)]

    def settle(self, audits: list[Audit], label: int | None) -> None:
        for audit in audits:
            (self.evidence.imputed if audit.imputed else self.evidence.delegated).settle(audit, label)

    def weigh(self, prediction: Prediction, label: int) -> bool:
        """Take the reference oracle's first answer. Return whether it contradicts a confident model."""
        control, wrong = self.evidence.control, label != prediction.label
        if prediction.confident:
            control.noise.add_answer(wrong)
            mistake = wrong * (1 - control.noise.slip_share)
        else:
            noise = min(NOISE.max_noise, control.noise.estimate)
            mistake = (wrong - noise) / (1 - 2 * noise)
        control.add_answer(prediction.strength, wrong)
        self.evidence.new_answers += 1
        prediction.weighed = True
        prediction.is_check |= control.tests_for_drift(prediction.strength)
        self._count_mistake(prediction, label, mistake, new_checks=1)
        return prediction.confident and wrong

    def revise(self, prediction: Prediction | None, label: int | None) -> None:
        """The answer that was weighed has been confirmed, changed, or with None taken back."""
        if prediction and prediction.weighed:
            self._count_mistake(prediction, label, label not in (None, prediction.label), new_checks=0)

    def _count_mistake(
        self, prediction: Prediction, label: int | None, amount: float, new_checks: int
    ) -> None:
        evidence, target = self.evidence, self._rule.target
        for answer, counted in ((prediction.answer, -prediction.mistake), (label, amount)):
            missed = None if answer is None or answer == prediction.label else self._task.labels[answer]
            protected = missed if missed in self._rule.min_recall else None
            evidence.control.add_mistake(prediction.strength, counted, protected)
        change, prediction.answer, prediction.mistake = amount - prediction.mistake, label, float(amount)
        if target is None or not prediction.is_check:
            return
        if evidence.control.cusum.level == 0:
            evidence.calm_serial = self._counts.serial
        if evidence.control.weigh_audits(new_checks, change, target):
            evidence.thresholds = None
            self._learner.adapt_to_drift(evidence.calm_serial)

    def _find_thresholds(self, target: float) -> None:
        self._take_scores()
        control, lagging = self.evidence.control, self._budget.answers_lag
        overall = control.threshold(target, lagging=lagging, calibrated=self._learner.trainer.is_calibrated)
        for_recall = control.recall_thresholds(self._allowed_misses(), lagging=lagging)
        self.evidence.new_answers = 0
        self.evidence.thresholds = [
            max([overall, *(needed for label, needed in for_recall.items() if label != guess)])
            for guess in self._task.labels
        ]

    def _allowed_misses(self) -> dict[str, float]:
        """For each label with a `min_recall`, as a share of all events."""
        if not self._rule.min_recall:
            return {}
        found = self.evidence.imputed.recent.found + self.evidence.delegated.recent.found
        shares = dict(zip(self._task.labels, ((found + 1) / (found.sum() + 2)).tolist(), strict=True))
        wanted = self._rule.min_recall.items()
        return {label: min(0.4, shares[label] * (1 - recall) / recall) for label, recall in wanted}

    def _take_scores(self) -> None:
        tally = self._scoring.tally
        if tally.sensitivities and self._rule.target is not None:
            self.evidence.control.add_events(np.array(tally.reverting_weights), np.array(tally.sensitivities))
        tally.reverting_weights, tally.sensitivities = [], []

    @property
    def _abstentions(self) -> int:
        """The paper counts every abstention for ever. Otherwise an epiphany takes them off."""
        return self._counts.abstentions if self._task.learner.preset else len(self._shelf)
