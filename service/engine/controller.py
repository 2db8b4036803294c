"""Sets the scorer's policy from the rule, the reference oracle's answers and the budget."""

from collections.abc import Sized
from dataclasses import dataclass, field

import numpy as np

from service.arrays import Floats
from service.control.audits import Account, Accounts, Audit
from service.control.curve import expected_errors
from service.control.error_control import ASK_ALL, ErrorControl
from service.control.forecast import MOST, halving_target
from service.control.novelty import NoveltyControl
from service.control.recall import Protection, protections, rare_audit_rate
from service.control.target import Target
from service.engine.answers.learner import Learner
from service.engine.budget import Budget
from service.engine.counts import Counts
from service.engine.scorer import Policy, Score, Scoring
from service.models.guard import explore_probability
from service.paper.threshold import mellowness_for, threshold
from service.parameters import AUDITS, CONTROL, LEARNING, NOISE
from service.task.learner import DEFAULT_AUDIT_RATE, MAX_MELLOWNESS
from service.task.schema import Task


@dataclass(slots=True)
class Evidence:
    imputed: Accounts
    delegated: Accounts
    """Of the labels that oracles other than the reference gave."""
    pooled: Account
    """Of the labels that pools have left unchecked,"""
    pooled_believed: int = 0
    """among which so many are such oracles'."""
    control: ErrorControl = field(default_factory=ErrorControl)
    novelty: NoveltyControl = field(default_factory=NoveltyControl)
    protected: dict[str, Protection] = field(default_factory=dict)
    thresholds: list[float] | None = None
    """What error control last asked for, by guessed label."""
    halving_target: float | None = None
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
    is_novel: bool = False
    """Only its novelty kept it from being imputed."""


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
        *,
        is_pool: bool,
    ):
        """In a pool nothing is imputed by a threshold, and the proof takes the place of the audits."""
        self.evidence, self.is_pool = evidence, is_pool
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
        policy.rare_labels = [
            learner.log.label_numbers[name] for name, each in evidence.protected.items() if each.is_rare
        ]
        if self.is_pool:
            self._scoring.policy = policy
            return
        audit_rate = rule.audit_rate
        if rule.target is not None:
            enough = max(CONTROL.min_answers_per_update, evidence.control.answers_since_alarm // 100)
            if afresh or evidence.new_answers >= min(CONTROL.max_answers_per_update, enough):
                self._find_thresholds(rule.target)
            for_recall = rare_audit_rate(evidence.protected, max(1, self._counts.events))
            audit_rate = max(for_recall, evidence.control.audit_probability(audit_rate))
            policy.novel_distance, policy.asks_in_surge = (
                evidence.novelty.distance,
                evidence.novelty.allowance > 0,
            )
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
        novelties, self._scoring.tally.novelties = self._scoring.tally.novelties, []
        if novelties:
            self.evidence.novelty.add_events(np.array(novelties))
        self.evidence.imputed.pass_events(count, self._task.limits.window_events)
        if self.evidence.delegated.lifetime.unaudited.any():
            self.evidence.delegated.pass_events(count, self._task.limits.window_events)

    def predict(self, score: Score, *, audited: bool = False) -> Prediction:
        strength, policy = self.evidence.control.strength(score.reverting_weight), self._scoring.policy
        is_sure = score.reverting_weight > policy.thresholds[score.label]
        is_novel = is_sure and not audited and score.novelty > policy.novel_distance
        confident = audited or score.confidence >= NOISE.confident
        return Prediction(score.label, strength, confident, audited or is_novel, is_novel=is_novel)

    def protect(self, found: Floats, target: float) -> dict[str, Protection]:
        """Choose the labels whose recall needs care. `found` are the events that have each label."""
        rule, labels, answers = self._rule, self._task.labels, self._learner.log.trusted_counts
        shares = dict(zip(labels, ((found + 1) / (found.sum() + 2)).tolist(), strict=True))
        likely = {
            label: target * share for label, share in self.evidence.control.shares_of_mistakes(labels).items()
        }
        # One slip of the oracle must not make the service hunt for a label that never occurs.
        known = [
            label for label in labels if rule.default_recall and answers[label] >= LEARNING.warm_up_answers
        ]
        wanted = dict.fromkeys(known, rule.default_recall) | rule.min_recall
        self.evidence.protected = protections(wanted, shares, likely | dict.fromkeys(rule.min_recall, 1.0))
        return self.evidence.protected

    def audit_imputed(self, score: Score, probability: float) -> Audit:
        self._counts.audits += 1
        return self.evidence.imputed.open_audit(probability, score.label, imputed=True)

    def audit_delegated(self, label: int, draws: list[float], *, is_weighed: bool) -> list[Audit]:
        """Count labels that another oracle than the reference gave, and return those drawn for audit."""
        control, accounts = self.evidence.control, self.evidence.delegated
        probability = self._scoring.policy.audit_probability
        if not is_weighed:
            probability = control.oracle_audit_probability(AUDITS.oracle_rate)
        probability *= self._budget.room(reserved=True) > 0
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
        if prediction.is_novel:
            self.evidence.novelty.add_answer(wrong)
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
            evidence.control.add_mistake(prediction.strength, counted, missed)
        change, prediction.answer, prediction.mistake = amount - prediction.mistake, label, float(amount)
        if target is None or self.is_pool or not prediction.is_check:
            return
        if evidence.control.cusum.level == 0:
            evidence.calm_serial = self._counts.serial
        if evidence.control.weigh_audits(new_checks, change, target.share(1 - evidence.control.asked_share)):
            evidence.thresholds = None
            self._learner.adapt_to_drift(evidence.calm_serial)

    def _find_thresholds(self, target: Target) -> None:
        self._take_scores()
        control, lagging = self.evidence.control, self._budget.answers_lag
        overall = control.threshold(target, lagging=lagging, calibrated=self._learner.trainer.is_calibrated)
        recent = Account.total([self.evidence.imputed.recent, self.evidence.delegated.recent])
        protected = self.protect(recent.found + recent.missed, target.share(1 - control.asked_share))
        for_recall = {
            name: control.recall_threshold(name, each, lagging=lagging) for name, each in protected.items()
        }
        self.evidence.new_answers, self.evidence.halving_target = 0, None
        if control.asked_share > MOST and control.answers_since_alarm >= CONTROL.min_answers_to_foresee:
            chances = expected_errors(control.answers, control.mistakes)
            self.evidence.halving_target = halving_target(
                control.events, chances, control.asked_share, target
            )
        self.evidence.thresholds = [
            max([overall, *(needed for label, needed in for_recall.items() if label != guess)])
            for guess in self._task.labels
        ]

    def _take_scores(self) -> None:
        tally = self._scoring.tally
        if tally.sensitivities and self._rule.target is not None:
            weights, sensitivities = np.array(tally.reverting_weights), np.array(tally.sensitivities)
            self.evidence.control.add_events(weights, sensitivities, tally.replaced)
        tally.reverting_weights, tally.sensitivities, tally.replaced = [], [], []

    @property
    def _abstentions(self) -> int:
        """The paper counts every abstention for ever. Otherwise an epiphany takes them off."""
        return self._counts.abstentions if self._task.learner.preset else len(self._shelf)
