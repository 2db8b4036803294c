"""Decides a pool's next step: what to ask, when to freeze the labels, and when the proof is complete."""

from enum import Enum, auto
from functools import partial
from math import ceil

from epical.control.plan import Plan
from epical.control.proof import risk_of
from epical.control.target import Target
from epical.engine.core import Core, Part
from epical.engine.pool.foresight import foresee, foresee_proof
from epical.engine.pool.ledger import Ledger
from epical.engine.pool.planner import Planner
from epical.engine.pool.questions import Questions
from epical.engine.pool.surveyor import Surveyor
from epical.engine.queries.router import KINDS_OF_PEOPLE
from epical.engine.rules import Quota, round_size
from epical.engine.status import Obstacle
from epical.parameters import CONTROL, POOL, TEACHING

_RAISES = 2, 3, 4
"""The bound to aim at lies over the target by so many times the share of the draws that must fail."""


class Turn(Enum):
    FREEZE = auto()
    THAW = auto()
    PUBLISH = auto()


class Strategy(Part):
    """`learn` and `prove` put up to `count` questions to the reference, or else return the turn to take."""

    def __init__(self, core: Core, surveyor: Surveyor, questions: Questions):
        super().__init__(core)
        assert core.task.learner.target
        self._target = core.task.learner.target
        self._surveyor, self._questions = surveyor, questions

    def learn(self, count: int) -> Turn | None:
        has_people = self._router.chain[self._router.reference].kind in KINDS_OF_PEOPLE
        if self._is_voting and not has_people:
            return None  # a program that ran ahead of the votes would be left with the rows that need none
        questions, planner = self._questions, self._planner()
        self._progress.obstacle = self._aim_within_reach(planner, unanswered=0.0)
        plan = planner.plan(self._progress.attempts, chosen_cost=POOL.learning_cost)
        is_converged = self._is_converged(planner, plan)
        sought = self._still_sought(planner) if is_converged else 0
        for_recall = sought + len(self._learner.missing_labels) + self._draws_for_recall(planner)
        foresee(self._progress, planner, plan, self._answers, for_recall)
        if not (is_learned := is_converged and not sought):
            self._surveyor.end_sweep()

        # Votes come first, as they change which rows are the least sure.
        unvoted = questions.unvoted(planner, plan)
        if not self._is_voting and questions.seek_votes(unvoted, count, may_lead=is_learned):
            return None
        is_all = not (self._is_voting or len(unvoted))
        self._learner.teach(self._router.now, TEACHING.last_growth if is_all else 1.0, TEACHING.min_lessons)
        if self._is_voting and questions.wants_lessons(plan):
            return None  # what the votes teach will spare many questions

        if is_learned and not len(questions.unexplored()):
            if not (self._is_voting or self._surveyor.mark_stale()):
                return Turn.FREEZE
            if self._is_voting or not (has_people and self._router.backlog):
                return None  # only people are kept busy while rows are scored

        asked = questions.explore(count if is_learned else count // 2)
        asked += questions.ask_to_learn(
            count - asked, sought, needs_votes=len(unvoted) > 0 or self._is_voting
        )
        if not (asked or self._is_voting) and not questions.seek_votes(unvoted, count, may_lead=True):
            questions.ask_to_learn(count, sought, needs_votes=False)
        return None

    def prove(self, count: int) -> Turn | None:
        progress, planner = self._progress, self._planner(ledger := self.ledger())
        progress.obstacle = self._aim_within_reach(planner, floor := ledger.unanswered_share)
        plan = self._plan_proof(planner, ledger, floor)
        min_draws = self._draws_for_recall(planner)
        draws, sought = max(plan.draws, min_draws - ledger.draws), self._still_sought(planner)

        def cost(scale: float) -> float:
            return planner.plan(progress.attempts - 1, ledger.bets, floor=floor, scale=scale).questions

        foresee_proof(progress, planner, plan.chosen + draws + sought, cost)
        if not (planner.size and (plan.chosen or sought or draws > 0)):
            return None if self._router.open_count else Turn.PUBLISH
        if self._is_cheaper_anew(plan, planner.target, floor):
            return Turn.THAW
        if sought or plan.chosen:
            count = min(count, sought or ceil(plan.chosen))
            self._questions.ask_to_mend(planner, Quota(count, suspect=min(count, sought)))
        else:
            self._questions.draw(
                planner, plan, min(count, max(0, ceil(draws * POOL.step_share) - ledger.pending))
            )
        return None

    def ledger(self) -> Ledger:
        labels = self._log.labels
        return Ledger(self._progress.proof, self._book, self._router.reference, labels)

    def _aim_within_reach(self, planner: Planner, unanswered: float) -> Obstacle | None:
        """Some draws fail however good the model is. If that rules the target out, prove what can be."""
        disagreement, attempt = self._evidence.control.noise.disagreement, self._progress.attempts
        if not disagreement + unanswered:
            return None
        questions = planner.plan(attempt, floor=unanswered).questions
        for factor in _RAISES if questions > POOL.hopeless_share * planner.size else ():
            planner.target = self._target.raised(factor * (disagreement + unanswered))
            if planner.plan(attempt, floor=unanswered).questions < POOL.hopeless_share * questions:
                return "noise" if disagreement > unanswered else "abstentions"
        planner.target = self._target
        return None

    def _plan_proof(self, planner: Planner, ledger: Ledger, floor: float) -> Plan:
        attempt = self._progress.attempts - 1
        if ledger.bets.max_wrong(planner.size, risk_of(attempt)) <= planner.allowed(planner.size):
            return Plan(0, 0.0, 0.0)
        plan = planner.plan(attempt, ledger.bets, floor=floor)
        return plan if plan.chosen else plan._replace(draws=max(1.0, plan.draws))

    def _is_cheaper_anew(self, plan: Plan, target: Target, floor: float) -> bool:
        """An answer mends one frozen label, but a model that has learned it mends many."""
        (planner := self._planner()).target = target
        anew = partial(planner.plan, self._progress.attempts, floor=floor)
        if plan.chosen <= self._answers and anew().questions >= plan.questions:
            return False
        return anew(scale=0).questions < POOL.hopeless_share * plan.questions  # each attempt is harder

    def _is_converged(self, planner: Planner, plan: Plan) -> bool:
        """Whether asking about the least sure rows no longer pays, and the budget could pay for a proof."""
        if self._learner.warming_up or self._answers < CONTROL.min_answers or not len(planner.rest):
            return not planner.size
        if not plan.draws:  # a long shot costs nothing, and the pool only gets too small for it
            is_hopeful = planner.expected_error * planner.size < POOL.long_shot_share * planner.allowed(
                planner.size
            )
            return is_hopeful and planner.size <= self._budget.left
        return plan.chosen < round_size(self._answers) and plan.draws <= self._budget.left

    def _still_sought(self, planner: Planner) -> int:
        """The questions that the search for rare labels has yet to put. Their shares are known by now."""
        unchecked = planner.size / max(1, planner.labels)
        self._controller.choose_sought(planner.found, float(planner.found.sum()), self._target, unchecked)
        search, progress = self._evidence.search, self._progress
        found = sum(self._log.trusted_counts[label] for label in search.labels)
        if found != progress.last_find[0]:
            progress.last_find = found, progress.sought
        end = min(int(search.asked_share * planner.size), progress.last_find[1] + POOL.max_fruitless)
        return max(0, min(end - progress.sought, len(planner.rest)))

    def _draws_for_recall(self, planner: Planner) -> int:
        rate = self._evidence.search.audit_rate(planner.labels, self._coding.columns)
        return int(rate * planner.size)

    def _planner(self, ledger: Ledger | None = None) -> Planner:
        control = self._evidence.control
        return Planner(self._surveyor.survey, control, self._target, self._surveyor.answered(), ledger)

    @property
    def _is_voting(self) -> bool:
        return self._router.open_count > len(self._router.open[self._router.reference])

    @property
    def _answers(self) -> int:
        return self._log.trusted
