"""Divides the wrong labels that the draws allow by the labels that the event table has in force."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from epical.control.audits import Account, joint_estimate
from epical.control.forecast import usual_draws
from epical.engine.core import Part
from epical.engine.period_calendar import Calendar
from epical.engine.status import ErrorStatus, Verdict

_UNPROVABLE = ("noise", "abstentions")


class Verdicts(Part):
    def allowed_wrong(self) -> int:
        """The most wrong labels that a bound can allow for, and still confirm the target."""
        whole = Account.total(self._evidence.lifetimes)
        labels, bounded = self._standing(whole, self._counts.unchecked)
        return int(self._allowed_share(whole, labels) * bounded) if labels else sys.maxsize

    def error(self, accounts: Sequence[Account], in_force: int | None = None) -> ErrorStatus:
        """Without a count of the labels `in_force`, it is of the labels as they were first published."""
        whole, uncovered = Account.total(accounts), self._counts.uncovered
        entered = int(whole.unaudited.sum())
        in_force = entered + uncovered if in_force is None else in_force
        labels, bounded = self._standing(whole, in_force)
        is_all_uncovered = not labels and uncovered
        bound = 1.0 if is_all_uncovered else whole.upper_bound(entered - bounded)
        # No account has another oracle's label whose audit got no answer, so it may be wrong.
        if (unvouched := in_force - uncovered - entered) > 0:
            bound, labels = (bound * labels + unvouched) / (labels + unvouched), labels + unvouched
        verdict: Verdict | None = None
        allowed = self._allowed_share(whole, labels) if self._task.learner.target else 0.0
        # A stream's audits make up for the mistakes that slips hide only as far as the target allows any.
        slip_rate = min(0.5, self._evidence.control.noise.slip_rate) * (entered > whole.pooled)
        bound = min(1.0, bound + max(0.0, bound - allowed) * slip_rate / (1 - slip_rate))
        if self._task.learner.target:
            is_pending = self._progress.phase != "closed" or self._progress.has_new_rows
            is_confirmed = (
                bound <= allowed and self._labelled(whole) > 0 and not (is_pending or is_all_uncovered)
            )
            is_violated = whole.lower_bound(max(0, entered - labels)) > allowed
            verdict = "confirmed" if is_confirmed else "violated" if is_violated else "unproven"
        return ErrorStatus(labels, whole.audits, joint_estimate(accounts), bound, verdict)

    def _standing(self, account: Account, in_force: int) -> tuple[int, int]:
        """The account's labels that are still `in_force`, and those over which its bound is spread.

        The others were edited, erased or answered. One that was overturned took its mistake with it.
        """
        entered = int(account.unaudited.sum())
        labels = max(0, min(entered, in_force - self._counts.uncovered))
        return labels, labels and min(entered, labels + self._evidence.overturned)

    def _allowed_share(self, account: Account, labels: int) -> float:
        target = self._task.learner.target
        assert target
        return (
            float(target.allowed(max(1, labels), max(1.0, self._labelled(account)))) / max(1, labels) + 1e-12
        )

    def _labelled(self, account: Account) -> float:
        """All the labels that `overall_error` is a share of. A pool counts the copies of its answers too."""
        in_all = self._counts.labelled
        return (
            in_all if account.pools else min(in_all, float(account.unaudited.sum() + account.answered.sum()))
        )

    def with_proofs(self, audited: ErrorStatus) -> ErrorStatus:
        """A stream's, where the proofs of its periods show more than its audits do.

        While the stream goes on, the verdict is of the periods that have ended, unless audits refute it.
        """
        periods, calendar, target = self._periods, Calendar(self._core), self._task.learner.target
        proved, unproved = calendar.proved, calendar.unproved
        if not (periods.open and target and (proved or (periods.closed and periods.closed.wrong == 0))):
            return audited
        labels, wrong = max(1, proved + unproved), min(proved, periods.wrong)
        is_troubled = any(each.attempt or each.obstacle for each in periods.unproved)
        if is_troubled or calendar.has_ended:
            is_confirmed = wrong + unproved <= target.allowed(labels, self._counts.labelled)
        else:
            is_confirmed = wrong <= target.allowed(proved, self._counts.labelled - unproved)
            is_confirmed &= not (unproved and audited.verdict == "violated")
        estimate = periods.earlier_estimate + (periods.closed.estimate if periods.closed else 0)
        share = estimate / max(1, proved) if audited.estimate is None else audited.estimate
        bound = min(audited.bound, (wrong + unproved) / labels)
        return replace(
            audited,
            estimate=min(bound, (estimate + share * unproved) / labels),
            bound=bound,
            verdict="confirmed" if is_confirmed else audited.verdict,
        )

    def answers_to_confirm(self) -> int | None:
        """With repeats. A young model brings many, so they do not take a forecast past the pool's rows."""
        if not (planned := self._planned_questions()):
            return planned
        repeated = round(planned * (1 + self._evidence.control.noise.repeats_per_answer))
        return min(repeated, max(planned, self._progress.unsettled)) if self._is_pool else repeated

    def _planned_questions(self) -> int | None:
        pool, target = self._progress, self._task.learner.target
        if not self._is_pool:
            planned = (each.answers_to_confirm for each in (self._periods.closed, self._periods.open) if each)
            usual = min(ceil(usual_draws(target)), Calendar(self._core).unproved) if target else 0
            return next(filter(None, planned), usual or None)
        if pool.answers_to_confirm is None or pool.phase == "closed" or pool.obstacle in _UNPROVABLE:
            return None
        waiting = len(self._router.open[self._router.reference])
        # A proof's plan counts the draws that are open. Before it, the plan is for the rows not yet asked.
        return max(pool.answers_to_confirm, waiting) if pool.is_frozen else pool.answers_to_confirm + waiting
