"""Every move that a case can make, and the record that it publishes.

    to         when                                                   record
    ASKED      it is in the disagreement region, or drawn for audit   provisional: awaiting_answer
    WAITING    no budget, no reply in time, or the guard holds it     provisional, with that reason
    SHELVED    the last oracle abstains, or a decision is reversed    abstained
    ANSWERED   an oracle, a correction or a decision labels it        queried
    COPY       a case with the same content is asked or shelved       that case's, from then on
    RELEASED   the model has become sure of it                        imputed

Any stage may follow any other, except that only an undo or a reversal leads out of ANSWERED: a guess
never replaces an answer. Every stage but ANSWERED is bounded, and the oldest case leaves first.
"""

from dataclasses import replace

from service.engine.cases import Case, Purpose, Ruling, Stage
from service.engine.core import Core
from service.engine.messages import Reason, Source
from service.engine.scorer import Action, Score

CHECK_PRIORITY = 2.0
"""Above every query for learning, which lies between 0 and 1."""
_MIN_RELEASED_CASES = 2000


def place(core: Core, case: Case, score: Score, action: Action) -> None:
    """Act on the scorer's decision."""
    if action is Action.IMPUTE:
        _release(core, case, score)
    elif action is Action.HOLD:
        hold(core, case, score)
    elif action is Action.AUDIT:
        case.audit = core.steering.open_audit(score)
        if case.open_question or core.room(reserved=True):
            ask(core, case, Purpose.AUDIT, CHECK_PRIORITY, core.router.auditor or core.router.first, score)
        else:
            wait(core, case, "over_budget", score)
    elif _is_spot_check(core) and core.room(reserved=True):
        ask(core, case, Purpose.LABEL, CHECK_PRIORITY, core.router.first, score)
    elif core.room() and not core.budget.spending.contended:
        ask(core, case, Purpose.LABEL, usefulness(score), core.router.first, score)
    else:
        wait(core, case, "over_budget", score)


def usefulness(score: Score) -> float:
    return 1 / (1 + score.reverting_weight)


def ask(
    core: Core, case: Case, purpose: Purpose, priority: float, oracle: str, score: Score | None = None
) -> None:
    _drop_ruling(core, case)
    core.book.move(case, Stage.ASKED)
    core.router.ask(case, purpose, priority, oracle)
    if not core.router.replies_at_once(oracle):
        guess(core, case, "awaiting_answer", score or core.score(case))


def wait(core: Core, case: Case, reason: Reason, score: Score) -> None:
    guess(core, case, reason, score)
    set_aside(core, case)


def set_aside(core: Core, case: Case) -> None:
    """Leave the case to the next review, with the record that it has."""
    core.book.move(case, Stage.WAITING)
    _trim(core, Stage.WAITING, core.task.limits.provisional, "provisional")


def hold(core: Core, case: Case, score: Score) -> None:
    if case.source == "abstained":
        shelve(core, case)
    elif case.reason != "undecided_region":
        wait(core, case, "undecided_region", score)


def shelve(core: Core, case: Case) -> None:
    _drop_ruling(core, case)
    core.counts.abstentions += not case.has_abstained
    case.has_abstained = True
    core.book.move(case, Stage.SHELVED)
    if case.source != "abstained":
        _announce(core, case, "abstained", None)
    _trim(core, Stage.SHELVED, core.task.limits.shelf, "shelf")


def follow(core: Core, case: Case, leader: Case, score: Score) -> None:
    for copy in core.book.copies(case):
        core.book.move(copy, Stage.COPY, leader)
    core.book.move(case, Stage.COPY, leader)
    core.book.drop_vector(case)
    if leader.stage is Stage.ASKED:
        guess(core, case, "awaiting_answer", score)
    elif case.source != "abstained":
        _announce(core, case, "abstained", None)
    _trim(core, Stage.COPY, core.task.limits.copies, "copies")


