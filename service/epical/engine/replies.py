"""What a reply or a time-out does to its case. Replies may come late, out of order, twice or never."""

from epical.control.trust import Vote
from epical.engine.answers.log import LogEntry
from epical.engine.core import Core, Part
from epical.engine.loop import Loop
from epical.engine.messages import Refusal
from epical.engine.moves import Moves
from epical.engine.pool.pool import Pool
from epical.engine.queries.cases import Case, IssuedQuery, Purpose, QueryStatus, Stage
from epical.engine.queries.router import CHECK_PRIORITY
from epical.engine.repeats import Repeats
from epical.engine.shelf.epiphany import EpiphanyWatch
from oracle_adapters import Answer, Decline, Reply

_REPLIED = QueryStatus.ANSWERED, QueryStatus.RETRACTED
_LABELLED_SINCE = "the event has since been labelled by someone else, corrected or decided"


class Replies(Part):
    def __init__(self, core: Core, moves: Moves, loop: Loop, watch: EpiphanyWatch, pool: Pool | None):
        super().__init__(core)
        self._moves, self._loop, self._watch, self._pool = moves, loop, watch, pool
        self._repeats = Repeats(core, moves)

    def take(self, reply: Reply) -> Refusal | None:
        if not (found := self._book.with_query_id(reply.query_id)):
            return Refusal(reply, "unknown_query", f"no query has the id {reply.query_id[:80]!r}")
        case, query = found
        if isinstance(reply, Answer):
            label = None if reply.label is None else self._labels.parse(reply.label)
            if label is None and reply.label is not None:
                if query.oracle in self._router.simulated:  # it would only say the same again
                    self._take_decline(case, query, reply.cost)
                return Refusal.of_label(reply, reply.label)
            protected = self._rights.protected_label(case, query, reply.by)
            if protected not in (None, label):
                return Refusal(reply, "not_allowed", _LABELLED_SINCE)
            self._take_answer(case, query, reply, label, only_agrees=protected is not None)
        elif isinstance(reply, Decline):
            self._take_decline(case, query, reply.cost)
        elif query.status is QueryStatus.ANSWERED:
            if self._rights.protected_label(case, query, reply.by) is not None:
                return Refusal(reply, "not_allowed", _LABELLED_SINCE)
            self._take_retraction(case, query)
        return None

    def time_out(self, case: Case) -> None:
        if query := case.open_query:
            self._counts.oracles[query.oracle].timeouts += 1
            self._router.set_status(case, query, QueryStatus.TIMED_OUT)
            self._router.cancel(query)
            self._pass_on(case, query, abstained=False)

    def _take_decline(self, case: Case, query: IssuedQuery, cost: float) -> None:
        """After a time-out or a withdrawal it still tells what the attempt cost."""
        was_open, counts = query.status is QueryStatus.OPEN, self._counts.oracles[query.oracle]
        if was_open or (cost and query.status in (QueryStatus.WITHDRAWN, QueryStatus.TIMED_OUT)):
            counts.cost += cost
            counts.declines += was_open
            self._router.set_status(case, query, QueryStatus.DECLINED)
        if was_open:
            self._pass_on(case, query, abstained=False)

    def _take_answer(
        self, case: Case, query: IssuedQuery, answer: Answer, label: str | None, *, only_agrees: bool
    ) -> None:
        """One that `only_agrees` with another person's label is counted, and leaves that label theirs."""
        before, was_in_force = query.status, _is_in_force(case, query)
        if before is QueryStatus.ANSWERED and query.label == label:
            return
        if before is QueryStatus.ANSWERED:
            self._withdraw_vote(case, query)
        else:
            self._count(case, query, answer)
        self._router.set_status(case, query, QueryStatus.ANSWERED)
        query.label = label
        if only_agrees:
            return
        was_open = before is QueryStatus.OPEN
        entry = None if label is None else LogEntry("answer", label, query.oracle, answer.by, query.id)
        if query.purpose is Purpose.REPEAT and case.answer and not was_in_force:
            self._repeats.take(case, entry, self._rows(case), is_new=was_open)
            return
        if entry is None:
            if is_reopened := was_in_force or self._is_last_word(case, query):
                self._moves.reopen(case)
            if was_open or is_reopened:
                self._pass_on(case, query, abstained=True)
            return
        if case.answer is None and query.oracle in self._votes.voters:
            number = self._labels.number(entry.label)
            self._take_vote(case, query, Vote(query.oracle, number, answer.confidence, answer.by, query.id))
        elif case.answer is None:
            self._take_first_label(case, query, entry)
        elif query.purpose is Purpose.RECHECK and case.answer.trusted and case.answer.label == label:
            return
        elif was_in_force or self._outranks(query, case.answer, case):
            self._put_in_force(case, query, entry)

    def _take_vote(self, case: Case, query: IssuedQuery, vote: Vote) -> None:
        """One that comes late is kept as evidence. Where the reference has abstained, none is believed."""
        before, is_latest = None if self._pool else self._moves.score(case), query is case.queries[-1]
        self._votes.take(case, vote)
        if case.stage is Stage.SHELVED and is_latest:
            self._pass_on(case, query, abstained=False)
        if not (is_latest and case.stage is Stage.ASKED) or self._returns_to_pool(case, query.oracle):
            return
        score, tally = self._moves.score(case), self._scoring.tally
        tally.add(score.reverting_weight, score.sensitivity)
        tally.replaced.append((before or score).reverting_weight)
        if query.priority >= CHECK_PRIORITY:  # a check is a fair sample only if the reference answers it
            self._moves.ask(case, query.priority, score=score)
        else:
            self._loop.place(case, score, *self._loop.choose([score]))

    def _returns_to_pool(self, case: Case, oracle: str) -> bool:
        """An oracle before the reference has had its turn."""
        return self._pool is not None and self._pool.questions.take_vote(case, oracle)

    def _withdraw_vote(self, case: Case, query: IssuedQuery) -> bool:
        if (was_vote := self._votes.withdraw(case, query)) and self._pool:
            self._pool.questions.drop_vote(case, query.oracle)
        return was_vote

    def _take_first_label(self, case: Case, query: IssuedQuery, entry: LogEntry) -> None:
        if query.purpose in (Purpose.PROBE, Purpose.REVISIT, Purpose.RECHECK):
            self._moves.answer(case, entry)
            if query.purpose is Purpose.PROBE:
                self._watch.follow_up(case)
            return
        lacks_prediction = self._has_target and not case.prediction
        score = self._moves.score(case) if lacks_prediction or self._learner.guard else None
        if score and lacks_prediction:
            case.prediction = self._controller.predict(score)
        self._put_in_force(case, query, entry)
        if score and score.guard_margin > 0:
            self._watch.take_hint(case)

    def _put_in_force(self, case: Case, query: IssuedQuery, entry: LogEntry) -> None:
        """Only the reference oracle's answers are evidence of how often the model is wrong."""
        prediction, label = case.prediction, self._labels.number(entry.label)
        is_evidence = query.oracle == self._router.reference
        is_doubted = is_evidence and self._repeats.doubts(case, label)
        if is_evidence and prediction and not prediction.weighed:
            self._controller.weigh(prediction, label, is_doubted=is_doubted)
        if is_evidence and not (case.answer and case.answer.trusted):
            self._compare_earlier(case, label)
        self._moves.answer(case, entry)
        self._repeats.follow(case, self._rows(case), is_doubted=is_doubted)

    def _rows(self, case: Case) -> int:
        """Those that share its answer."""
        return max(1 + len(self._book.copies(case)), self._pool.copies(case) if self._pool else 0)

    def _compare_earlier(self, case: Case, label: int) -> None:
        given = {vote.oracle: vote.label for vote in case.votes}
        if case.answer:
            given[case.answer.oracle] = self._labels.number(case.answer.label)
        for oracle, earlier in given.items():
            self._counts.oracles[oracle].comparisons += 1
            self._counts.oracles[oracle].agreements += earlier == label

    def _take_retraction(self, case: Case, query: IssuedQuery) -> None:
        was_vote = self._withdraw_vote(case, query)
        was_pending = case.answer is None and (query.label is None or was_vote)
        was_last_word = _is_in_force(case, query) or was_pending
        self._router.set_status(case, query, QueryStatus.RETRACTED)
        query.label = None
        if not was_last_word:
            self._repeats.follow(case, self._rows(case))
            return
        was_shelved = case.stage is Stage.SHELVED
        self._moves.reopen(case)
        if case.current or self._book.copies(case):
            oracle = query.oracle if query.oracle in self._router.chain else None
            self._moves.ask(case, max(query.priority, 1.0), oracle)
        else:
            self._moves.release(case)
        if was_shelved:
            self._learner.rebuild_guard()

    def _pass_on(self, case: Case, query: IssuedQuery, *, abstained: bool) -> None:
        """No label came. Ask the next oracle; only the last one's "I don't know" shelves the case."""
        self._router.withdraw(case)
        following, has_left = self._router.after(query.oracle), query.oracle not in self._router.chain
        if case.answer and not (case.answer.trusted or case.audits) and self._is_pool:
            self._moves.retract(
                case
            )  # it has left the pool, so no proof would cover the vote that was believed
        if case.answer:  # a second opinion
            if has_left and case.awaits_audit:
                self._router.ask(case, Purpose.COMPARE, query.priority, self._router.reference)
        elif case.stage is Stage.SHELVED:
            if following:
                self._router.ask(case, query.purpose, query.priority, following)
            else:
                self._watch.take_abstention(case)
        elif query.oracle in self._votes.voters and self._returns_to_pool(case, query.oracle):
            return
        elif following:
            self._moves.ask(case, query.priority, None if has_left else following)
        elif abstained:
            self._moves.shelve(case)
            self._learner.learn_abstention(case.kept)
            self._watch.show_screenful(case)
        else:
            self._moves.defer(case, "expired")

    def _is_last_word(self, case: Case, query: IssuedQuery) -> bool:
        """Whether a late "I don't know" is the whole chain's verdict on an event that has only a guess."""
        is_guess = (
            case.current and case.stage in (Stage.WAITING, Stage.RELEASED) and case.source != "abstained"
        )
        return is_guess and query is case.queries[-1] and self._router.after(query.oracle) is None

    def _outranks(self, query: IssuedQuery, answer: LogEntry, case: Case) -> bool:
        """The reference oracle outranks the others, and a later query an earlier. Nothing outranks a person
        who chose to correct or decide."""
        if not answer.was_asked_for:
            return False
        serial = next((each.serial for each in case.queries if each.id == answer.query_id), 0)
        return (query.oracle == self._router.reference, query.serial) > (answer.trusted, serial)

    def _count(self, case: Case, query: IssuedQuery, answer: Answer) -> None:
        counts = self._counts.oracles[query.oracle]
        counts.withdrawn -= query.status is QueryStatus.WITHDRAWN
        counts.cost += answer.cost
        counts.latency_seconds += max(0.0, self._router.now - query.asked_at)
        counts.abstentions += answer.label is None
        counts.answers += answer.label is not None
        self._counts.answers += answer.label is not None
        if case.current:
            self._counts.asked_events += self._ids.note_asked(case.event_id, case.digest)
        else:  # its row is about the id's new content
            self._counts.asked_events += not any(each.status in _REPLIED for each in case.queries)
        self._budget.spending.recent_replies += query.oracle not in self._votes.voters


def _is_in_force(case: Case, query: IssuedQuery) -> bool:
    return case.answer is not None and case.answer.query_id == query.id
