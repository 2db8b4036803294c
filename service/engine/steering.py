"""Sets the scorer's policy from the rule, the answers and the budget."""

from dataclasses import dataclass, field

import numpy as np

from service.control.audits import Audit, Ledger
from service.control.error_control import ASK_ALL, Control
from service.engine.budget import Budget
from service.engine.cases import Case, Doubt, Purpose, Question
from service.engine.counts import Counts
from service.engine.learner import Learner
from service.engine.scorer import Policy, Score, Scorer
from service.models.guard import explore_probability
from service.paper.threshold import mellowness_for, threshold
from service.task.learner import DEFAULT_AUDIT_RATE
from service.task.schema import Task

_CONFIDENT = 0.9
_MIN_ANSWERS_PER_FIT, _MAX_ANSWERS_PER_FIT = 10, 50
_MAX_NOISE = 0.3
_MAX_MELLOWNESS = 1000.0


@dataclass(slots=True)
class Evidence:
    ledger: Ledger
    control: Control = field(default_factory=Control)
    thresholds: list[float] | None = None
    """What error control last asked for, by guessed label."""
    unfitted_answers: int = 0
    calm_at: int = 0
    """The serial number at which nothing was last suspected: a drift is taken to begin there."""


class Steering:
    def __init__(
        self, task: Task, evidence: Evidence, counts: Counts, scorer: Scorer, learner: Learner, budget: Budget
    ):
        self.evidence = evidence
        self._task = task
        self._rule = task.learner.rule
        self._counts = counts
        self._scorer = scorer
        self._learner = learner
        self._budget = budget
        self._auditor = task.auditor

    def mellowness(self, shelved: int) -> float:
        if self._rule.target is None:
            return self._rule.mellowness
        wanted = min(self._scorer.policy.thresholds)
        loss, abstentions = self._learner.training.loss, self._abstentions(shelved)
        return min(_MAX_MELLOWNESS, mellowness_for(wanted, loss, abstentions, self._counts.events))

    def delta(self, shelved: int) -> float:
        loss, events = self._learner.training.loss, max(1, self._counts.events)
        return threshold(self.mellowness(shelved), loss, self._abstentions(shelved), events) / events

    def count_imputed(self) -> None:
        tally = self._scorer.tally
        if any(tally.imputed):
            self.evidence.ledger.add_imputed(tally.imputed, self._scorer.policy.audit_probability)
            tally.imputed = [0] * len(tally.imputed)

    def pass_events(self, count: int) -> None:
        self.count_imputed()
        self._take_scores()
        self.evidence.ledger.pass_events(count, self._task.limits.window_events)

    def steer(self, shelved: int, backlog: int, *, refit: bool = False) -> None:
        self.count_imputed()
        rule, evidence, labels = self._rule, self.evidence, len(self._task.labels)
        policy = Policy([ASK_ALL] * labels, explore_probability=explore_probability(shelved))
        audit_rate = rule.audit_rate
        if rule.target is not None:
            if refit or evidence.unfitted_answers >= min(
                _MAX_ANSWERS_PER_FIT, max(_MIN_ANSWERS_PER_FIT, evidence.control.answers_since_alarm // 100)
            ):
                self._fit(rule.target, backlog)
            audit_rate = evidence.control.audit_probability(audit_rate)
        if not (rule.passive or self._learner.warming_up):
            if rule.target is not None:
                policy.thresholds = evidence.thresholds or policy.thresholds
            else:
                loss, abstentions = self._learner.training.loss, self._abstentions(shelved)
                wanted = threshold(rule.mellowness, loss, abstentions, 1)
                policy.thresholds = [max(wanted, self._learner.least_threshold)] * labels
                policy.log_coefficient = 4 * rule.mellowness
            if self._learner.unseen_labels:  # nothing else could find a label that the model does not know
                audit_rate = max(audit_rate, DEFAULT_AUDIT_RATE)
        policy.audit_probability = min(audit_rate, self._budget.most_audit_probability(backlog))
        self._scorer.policy = policy

    def open_audit(self, score: Score) -> Audit:
        self._counts.audits += 1
        strength = self.evidence.control.strength(score.reverting_weight)
        return self.evidence.ledger.open_audit(self._scorer.policy.audit_probability, score.label, strength)

    def weigh_answer(self, case: Case, question: Question, label: str, score: Score) -> Doubt | None:
        """Take a first answer before it is learned. Return a doubt if it is worth asking for again."""
        control, audit = self.evidence.control, case.audit if question.purpose is Purpose.AUDIT else None
        if audit is None and self._rule.target is None:
            return None
        guess = self._task.labels[audit.guess if audit else score.label]
        strength = audit.strength if audit else control.strength(score.reverting_weight)
        wrong, trusted = label != guess, self._auditor in (None, question.oracle)
        checkable = trusted and (audit is not None or score.confidence >= _CONFIDENT)
        if checkable:
            control.noise.add_answer(wrong)
            mistake = wrong * (1 - control.noise.slip_share)
        else:
            noise = min(
                _MAX_NOISE, control.noise.estimate if trusted else self._disagreement(question.oracle)
            )
            mistake = (wrong - noise) / (1 - 2 * noise)
        control.add_answer(strength, wrong)
        self.evidence.unfitted_answers += 1
        is_check = audit is not None or control.tests_suspicion(strength)
        self._count_mistake(strength, mistake, label if wrong else None, audits=1 if is_check else None)
        return Doubt(guess, strength, mistake) if checkable and wrong else None

    def resolve_doubt(self, case: Case, doubt: Doubt, first: str, second: str) -> None:
        slipped = second == doubt.guess
        self.evidence.control.noise.add_repeat(slipped)
        correction = (not slipped) - doubt.counted
        self._count_mistake(doubt.strength, correction, first, audits=0 if case.audit else None)

    def _count_mistake(self, strength: float, amount: float, truth: str | None, audits: int | None) -> None:
        evidence, target = self.evidence, self._rule.target
        evidence.control.add_mistake(strength, amount, truth if truth in self._rule.min_recall else None)
        if target is None or audits is None:
            return
        if evidence.control.suspicion.level == 0:
            evidence.calm_at = self._counts.serial
        if evidence.control.weigh_audits(audits, amount, target):
            evidence.thresholds = None
            self._learner.adapt_to_drift(evidence.calm_at)

    def _fit(self, target: float, backlog: int) -> None:
        self._take_scores()
        control = self.evidence.control
        behind = self._budget.falls_behind(backlog)
        overall = control.threshold(target, behind=behind)
        for_recall = control.recall_thresholds(self._allowed_misses(), behind=behind)
        self.evidence.unfitted_answers = 0
        self.evidence.thresholds = [
            max([overall, *(needed for label, needed in for_recall.items() if label != guess)])
            for guess in self._task.labels
        ]

    def _allowed_misses(self) -> dict[str, float]:
        """For each label with a `min_recall`, as a share of all events."""
        if not self._rule.min_recall:
            return {}
        recent = self.evidence.ledger.recent
        shares = (recent.found + 1) / (recent.found.sum() + 2)
        return {
            label: min(0.4, float(shares[self._learner.numbers[label]]) * (1 - recall) / recall)
            for label, recall in self._rule.min_recall.items()
        }

    def _take_scores(self) -> None:
        tally = self._scorer.tally
        if tally.sensitivities and self._rule.target is not None:
            self.evidence.control.add_events(np.array(tally.reverting_weights), np.array(tally.sensitivities))
        tally.reverting_weights, tally.sensitivities = [], []

    def _abstentions(self, shelved: int) -> int:
        """The paper counts every abstention for ever. Otherwise an epiphany takes them off."""
        return self._counts.abstentions if self._task.learner.preset else shelved

    def _disagreement(self, oracle: str) -> float:
        counts = self._counts.oracles[oracle]
        return (counts.comparisons - counts.agreements) / (counts.comparisons + 10)