def rule(core: Core, case: Case, ruling: Ruling, *, settles_audit: bool = True) -> None:
    """Give the case its label, and learn it unless it had that label already."""
    core.router.withdraw(case)
    is_news = case.ruling is None or case.ruling.label != ruling.label
    ledger, number = core.state.evidence.ledger, core.learner.numbers[ruling.label]
    if is_news:
        if case.ruling is None and case.current:
            ledger.add_answer(number)
        _drop_ruling(core, case, keep_audit=True)
        core.state.training.answers[ruling.label] += 1
        core.book.move(case, Stage.ANSWERED)
    if case.audit and settles_audit:
        ledger.settle(case.audit, number)
    case.ruling = ruling
    announce_ruling(core, case)
    if is_news:
        core.learner.learn_answer(case)


def discard(core: Core, case: Case) -> None:
    """Forget the case. Its copies are left to the next review, or keep its label if it has one."""
    copies = core.book.copies(case)
    core.router.withdraw(case)
    if case.ruling and copies:
        _bequeath(core, case.ruling, *copies)
    else:
        for copy in copies:
            core.book.move(copy, Stage.WAITING)
    _drop_ruling(core, case, keep_audit=True)
    core.book.remove(case)


def guess(core: Core, case: Case, reason: Reason, score: Score) -> None:
    """Publish a provisional record, unless the newest one says the same."""
    label = core.task.labels[score.label]
    if (case.reason, case.label) != (reason, label):
        _announce(core, case, "provisional", label, score.confidence, reason)


def announce_ruling(core: Core, case: Case) -> None:
    assert case.ruling
    _announce(core, case, "queried", case.ruling.label)


def _release(core: Core, case: Case, score: Score) -> None:
    core.router.withdraw(case)
    for copy in core.book.copies(case):  # each needs its own draw for audit
        core.book.move(copy, Stage.WAITING)
    _announce(core, case, "imputed", core.task.labels[score.label], score.confidence)
    if case.questions:
        core.book.move(case, Stage.RELEASED)
        core.book.drop_vector(case)
        _trim(core, Stage.RELEASED, max(_MIN_RELEASED_CASES, core.task.budget.max_open_queries), None)
    else:
        core.book.remove(case)


def _bequeath(core: Core, ruling: Ruling, heir: Case, *others: Case) -> None:
    """The answer stays in the log, where a reversal can still find it."""
    core.book.move(heir, Stage.ANSWERED)
    heir.ruling = replace(ruling, query_id=None)
    core.state.training.answers[ruling.label] += 1
    for copy in others:
        core.book.move(copy, Stage.COPY, heir)


def _announce(
    core: Core,
    case: Case,
    source: Source,
    label: str | None,
    confidence: float | None = None,
    reason: Reason | None = None,
) -> None:
    for member in (case, *core.book.copies(case)):
        core.book.touch(member)
        if not member.current:
            continue
        core.publisher.recall(member)
        record = core.publisher.publish(member.event, source, label, confidence, core.scorer.model_version)
        member.revision, member.source, member.reason, member.label = (
            record["revision"],
            source,
            reason,
            label,
        )
        if reason:
            record["reason"] = reason
        if case.ruling:
            record["oracle"] = case.ruling.oracle


def _drop_ruling(core: Core, case: Case, *, keep_audit: bool = False) -> None:
    if case.ruling:
        core.state.training.answers[case.ruling.label] -= 1
        case.ruling = case.doubt = None
        if case.audit and not keep_audit:
            core.state.evidence.ledger.settle(case.audit, None)


def _is_spot_check(core: Core) -> bool:
    """A busy oracle sees only the least sure events. Error control needs a fair sample of the rest too."""
    probability = core.scorer.policy.audit_probability
    return probability > 0 and core.state.check_chance.draw() < probability


def _trim(core: Core, stage: Stage, limit: int, store: str | None) -> None:
    cases = core.book.stages[stage]
    while len(cases) > limit:
        discard(core, next(iter(cases.values())))
        if store:
            core.counts.evictions[store] += 1
