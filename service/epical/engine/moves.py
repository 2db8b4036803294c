"""Makes the moves of `cases.MOVES`, each with its query, its label record and its entry in the answer log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from epical.control.audits import Audit
from epical.control.trust import Votes
from epical.engine.answers.log import LogEntry
from epical.engine.core import Part
from epical.engine.messages import Reason, Source
from epical.engine.queries.cases import UNSETTLED, Case, Move, Purpose, QueryStatus, Stage
from epical.engine.queries.router import CHECK_PRIORITY
from epical.engine.scorer import Score
from epical.label_space import renamed

_STORE_NAMES = {Stage.WAITING: "provisional", Stage.SHELVED: "shelf", Stage.COPY: "copies"}


class Moves(Part):
    def score(self, case: Case) -> Score:
        return self.scores([case])[0]

    def scores(self, cases: Sequence[Case]) -> list[Score]:
        votes = Votes.of([case.vote for case in cases], self._coding) if self._votes.voters else None
        scores = self._scorer.score([case.kept for case in cases], votes)
        self._book.store_embeddings(cases)
        return scores

    def believe(self, case: Case, score: Score) -> None:
        vote = case.vote
        assert vote
        case.prediction = self._controller.predict(score)
        self.answer(case, LogEntry("answer", self._labels[vote.label], vote.oracle, vote.by, vote.query_id))

    def impute(self, case: Case, score: Score) -> None:
        self._free_copies(case)  # each needs its own draw for audit
        self._scorer.count_imputed([score.label])
        self._periods.reach_back(case.came)
        self._announce(case, "imputed", self._labels[score.label], score)
        self.release(case)

    def hold(self, case: Case, score: Score) -> None:
        if case.source == "abstained":
            self.shelve(case)
        elif case.reason != "undecided_region":
            self.defer(case, "undecided_region", score)

    def follow(self, case: Case, leader: Case, score: Score) -> None:
        """Wait for the answer about another event with the same content."""
        for copy in self._book.copies(case):
            self._book.move(copy, Move.FOLLOW, leader)
        if leader.stage is Stage.ASKED:
            self.guess(case, "awaiting_answer", score)
        elif case.source != "abstained":
            self._announce(case, "abstained", None)
        self._enter_bounded(case, Move.FOLLOW, leader)

    def audit(self, case: Case, score: Score, probability: float) -> None:
        case.prediction = self._controller.predict(score, audited=True)
        self.put_audit(case, score, self._controller.audit_imputed(score, probability))

    def void_audits(self) -> None:
        """None of those so far speaks of any label now."""
        self._controller.count_imputed()
        self._evidence.void_audits(self._coding.width)
        self._book.drop_audits()

    def audit_anew(self, case: Case) -> None:
        """Draw again for the label of an oracle other than the reference, after the audits were voided."""
        assert case.answer
        case.prediction = None
        self._audit_oracle(case, self._labels.number(case.answer.label))
        self._book.touch(case)

    def carriers(self, case: Case) -> list[Case]:
        """Those whose records carry its label."""
        return [member for member in (case, *self._book.copies(case)) if member.current]

    def cover_believed(self, case: Case) -> None:
        """Its record joins the open period."""
        answer = self._book.answer_of(case)
        assert answer
        self._publisher.cover(case.event, answer.label, self._weight(case))

    def put_audit(self, case: Case, score: Score, audit: Audit) -> None:
        case.audits.append(audit)
        if case.open_query or self._budget.room(reserved=True):
            self.ask(case, CHECK_PRIORITY, score=score)
        else:
            self.defer(case, self._budget.shortage, score)

    def ask(
        self,
        case: Case,
        priority: float,
        oracle: str | None = None,
        score: Score | None = None,
        purpose: Purpose = Purpose.LABEL,
    ) -> None:
        """By default an audit goes to the reference oracle, and any other query to the next useful one."""
        if not oracle:
            voted = case.vote.oracle if case.vote and case.vote.oracle in self._votes.voters else None
            oracle = self._router.reference if case.awaits_audit else self._votes.next_oracle(voted)
        self._book.move(case, Move.ASK)
        self._router.ask(case, Purpose.AUDIT if case.awaits_audit else purpose, priority, oracle)
        if not self._router.replies_at_once(case.queries[-1]):
            self.guess(case, "awaiting_answer", score or self.score(case))
        elif score and oracle == self._router.reference and self._has_target and not case.prediction:
            case.prediction = self._controller.predict(score)  # which saves scoring it again

    def ask_again(self, case: Case, priority: float, oracle: str, score: Score | None = None) -> None:
        """For a pool's row, which may have had a case before. A believed vote stays in force meanwhile."""
        if not case.answer:
            self.reopen(case)
            self.ask(case, priority, oracle, score)
        elif not case.answer.trusted:
            self._router.ask(case, Purpose.COMPARE, priority, oracle)

    def defer(self, case: Case, reason: Reason | None = None, score: Score | None = None) -> None:
        """Leave the case to the next review. Without a reason it keeps the record that it has."""
        if reason:
            self.guess(case, reason, score or self.score(case))
        self._enter_bounded(case, Move.DEFER)

    def shelve(self, case: Case) -> None:
        self._counts.abstentions += not case.has_abstained
        case.has_abstained = True
        if case.source != "abstained":
            self._announce(case, "abstained", None)
        self._enter_bounded(case, Move.SHELVE)

    def answer(self, case: Case, entry: LogEntry) -> None:
        """Put a label in force."""
        self._router.withdraw(case)
        earlier, label = case.answer, self._labels.number(entry.label)
        entry.trusted = not entry.was_asked_for or entry.oracle == self._router.reference
        if earlier:
            self._log.retract(earlier)
            if earlier.label != entry.label:
                self._overturn(case)
                is_changed_mind = not entry.was_asked_for or entry.query_id == earlier.query_id
                self._learner.unlearn(by=self._router.now if is_changed_mind else None)
        self._enter_log(case, entry)
        self.announce_answer(case)
        self._learner.learn(entry, case.kept)
        is_new = not earlier or earlier.label != entry.label
        if entry.trusted:
            if case.current and not (earlier and earlier.trusted):
                self._evidence.imputed.add_answer(label, self._coding)
                self._votes.compare(case)
            if case.prediction and case.prediction.answer != label:
                self._controller.revise(case.prediction, label)
            self._controller.settle(case.audits, label)
        elif is_new and not (self._is_pool and entry.oracle in self._votes.voters):
            self._audit_oracle(case, label)

    def reopen(self, case: Case) -> None:
        """Make it unsettled again, whatever has settled it."""
        if case.stage is Stage.ANSWERED:
            self.retract(case)
        elif case.stage not in UNSETTLED:
            self._book.move(case, Move.REOPEN)

    def retract(self, case: Case) -> None:
        """Take back the answer in force, if there is one, with all that was concluded from it."""
        if case.answer:
            self._overturn(case)
            self._log.retract(case.answer)
            self._learner.unlearn(by=self._router.now)
            self._controller.settle(case.audits, None)
            self._controller.revise(case.prediction, None)
            case.answer = None
            self._book.move(case, Move.RETRACT)

    def supersede(self, event_id: str) -> None:
        """The id has come with other content. The old content's answer stays, and so does its audit."""
        if case := self._book.current(event_id):
            case.current = False
            self._book.touch(case)
            if not (case.answer or (case.open_query and case.awaits_audit)):
                self.release(case)

    def release(self, case: Case) -> None:
        """Give up an unanswered case. Its copies are left to the next review."""
        if case.leader is not None and case.current and case.source == "queried":
            (leader := self._book[case.leader]).has_lost_copies = True
            self._book.touch(leader)
        self._router.withdraw(case)
        self._free_copies(case)
        unanswered = (QueryStatus.WITHDRAWN, QueryStatus.TIMED_OUT)
        if case.stage is not Stage.RELEASED and any(query.status in unanswered for query in case.queries):
            self._enter_bounded(case, Move.RELEASE)
        else:
            self.forget(case)

    def set_aside(self, case: Case) -> None:
        """Its row is back in the pool. The case is kept a while, in case a reply is undone or comes late."""
        self._router.withdraw(case)
        self._free_copies(case)
        self._enter_bounded(case, Move.RELEASE)

    def copy(self, case: Case, leader: Case) -> None:
        """Give it the label of an answered or shelved case with the same content, now and later."""
        self._enter_bounded(case, Move.FOLLOW, leader)
        case.reason = None
        case.source, case.label = ("queried", leader.answer.label) if leader.answer else ("abstained", None)
        self.publish(case)
        if leader.answer and leader.answer.trusted:
            self._evidence.imputed.add_answer(self._labels.number(leader.answer.label), self._coding)
        elif leader.answer:  # its period's proof may have been of another label
            self.cover_believed(case)

    def erase(self, case: Case) -> None:
        """Its copies are events of their own, so they keep its answer."""
        if query := case.open_query:
            self._router.set_status(case, query, QueryStatus.WITHDRAWN)
            self._counts.oracles[query.oracle].withdrawn += 1
        for query in case.queries:
            self._router.cancel(query)
        if not (case.answer and self._book.copies(case)):
            self._controller.cancel_open(case.audits)
        if case.answer:
            self._log.retract(case.answer)
            if copies := self._book.copies(case):
                self._enter_log(copies[0], entry := replace(case.answer, query_id=None, retracted=False))
                self._learner.learn(entry, copies[0].kept)
                copies[0].has_lost_copies = case.has_lost_copies
                for copy in copies[1:]:
                    self._book.move(copy, Move.FOLLOW, copies[0])
        self._free_copies(case)
        self.forget(case)

    def guess(self, case: Case, reason: Reason, score: Score) -> None:
        """Publish a provisional record, unless the newest one says the same."""
        if (case.reason, case.label) != (reason, self._labels[score.label]):
            self._announce(case, "provisional", self._labels[score.label], score, reason)

    def announce_answer(self, case: Case) -> None:
        assert case.answer
        self._announce(case, "queried", case.answer.label)

    def publish(self, case: Case, score: Score | None = None) -> None:
        """Publish what the case says of its newest record, as the next revision."""
        assert case.source
        answer = self._book.answer_of(case)
        oracle = answer.oracle if answer else None
        confidence, weight = (
            (score.confidence, score.reverting_weight) if score else (None, self._weight(case))
        )
        case.revision = self._publisher.publish(
            case.event, case.source, case.label, confidence, case.reason, oracle, answer, weight
        )
        self._book.touch(case)

    def republish(self, renames: Mapping[str, str]) -> None:
        """Answered events get their label's new name. Those whose label was dropped are labelled again."""
        for case in self._book if renames else ():
            for query in case.queries:
                if query.label and (label := renamed(query.label, renames)) not in ("", query.label):
                    query.label = label
                    self._book.touch(case)
            is_renamed = case.label and renamed(case.label, renames) != case.label
            if case.stage is Stage.ANSWERED and not case.answer:
                self._router.withdraw(case)
                self._book.move(case, Move.RETRACT)
                self.guess(case, "awaiting_answer", self.score(case))
            elif case.answer and is_renamed:
                self.announce_answer(case)
            elif case.reason and is_renamed and case.stage in UNSETTLED:
                self.guess(case, case.reason, self.score(case))

    def _weight(self, case: Case) -> float:
        """The reverting weight with which its answer was believed."""
        prediction = (case if case.leader is None else self._book[case.leader]).prediction
        return prediction.strength / self._evidence.control.risk.typical_sensitivity if prediction else 0.0

    def _free_copies(self, case: Case) -> None:
        for copy in self._book.copies(case):
            self._book.move(copy, Move.REOPEN)

    def _overturn(self, case: Case) -> None:
        if case.has_lost_copies:
            self._agenda.add("decision")

    def _audit_oracle(self, case: Case, label: int) -> None:
        """Each record that carries the label is drawn apart, and one query answers for all."""
        for member in (carriers := self.carriers(case)):
            self.cover_believed(member)
        replied = (QueryStatus.ANSWERED, QueryStatus.DECLINED)
        has_passed = any(
            each.oracle == self._router.reference and each.status in replied for each in case.queries
        )
        drawn = self._controller.audit_delegated(
            label, self._random.draws(len(carriers)), is_weighed=bool(case.vote)
        )
        case.audits += drawn
        if drawn and case.vote and case.prediction:
            case.prediction.confident = case.prediction.is_check = True
        if case.awaits_audit and not has_passed:
            self._counts.audits += bool(drawn)
            self._router.ask(case, Purpose.COMPARE, CHECK_PRIORITY, self._router.reference)

    def _enter_log(self, case: Case, entry: LogEntry) -> None:
        self._book.move(case, Move.ANSWER)
        entry.serial, entry.case, entry.event_id = case.entered, case.number, case.event_id
        entry.at = entry.at or self._router.now
        entry.probability = next((audit.probability for audit in case.audits if audit.imputed), 1.0)
        entry.is_outdated = entry.label == case.label_before_drift
        entry.was_shelved, case.answer = case.has_abstained, entry

    def _enter_bounded(self, case: Case, move: Move, leader: Case | None = None) -> None:
        self._book.move(case, move, leader)
        cases, store = self._book.stages[case.stage], _STORE_NAMES.get(case.stage)
        while len(cases) > cases.capacity:
            self.release(oldest := next(iter(cases.values())))
            if store:
                self._counts.evictions[store] += 1
                # An event that the guard holds waits for a decision, which has a pass of its own.
                if oldest.current and oldest.source == "provisional" and oldest.reason != "undecided_region":
                    self._agenda.strand(oldest.came)

    def forget(self, case: Case) -> None:
        """Drop the case at once. Its event keeps its record."""
        self._learner.training.guard_has_strays |= case.has_abstained and self._learner.guard is not None
        self._book.remove(case)

    def _announce(
        self,
        case: Case,
        source: Source,
        label: str | None,
        score: Score | None = None,
        reason: Reason | None = None,
    ) -> None:
        for member in self.carriers(case):
            member.source, member.label, member.reason = source, label, reason
            self.publish(member, score)
