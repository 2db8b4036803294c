"""Scores provisional events again as the model improves, and spends the budget on the most useful."""

from heapq import nlargest

from service.control.error_control import ASK_ALL
from service.engine import moves
from service.engine.cases import Case, Purpose, Stage
from service.engine.core import Core
from service.engine.scorer import Score
from service.models.guard import UNDECIDED

_ROWS_AT_ONCE = 1000
_RANKED_CASES = 1000
_QUERIES_AT_ONCE = 25
"""Few enough that the model learns between one batch and the next."""
_CLEARED_AT_ONCE = 100
_MAX_CLEARED = 20_000
"""Their list is one record of the state. Any more wait for the next review."""
_REVISED_GUESSES = 100
_SURE_ENOUGH = 0.6
"""Under this confidence a guess would flip back and forth."""

Scored = list[tuple[Case, Score]]


def review_if_due(core: Core) -> None:
    """Often enough to matter, and seldom enough that a review costs about as much as scoring the stream."""
    backlog, waiting = core.state.backlog, len(core.book.stages[Stage.WAITING]) + core.router.backlog
    replies = min(200, max(10, core.counts.answers // 20)) if core.router.backlog else 1
    stream_moved_on = backlog.events_since_review >= waiting / 2 > 0
    if stream_moved_on or backlog.replies_since_review >= replies:
        review(core, gradual=bool(core.router.backlog) and not stream_moved_on)


def review(core: Core, *, gradual: bool = False, final: bool = False) -> None:
    backlog = core.state.backlog
    backlog.cleared = []
    cases = [*_withdrawable(core), *core.book.stages[Stage.WAITING].values()]
    if _lacks_events(core):
        _stand_in_for_events(core, cases)
    scored = _scored(core, cases)
    unsure = _settle_sure(core, _next_instalment(core, scored) if gradual else scored)
    _revise_guesses(core, scored, final=final)
    wanted = [(moves.usefulness(score), case.number) for case, score in unsure if _may_ask(case)]
    backlog.ranking = [number for _, number in sorted(wanted)[-_RANKED_CASES:]]
    if backlog.replies_since_review:
        core.publisher.effects.priorities = {
            question.id: moves.usefulness(score)
            for case, score in scored
            if (question := case.open_question) and question.priority < moves.CHECK_PRIORITY
        }
    backlog.events_since_review = backlog.replies_since_review = 0


def spend(core: Core) -> bool:
    """Audit what is cleared, then ask about the best of the ranking. Return whether any of that was taken."""
    released = _release_cleared(core)
    ranking, cleared = core.state.backlog.ranking, core.state.backlog.cleared
    count = min(len(ranking), _QUERIES_AT_ONCE, core.room())
    best = core.book.among(Stage.WAITING, [ranking.pop() for _ in range(count)])
    for case, score in _settle_sure(core, _scored(core, best)):
        if not _may_ask(case):
            continue
        if leaders := core.book.by_content.get(case.event.digest):
            moves.follow(core, case, leaders[0], score)
        elif core.room():
            moves.ask(core, case, Purpose.LABEL, moves.usefulness(score), core.router.first, score)
    core.budget.spending.contended = bool(ranking or cleared) and not core.room()
    return released or count > 0


def _release_cleared(core: Core) -> bool:
    cleared, released = core.state.backlog.cleared, False
    while cleared and _can_pay_for_audit(core):
        some = core.book.among(Stage.WAITING, cleared[:_CLEARED_AT_ONCE])
        del cleared[:_CLEARED_AT_ONCE]
        _settle_sure(core, _scored(core, some))
        released = True
    return released


def _can_pay_for_audit(core: Core) -> bool:
    return not core.scorer.policy.audit_probability or core.budget.has_spare_audit(core.router.open_count)


def _release(core: Core, case: Case, score: Score) -> None:
    """No audit is drawn that the budget cannot pay for: left unasked, it would count as a mistake."""
    cleared = core.state.backlog.cleared
    if case.open_question or _can_pay_for_audit(core):
        moves.place(core, case, score, core.scorer.impute_or_audit(score))
    elif len(cleared) < _MAX_CLEARED:
        cleared.append(case.number)


def _withdrawable(core: Core) -> list[Case]:
    """Queries for learning that still wait for the first oracle. A check stays: it is a fair sample."""
    return [
        case
        for case in core.book.stages[Stage.ASKED].values()
        if len(case.questions) == 1
        and case.questions[0].priority < moves.CHECK_PRIORITY
        and case.questions[0].oracle not in core.router.simulated
    ]


def _may_ask(case: Case) -> bool:
    return case.stage is Stage.WAITING and case.reason != "expired"


def _lacks_events(core: Core) -> bool:
    """Whether error control has lately seen more replies than new events."""
    backlog = core.state.backlog
    return core.task.learner.target is not None and backlog.replies_since_review > backlog.events_since_review


def _stand_in_for_events(core: Core, cases: list[Case]) -> None:
    """Error control learns how sure the model is from new events. While none come, it reads the backlog.

    Only while nothing is imputed: after that the backlog holds the hard events alone.
    """
    scorer = core.scorer
    if not cases or min(scorer.policy.thresholds) < ASK_ALL:
        return
    for _, score in _scored(core, cases[:: 1 + len(cases) // _ROWS_AT_ONCE]):
        if score.guard_margin <= UNDECIDED:
            scorer.tally.reverting_weights.append(score.reverting_weight)
            scorer.tally.sensitivities.append(score.sensitivity)
    core.steer(refit=True)


def _next_instalment(core: Core, scored: Scored) -> Scored:
    """Leave out the sure cases, all but the surest: one for each answer, if error control has weighed it.

    Else a young model would impute a whole backlog, before further answers could correct it.
    """
    sure = [entry for entry in scored if not core.scorer.in_disagreement(entry[1], core.counts.events)]
    sure.sort(key=lambda entry: -entry[1].reverting_weight)
    control = core.state.evidence.control
    answers = control.answers_since_alarm if core.task.learner.target else len(core.book.log)
    later = {case for case, _ in sure[answers:]}
    return [(case, score) for case, score in scored if case not in later]


def _revise_guesses(core: Core, scored: Scored, *, final: bool) -> None:
    """A few at a time, the surest first: one answer can flip thousands, and someone waits for its commit."""
    labels = core.task.labels
    flipped = [(case, score) for case, score in scored if case.reason and case.label != labels[score.label]]
    if not final:
        clear = [(case, score) for case, score in flipped if score.confidence >= _SURE_ENOUGH]
        flipped = nlargest(_REVISED_GUESSES, clear, key=lambda entry: entry[1].confidence)
    for case, score in flipped:
        if case.reason and case.number in core.book.by_number:
            moves.guess(core, case, case.reason, score)


def _scored(core: Core, cases: list[Case]) -> Scored:
    scores: list[Score] = []
    for first in range(0, len(cases), _ROWS_AT_ONCE):
        scores += core.scorer.score(core.book.vectors(cases[first : first + _ROWS_AT_ONCE]))
    return list(zip(cases, scores, strict=True))


def _settle_sure(core: Core, scored: Scored) -> Scored:
    """Settle those that need no query, and return those that do."""
    unsure = []
    for case, score in scored:
        if case.number not in core.book.by_number:
            continue
        if not case.current:
            moves.discard(core, case)
        elif not core.scorer.in_disagreement(score, core.counts.events):
            _release(core, case, score)
        elif case.stage is Stage.WAITING and score.guard_margin > UNDECIDED:
            moves.hold(core, case, score)
        else:
            unsure.append((case, score))
    return unsure
