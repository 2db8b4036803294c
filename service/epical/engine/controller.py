"""Sets the scorer's policy from the rule, the reference oracle's answers and the budget."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from epical.arrays import Floats
from epical.control.audits import Account, Accounts, Audit
from epical.control.bound import slip_loss
from epical.control.error_control import ErrorControl
from epical.control.novelty import NoveltyControl
from epical.control.policy import ASK_ALL, Policy
from epical.control.recall import Search
from epical.control.target import Target
from epical.engine.answers.learner import Learner
from epical.engine.budget import Budget
from epical.engine.counts import Counts
from epical.engine.period_progress import Periods
from epical.engine.scorer import Score, Scoring
from epical.engine.store import Store
from epical.models.guard import explore_probability
from epical.paper.threshold import mellowness_for, threshold
from epical.parameters import CONTROL, DRIFT, NOISE, PERIOD, RECALL, RISK
from epical.task.learner import MAX_MELLOWNESS
from epical.task.schema import Task


@dataclass(slots=True)
class Evidence:
    imputed: Accounts
    delegated: Accounts
    """Of the labels that oracles other than the reference gave."""
    pooled: Account
    """Of the labels that pools have left unchecked."""
    revised: Account
    """Of the differences that second passes have made to those three."""
    overturned: int = 0
    """The labels of those accounts that people have found wrong, and corrected."""
    has_unprovable: bool = False
    """A pool has published its labels although disagreement or abstentions allowed no proof."""
    control: ErrorControl = field(default_factory=ErrorControl)
    novelty: NoveltyControl = field(default_factory=NoveltyControl)
    search: Search = field(default_factory=Search)
    new_answers: int = 0
    calm_serial: int = 0
    """When nothing was last suspected. A drift is taken to begin there."""

    @property
    def lifetimes(self) -> tuple[Account, ...]:
        return self.imputed.lifetime, self.delegated.lifetime, self.pooled, self.revised

    def void_audits(self, width: int) -> None:
        """What counts as wrong has changed. The caller drops the audits that cases hold."""
        self.imputed, self.delegated = Accounts.empty(width), Accounts.empty(width)
        self.pooled, self.revised = Account.empty(width), Account.empty(width)
        self.overturned, self.has_unprovable = 0, False


@dataclass(slots=True)
class Prediction:
    """What the model said of an event before it had learned any answer about it."""

    label: int
    strength: float
    confident: bool
    """An answer that contradicts it is always asked for again."""
    is_check: bool
    """The test for drift hears of it."""
    weighed: bool = False
    answer: int | None = None
    mistake: float = 0.0
    """How much of a mistake error control has counted, given that answer."""
    is_novel: bool = False
    """The model was sure of it, but it came in a surge of novel events, or lay far beyond them."""
    is_past: bool = False
    """A second pass picked its event out, so it says nothing of drift."""
    is_typical: bool = True
    """Of rows with its strength. One about which the model has changed its mind is wrong far more often."""


class Controller:
    def __init__(
        self,
        task: Task,
        evidence: Evidence,
        counts: Counts,
        scoring: Scoring,
        learner: Learner,
        budget: Budget,
        shelf: Store[Any],
        periods: Periods,
        *,
        is_pool: bool,
    ):
        """In a pool nothing is imputed by a threshold, and the proof takes the place of the audits."""
        self.evidence, self.is_pool = evidence, is_pool
        self._task, self._rule, self._labels = task, task.learner.rule, learner.log.labels
        self._coding = self._labels.coding
        self._counts, self._scoring, self._learner = counts, scoring, learner
        self._budget, self._shelf, self._periods = budget, shelf, periods

    @property
    def mellowness(self) -> float:
        if self._rule.target is None:
            return self._rule.mellowness
        wanted, loss = self._scoring.policy.threshold, self._learner.trainer.loss
        return min(MAX_MELLOWNESS, mellowness_for(wanted, loss, self._abstentions, self._counts.events))

    @property
    def delta(self) -> float:
        events = max(1, self._counts.events)
        return threshold(self.mellowness, self._learner.trainer.loss, self._abstentions, events) / events

    @property
    def explore_probability(self) -> float:
        """A shelf of large events is soon full, so those that it has lost to their size count too."""
        shelf = self._shelf
        if_small = len(shelf) * shelf.max_count // shelf.capacity
        return explore_probability(min(if_small, len(shelf) + self._counts.evictions["shelf"]))

    def update(self, *, afresh: bool = False) -> None:
        """Set the policy. Error control is consulted after enough new answers, or if `afresh`."""
        self.count_imputed()
        policy = Policy(ASK_ALL, explore_probability=self.explore_probability)
        if not self.is_pool:
            if (target := self._rule.target) is None:
                self._follow_mellowness(policy)
            else:
                if afresh or self.evidence.new_answers >= CONTROL.answers_per_plan:
                    self._plan(target)
                self._follow_plan(policy)
            policy.audit_probability = min(policy.audit_probability, self._budget.max_audit_probability)
        sought = [*self.evidence.search.labels, *(self._learner.missing_labels if self.is_pool else ())]
        policy.sought_labels = list(map(self._labels.columns.__getitem__, sought))
        self._scoring.policy = policy

    def count_imputed(self) -> None:
        tally = self._scoring.tally
        if tally.imputed.any():
            self.evidence.imputed.add_unaudited(tally.imputed, self._scoring.policy.audit_probability)
            tally.imputed = np.zeros_like(tally.imputed)

    def take_scores(self) -> None:
        tally = self._scoring.tally
        if tally.sensitivities and self._rule.target is not None:
            weights, sensitivities = np.array(tally.reverting_weights), np.array(tally.sensitivities)
            control = self.evidence.control
            control.risk.add_events(weights, sensitivities, tally.replaced)
            unsure = int((weights * control.risk.typical_sensitivity < CONTROL.first_strength).sum())
            if control.close_calls.add(len(weights), unsure) or self._scoring.surge.is_alarming:
                self._suspect_drift()
        tally.reverting_weights, tally.sensitivities, tally.replaced = [], [], []

    def pass_events(self, count: int) -> None:
        self.count_imputed()
        self.take_scores()
        novelties, self._scoring.tally.novelties = self._scoring.tally.novelties, []
        if novelties:
            self.evidence.novelty.add_events(np.array(novelties))
        window = self._task.limits.window_events
        if self._rule.target and not self._rule.audit_rate:  # a shorter one would have next to no audits
            window = max(window, self.watched_events)
        self.evidence.imputed.pass_events(count, window)
        if self.evidence.delegated.lifetime.unaudited.any():
            self.evidence.delegated.pass_events(count, window)
        if self._rule.target and self._counts.events % RISK.memory_events < count:
            self._plan(self._rule.target)

    def predict(self, score: Score, *, audited: bool = False) -> Prediction:
        strength, policy = self.evidence.control.risk.strength(score.reverting_weight), self._scoring.policy
        is_sure = score.reverting_weight > policy.threshold
        is_novel = is_sure and score.novelty > policy.novel_distance
        is_novel &= not audited or self._scoring.surge.is_alarming
        control = self.evidence.control
        # Many slips make a model unsure of everything, so they would hide themselves.
        has_learned = self._learner.version > 0  # Quick answers outrun the first fit.
        may_slip = control.noise.may_slip and has_learned and not self._learner.warming_up
        confident = audited or 1 - score.confidence < max(NOISE.sure_doubt, control.noise.doubted_chance)
        confident |= may_slip and strength > 0 and control.risk.is_in_surer_half(strength)
        is_check = audited or (is_novel and self._scoring.surge.is_alarming)
        return Prediction(score.label, strength, confident, is_check, is_novel=is_novel)

    def choose_sought(self, found: Floats, events: float, target: Target, unchecked: float) -> None:
        """Of the `events`, so many were `found` to have each label. One with no answer is not sought."""
        rule, labels, answers = self._rule, self._labels.names, self._learner.log.trusted_counts
        shares = dict(zip(labels, ((found + 1) / (events + 2)).tolist(), strict=False))
        recalls = dict.fromkeys(labels, rule.default_recall) | rule.min_recall
        self.evidence.search.choose(
            {name: each for name, each in recalls.items() if each and answers[name]},
            shares,
            target,
            unchecked,
        )

    def audit_imputed(self, score: Score, probability: float) -> Audit:
        self._counts.audits += 1
        return self.evidence.imputed.open_audit(probability, score.label, imputed=True)

    def audit_delegated(self, label: int, draws: list[float], *, is_weighed: bool) -> list[Audit]:
        """Count labels that another oracle than the reference gave, and return those drawn for audit."""
        control, accounts = self.evidence.control, self.evidence.delegated
        probability = self._scoring.policy.audit_probability
        if not is_weighed:
            probability = control.oracle_audit_probability()
        probability *= self._budget.room(reserved=True) > 0
        drawn = sum(draw < probability for draw in draws)
        control.oracle_audits += drawn > 0
        accounts.add_unaudited((len(draws) - drawn) * self._coding.counts([label]), probability)
        return [accounts.open_audit(probability, label, imputed=False) for _ in range(drawn)]

    def settle(self, audits: list[Audit], label: int | None) -> None:
        for audit in audits:
            accounts = self.evidence.imputed if audit.imputed else self.evidence.delegated
            own = self.evidence.revised if audit.is_revision else accounts
            if label == audit.label and audit.outcome not in (None, label):
                own.add_slip(audit, slip_loss(self._allowed_error))
            own.settle(audit, label, self._coding)

    def cancel_open(self, audits: list[Audit]) -> None:
        """A revision's audit stays, as it also speaks of the label that was taken off."""
        for audit in audits:
            if audit.outcome is None and not audit.is_revision:
                (self.evidence.imputed if audit.imputed else self.evidence.delegated).cancel(audit)

    def weigh(self, prediction: Prediction, label: int, *, is_doubted: bool) -> None:
        """Take the reference oracle's first answer. One that is doubted may yet turn out to be a slip."""
        control, wrong = self.evidence.control, self._coding.error(prediction.label, label)
        control.noise.add_answer(is_watched=prediction.confident)
        mistake = wrong * (1 - is_doubted * control.noise.slip_share)
        if not (prediction.confident or is_doubted):  # a slip onto the rival label goes unnoticed
            mistake -= control.noise.slip_rate / (len(self._labels.names) - 1)
        if prediction.is_typical:
            control.risk.add_answer(prediction.strength, is_novel=prediction.is_novel)
        control.risk.note_size(wrong)
        if not prediction.is_past:
            control.runs.add(wrong > 0)
        self.evidence.new_answers += 1
        if prediction.is_check and not prediction.is_novel:
            self.evidence.search.add_audit(self._missed(prediction, label), mistake / (wrong or 1))
        prediction.weighed = True
        prediction.is_check |= control.tests_for_drift(prediction.strength) and not prediction.is_past
        self._count_mistake(prediction, label, mistake, new_checks=1)

    def revise(self, prediction: Prediction | None, label: int | None) -> None:
        """The answer that was weighed has been confirmed, changed, or with None taken back."""
        if prediction and prediction.weighed:
            error = 0.0 if label is None else self._coding.error(prediction.label, label)
            self._count_mistake(prediction, label, error, new_checks=0)

    def raise_alarm(self, serial: int) -> None:
        """The answers from before that serial may be outdated."""
        self.evidence.control.raise_alarm()
        self._learner.adapt_to_drift(serial)

    def _suspect_drift(self) -> None:
        """A young stream has audits enough, and a model that changes all the time."""
        evidence = self.evidence
        events = self._counts.events
        if (
            PERIOD.min_watched_events < events != self._periods.ended_at_event
            and not evidence.control.cusum.level
        ):
            evidence.calm_serial = self._counts.serial
            evidence.control.cusum.suspect()

    def _count_mistake(
        self, prediction: Prediction, label: int | None, amount: float, new_checks: int
    ) -> None:
        evidence, target = self.evidence, self._rule.target
        for answer, counted in ((prediction.answer, -prediction.mistake), (label, amount)):
            if prediction.is_typical:
                evidence.control.risk.add_mistake(prediction.strength, counted, is_novel=prediction.is_novel)
            if answer is not None and (error := self._coding.error(prediction.label, answer)):
                for name in self._missed(prediction, answer):
                    evidence.search.add_mistake(name, counted / error)
        change, prediction.answer, prediction.mistake = amount - prediction.mistake, label, float(amount)
        if target is None or self.is_pool or not prediction.is_check:
            return
        if evidence.control.cusum.level == 0:
            evidence.calm_serial = self._counts.serial
        if evidence.control.check(new_checks, change, target):
            self.raise_alarm(evidence.calm_serial)

    def _missed(self, prediction: Prediction, answer: int) -> list[str]:
        return [self._labels.names[column] for column in self._coding.lacking(prediction.label, answer)]

    def _follow_mellowness(self, policy: Policy) -> None:
        rule, learner = self._rule, self._learner
        policy.audit_probability = self._audit_rate
        if not (rule.passive or learner.warming_up):
            wanted = threshold(rule.mellowness, learner.trainer.loss, self._abstentions, 1)
            policy.threshold, policy.log_coefficient = max(wanted, learner.min_threshold), 4 * rule.mellowness

    def _follow_plan(self, policy: Policy) -> None:
        evidence, control = self.evidence, self.evidence.control
        if not self._learner.warming_up:
            policy.threshold = max(
                control.threshold, control.closest_calls(PERIOD.close_calls / self.watched_events)
            )
        policy.novel_distance, policy.novel_threshold = evidence.novelty.distance, control.novel_threshold
        policy.min_suspicion = self._min_suspicion()
        policy.audit_probability = max(
            control.draw_chance,
            control.cusum.audit_probability(self._audit_rate),
            evidence.search.audit_rate(self._counts.events, len(self._labels.names)),
        )

    def _min_suspicion(self) -> float:
        """Each fit gives suspicions another scale, so only those since the last one count."""
        search, suspicions = self.evidence.search, self._scoring.tally.suspicions
        del suspicions[: -RECALL.memory_events]
        search.follow(suspicions)
        if search.model_version != self._learner.version and len(suspicions) * search.asked_share >= 1:
            search.model_version = self._learner.version
            suspicions.clear()
        return search.min_suspicion

    def _plan(self, target: Target) -> None:
        self.take_scores()
        evidence, control = self.evidence, self.evidence.control
        control.plan(target, self._counts.unchecked / max(1, self._counts.labelled))
        evidence.new_answers = 0
        if not self._learner.warming_up:
            recent = Account.total([*evidence.imputed.pages, *evidence.delegated.pages])
            events = float(recent.unaudited.sum() + recent.answered.sum())
            self.choose_sought(recent.found + recent.missed, events, target, 1 - control.asked_share)

    @property
    def _allowed_error(self) -> float:
        target = self._rule.target
        return target.share(1 - self.evidence.control.asked_share) if target else 0.0

    @property
    def _audit_rate(self) -> float:
        """With a target it is a count for each period. Without one, audits may still have a label to find."""
        rule, learner = self._rule, self._learner
        if rule.target:
            return max(rule.audit_rate, PERIOD.watch_audits / self.watched_events)
        lacks_label = learner.unseen_labels and not (rule.passive or learner.warming_up)
        return max(rule.audit_rate, DRIFT.suspicious_audit_rate if lacks_label else 0.0)

    @property
    def watched_events(self) -> int:
        """The open period is taken to last as long as the one before, or as it has so far."""
        period, last = self._periods.open, self._periods.closed
        if not period:
            return PERIOD.min_watched_events
        before = period.events_before - last.events_before if last else 0
        return max(PERIOD.min_watched_events, before, self._counts.events - period.events_before)

    @property
    def _abstentions(self) -> int:
        """The paper counts every abstention for ever. Otherwise an epiphany takes them off."""
        return self._counts.abstentions if self._task.learner.preset else len(self._shelf)
