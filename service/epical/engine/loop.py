"""The one loop: score the unsettled events, let `rules` choose, and then ask, audit, publish or wait.

Each event that is not imputed as it arrives is a case, and passes through here until it has its label.
Those that wait are the *backlog*. A *review* turns the loop over all of them, as the model has improved.
"""

from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from math import ceil
from typing import TypeVar

import numpy as np

from epical.arrays import Floats
from epical.control.policy import ASK_ALL
from epical.engine.core import Core, Part
from epical.engine.moves import Moves
from epical.engine.queries.cases import UNSETTLED, Case, Stage
from epical.engine.queries.router import CHECK_PRIORITY
from epical.engine.rules import Action, Cohort, Quota, choose, most_useful, round_size, usefulness
from epical.engine.scorer import Score, ScoreColumns
from epical.parameters import EPOCH, REVIEW

T = TypeVar("T")
Scored = list[tuple[Case, Score]]


class Loop(Part):
    def __init__(self, core: Core, moves: Moves):
        super().__init__(core)
        self._moves, self._backlog = moves, core.state.backlog
        self._waiting = core.book.stages[Stage.WAITING]
        self._expired = [case.number for case in self._waiting.values() if _has_expired(case)]
        """The cases that got no reply in an earlier run."""

    def choose(
        self,
        scores: Sequence[Score],
        draws: Floats | None = None,
        *,
        can_wait: bool = False,
        audit_probability: float | None = None,
    ) -> list[Action]:
        """For events that came earlier. Without `draws`, each gets a fresh one."""
        scoring = self._scoring
        draws = self._random.take(len(scores)) if draws is None else draws
        policy, events = scoring.policy, max(1, self._counts.events)
        if audit_probability is not None:
            policy = replace(policy, audit_probability=audit_probability)
        cohort = Cohort(ScoreColumns.of(scores), draws, events, scoring.surge.is_alarming, can_wait)
        return list(map(Action, choose(cohort, policy).tolist()))

    def place(self, case: Case, score: Score, action: Action) -> None:
        """Do as was chosen, as far as the budget allows."""
        moves, budget, vote = self._moves, self._budget, case.vote
        if action.is_sure and vote and vote.label == score.label and vote.query_id:
            moves.believe(case, score)
        elif action is Action.IMPUTE:
            moves.impute(case, score)
        elif action is Action.AUDIT:
            moves.audit(case, score, self._scoring.policy.audit_probability)
        elif case.stage is Stage.ASKED:  # a vote has not settled it, so it goes on along the chain
            moves.ask(case, usefulness(score), score=score)
        elif leaders := self._book.by_content.get(case.digest):
            moves.follow(case, leaders[0], score)
        elif action is Action.HOLD:
            moves.hold(case, score)
        elif action is Action.CHECK and budget.room(reserved=True):
            moves.ask(case, CHECK_PRIORITY, score=score)
        elif budget.room() and not budget.spending.contended:
            moves.ask(case, usefulness(score), score=score)
        else:
            moves.defer(case, budget.shortage, score)

    def review_if_due(self) -> None:
        """Often enough to matter, and seldom enough that it costs about as much as scoring the stream."""
        backlog, awaited = self._backlog, self._router.backlog
        replies = round_size(self._counts.answers) if awaited else 1
        stream_moved_on = backlog.events_since_review >= (len(self._waiting) + awaited) / 2 > 0
        if stream_moved_on or backlog.replies_since_review >= replies:
            self.review(gradual=bool(awaited) and not stream_moved_on)

    def review(self, *, gradual: bool = False, final: bool = False) -> None:
        backlog = self._backlog
        if self._is_pool:  # it takes its provisional events back
            return
        if backlog.replies_since_review > backlog.events_since_review:
            self.stand_in_for_events()
        scored, backlog.cleared = self._scored(self._reviewable()), []
        wanted = self._turn(scored, self._instalment if gradual else len(scored))
        scores, rows = ScoreColumns.of([score for _, score in wanted]), np.arange(len(wanted))
        sample = np.array(self._sample(range(len(wanted))), np.intp)
        best = most_useful(scores, rows, Quota(REVIEW.ranked_cases, random=len(sample)), sample)
        backlog.ranking = [wanted[row][0].number for row in best[::-1]]
        self._revise_guesses(scored, final=final)
        if backlog.replies_since_review:
            priorities = self._publisher.effects.priorities = {
                query.id: usefulness(score)
                for case, score in scored
                if (query := case.open_query) and query.priority < CHECK_PRIORITY
            }
            priorities |= dict.fromkeys(self._sample(list(priorities)), 1.0)
        backlog.events_since_review = backlog.replies_since_review = 0

    def spend(self) -> bool:
        """Turn the loop over the next few that the budget can pay for. Return whether there were any."""
        backlog, budget, size = self._backlog, self._budget, round_size(self._counts.answers)
        if backlog.cleared and self._can_pay_for_audit():
            numbers, backlog.cleared = backlog.cleared[:size], backlog.cleared[size:]
        else:
            count = min(len(backlog.ranking), size, budget.room()) if backlog.ranking else 0
            numbers = [backlog.ranking.pop() for _ in range(count)]
        budget.spending.contended = False
        if numbers:
            for case, score in self._turn(
                self._scored(self._book.among(Stage.WAITING, numbers)), len(numbers)
            ):
                if self._is_unsettled(case) and budget.room():
                    self.place(case, score, Action.ASK)
        budget.spending.contended = bool(backlog.ranking or backlog.cleared) and not budget.room()
        return bool(numbers)

    def repeat_expired(self) -> None:
        """At the end of a file, give the queries that expired in an earlier run another chance."""
        while self._expired and self._budget.room():
            for case in filter(_has_expired, self._book.among(Stage.WAITING, [self._expired.pop()])):
                query = case.queries[-1]
                if query.oracle not in self._router.simulated:  # it would only say the same again
                    oracle = query.oracle if query.oracle in self._router.chain else None
                    self._moves.ask(case, query.priority, oracle)

    def stand_in_for_events(self) -> None:
        """Error control learns how sure the model is from new events. While none come, it reads the backlog.

        Only while nothing is imputed: after that the backlog holds the hard events alone.
        """
        if self._imputes_nothing and (cases := self._reviewable()):
            for _, score in self._scored(cases[:: 1 + len(cases) // REVIEW.ranked_cases]):
                if not score.is_undecided:
                    self._scoring.tally.add(score.reverting_weight, score.sensitivity)
            self._controller.update(afresh=True)

    def _turn(self, scored: Scored, max_settled: int) -> Scored:
        """Settle the surest of those that need no question. Return those that wait for one."""
        actions = self.choose([score for _, score in scored], can_wait=True)
        sure = [entry for entry, action in zip(scored, actions, strict=True) if action.is_sure]
        sure.sort(key=lambda entry: -entry[1].reverting_weight)
        later, wanted = {case for case, _ in sure[max_settled:]}, []
        for (case, score), action in zip(scored, actions, strict=True):
            if case in later or not self._is_unsettled(case):
                continue
            if not case.current:
                self._moves.release(case)
            elif case.awaits_audit and not case.open_query and len(case.queries) < REVIEW.attempts:
                if self._budget.room(reserved=True):  # without a label, an audit counts as a mistake
                    self._moves.ask(case, CHECK_PRIORITY, score=score)
            elif action.is_sure:
                # No audit is drawn that the budget cannot pay for: left unasked, it would count as a mistake.
                if case.open_query or self._can_pay_for_audit():
                    self.place(case, score, action)
                elif len(self._backlog.cleared) < REVIEW.max_cleared:
                    self._backlog.cleared.append(case.number)
            elif case.stage is Stage.WAITING and action is Action.HOLD:
                self._moves.hold(case, score)
            elif case.stage is Stage.WAITING and case.reason != "expired":
                wanted.append((case, score))
        return wanted

    def _sample(self, items: Sequence[T]) -> list[T]:
        """Those to put first in the next round. Until there are audits, nothing else tries the surer rows."""
        count = ceil(EPOCH.random_share * round_size(self._counts.answers))
        return self._random.pick(items, count) if self._imputes_nothing else []

    @property
    def _imputes_nothing(self) -> bool:
        return self._has_target and self._scoring.policy.threshold >= ASK_ALL

    @property
    def _instalment(self) -> int:
        """How many sure events a review may settle while answers are still to come: one for each so far.

        Else a young model would impute a whole backlog, before further answers could correct it.
        """
        return self._evidence.control.risk.age if self._has_target else len(self._log)

    def _revise_guesses(self, scored: Scored, *, final: bool) -> None:
        """A few at a time, the surest first: one answer can flip thousands, and someone awaits its commit."""
        labels = self._labels
        flipped = [
            (case, score) for case, score in scored if case.reason and case.label != labels[score.label]
        ]
        if not final:
            clear = [entry for entry in flipped if entry[1].confidence >= REVIEW.min_revised_confidence]
            flipped = nlargest(REVIEW.revised_guesses, clear, key=lambda entry: entry[1].confidence)
        for case, score in flipped:
            if case.reason and self._is_unsettled(case):
                self._moves.guess(case, case.reason, score)

    def _reviewable(self) -> list[Case]:
        """With the queries for learning that wait for the first oracle, or after a vote."""
        withdrawable = [
            case
            for case in self._book.stages[Stage.ASKED].values()
            if (len(case.queries) == 1 or case.vote)
            and case.queries[-1].priority < CHECK_PRIORITY
            and case.queries[-1].oracle not in self._router.simulated
        ]
        return [*withdrawable, *self._waiting.values()]

    def _scored(self, cases: list[Case]) -> Scored:
        return list(zip(cases, self._moves.scores(cases), strict=True))

    def _can_pay_for_audit(self) -> bool:
        return not self._scoring.policy.audit_probability or self._budget.has_spare_audit

    def _is_unsettled(self, case: Case) -> bool:
        """A full stage may have given it up since it was scored."""
        return case.number in self._book.by_number and case.stage in UNSETTLED


def _has_expired(case: Case) -> bool:
    return case.reason == "expired" and case.current and bool(case.queries)
