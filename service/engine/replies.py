"""What a reply or a time-out does to its case. Replies may come late, out of order, twice or never."""

from oracle_adapters import Answer, Decline, Reply
from service.engine import epiphany, moves
from service.engine.cases import SECOND_OPINIONS, SHELF_PURPOSES, Case, Purpose, Question, Ruling, Stage
from service.engine.core import Core
from service.engine.messages import Refusal

_COMPARE_PROBABILITY = 0.03


def take_reply(core: Core, reply: Reply) -> Refusal | None:
    if reply.query_id not in core.book.by_query_id:
        return Refusal(reply, "unknown_query", f"no query has the id {reply.query_id[:80]!r}")
    case, question = core.book.by_query_id[reply.query_id]
    if isinstance(reply, Answer):
        if not (
            reply.label is None or (isinstance(reply.label, str) and reply.label in core.learner.numbers)
        ):
            if question.is_open and question.oracle in core.router.simulated:
                _pass_on(core, case, question, abstained=False)  # it would only say the same again
            return Refusal(reply, "unknown_label", f"{repr(reply.label)[:80]} is not one of the labels")
        _take_answer(core, case, question, reply)
    elif isinstance(reply, Decline):
        if question.is_open:
            core.counts.oracles[question.oracle].declines += 1
            core.counts.oracles[question.oracle].cost += reply.cost
            _pass_on(core, case, question, abstained=False)
    elif question.replied:
        _take_retraction(core, case, question)
    return None


def time_out(core: Core, case: Case) -> None:
    question = case.questions[-1]
    core.counts.oracles[question.oracle].timeouts += 1
    core.router.recall(question)
    _pass_on(core, case, question, abstained=False)


def _take_answer(core: Core, case: Case, question: Question, answer: Answer) -> None:
    if question.replied and question.label == answer.label:
        return
    is_first, was_open = not question.replied, question.is_open
    question.replied, question.label = True, answer.label
    core.book.touch(case)
    if is_first:
        _count(core, question, answer)
    if answer.label is None:
        if was_open or _is_in_force(case, question):
            _pass_on(core, case, question, abstained=True)
        return

    if was_open:
        core.router.close(case)
    ruling = Ruling(answer.label, question.oracle, answer.by, question.id)
    if question.purpose in SECOND_OPINIONS and was_open:
        _take_second_opinion(core, case, question, ruling)
    elif case.ruling is None:
        _take_first_label(core, case, question, ruling)
    elif _is_in_force(case, question) or _outranks(core, question, case.ruling):
        moves.rule(core, case, ruling)


def _take_first_label(core: Core, case: Case, question: Question, ruling: Ruling) -> None:
    if question.purpose in SHELF_PURPOSES:
        moves.rule(core, case, ruling)
        if question.purpose is Purpose.PROBE:
            epiphany.follow_up(core, case)
        return
    needs_score = core.scorer.policy.audit_probability > 0 or core.scorer.guard or case.audit
    score = core.score(case) if needs_score else None
    doubt = core.steering.weigh_answer(case, question, ruling.label, score) if score else None
    moves.rule(core, case, ruling)

    chance, auditor = core.state.check_chance, core.router.auditor
    if doubt and chance.draw() < core.state.evidence.control.noise.repeat_probability:
        if core.room(reserved=True):
            case.doubt = doubt
            core.router.ask(case, Purpose.REPEAT, moves.CHECK_PRIORITY, question.oracle, avoid=ruling.by)
    elif auditor not in (None, question.oracle) and chance.draw() < _COMPARE_PROBABILITY and core.room():
        core.router.ask(case, Purpose.COMPARE, moves.CHECK_PRIORITY, auditor)
    if score and score.guard_margin > 0:
        epiphany.take_hint(core, case)


def _take_second_opinion(core: Core, case: Case, question: Question, second: Ruling) -> None:
    first, doubt = case.ruling, case.doubt
    assert first
    if question.purpose is Purpose.COMPARE:
        counts = core.counts.oracles[first.oracle]
        counts.comparisons += 1
        counts.agreements += first.label == second.label
        if first.label != second.label:
            moves.rule(core, case, second)
    elif doubt:
        case.doubt = None
        core.steering.resolve_doubt(case, doubt, first.label, second.label)
        if second.label == doubt.guess:  # two against one; the audit still goes by the first answer
            moves.rule(core, case, second, settles_audit=False)


def _take_retraction(core: Core, case: Case, question: Question) -> None:
    was_last_word = _is_in_force(case, question) or (case.ruling is None and question.label is None)
    question.replied, question.label = False, None
    core.book.touch(case)
    if not was_last_word:
        return
    oracle = question.oracle if question.oracle in core.router.chain else core.router.first
    if case.current or core.book.copies(case):
        purpose = Purpose.AUDIT if case.audit else Purpose.LABEL
        moves.ask(core, case, purpose, max(question.priority, 1.0), oracle)
    else:
        moves.discard(core, case)


def _pass_on(core: Core, case: Case, question: Question, *, abstained: bool) -> None:
    """No label came. Ask the next oracle; only the last one's "I don't know" shelves the case."""
    is_check = question.is_open and question.purpose in SECOND_OPINIONS
    if question.is_open:
        core.router.close(case)
    else:
        core.router.withdraw(case)
    following = core.router.after(question.oracle)
    if is_check:
        case.doubt = None
    elif case.stage is Stage.SHELVED:
        if following:
            core.router.ask(case, question.purpose, question.priority, following)
        else:
            epiphany.take_refusal(core, case)
    elif following:
        purpose = Purpose.AUDIT if case.audit else Purpose.LABEL
        moves.ask(core, case, purpose, question.priority, following)
    elif abstained:
        moves.shelve(core, case)
        core.learner.learn_abstention(case)
        epiphany.show_screenful(core, case)
    else:
        moves.wait(core, case, "expired", core.score(case))


def _is_in_force(case: Case, question: Question) -> bool:
    return case.ruling is not None and case.ruling.query_id == question.id


def _outranks(core: Core, question: Question, ruling: Ruling) -> bool:
    """A late answer to a later question does. None outranks a person's correction or decision."""
    if ruling.query_id is None or question.purpose is Purpose.REPEAT:
        return False
    return question.serial > core.book.by_query_id[ruling.query_id][1].serial


def _count(core: Core, question: Question, answer: Answer) -> None:
    counts = core.counts.oracles[question.oracle]
    counts.cost += answer.cost
    counts.latency_seconds += max(0.0, core.router.now - question.asked_at)
    counts.abstentions += answer.label is None
    counts.answers += answer.label is not None
    core.counts.answers += answer.label is not None
    core.budget.spending.recent_replies += 1
