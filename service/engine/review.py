"""Scores provisional events again as the model improves, and spends the budget on the most useful."""

from collections.abc import Iterator

from service.engine import moves
from service.engine.cases import Case, Purpose, Stage
from service.engine.core import Core
from service.engine.scorer import Score
from service.learning.guard import UNDECIDED

_ROWS_AT_ONCE = 1000
_RANKED_CASES = 1000
_QUERIES_AT_ONCE = 25
"""Few enough that the model learns between one batch and the next."""


def is_due(core: Core) -> bool:
    """Often enough to matter, and seldom enough that a review costs about as much as scoring the stream."""
    backlog, waiting = core.state.backlog, len(core.book.stages[Stage.WAITING]) + core.router.backlog
    replies = min(200, max(10, len(core.book.log) // 20)) if core.router.backlog else 1
    return backlog.events_since_review >= waiting / 2 > 0 or backlog.replies_since_review >= replies


def review(core: Core) -> None:
    backlog = core.state.backlog
    cases = [*core.book.stages[Stage.WAITING].values(), *_withdrawable(core)]
    wanted = [(moves.usefulness(score), case.number) for case, score in _still_wanted(core, cases)]
    backlog.ranking = [number for _, number in sorted(wanted)[-_RANKED_CASES:]]
    backlog.events_since_review = backlog.replies_since_review = 0


def spend(core: Core) -> bool:
    """Ask about the best of the ranking. Return whether there was anything to spend on."""
    ranking = core.state.backlog.ranking
    count = min(len(ranking), _QUERIES_AT_ONCE, core.room())
    best = core.book.among(Stage.WAITING, [ranking.pop() for _ in range(count)])
    for case, score in _still_wanted(core, best):
        if leaders := core.book.by_content.get(case.event.digest):
            moves.follow(core, case, leaders[0], score)
        elif core.room():
            moves.ask(core, case, Purpose.LABEL, moves.usefulness(score), core.router.first, score)
    core.budget.spending.contended = bool(ranking) and not core.room()
    return count > 0


def _withdrawable(core: Core) -> list[Case]:
    """Queries for learning that still wait for the first oracle. A check stays: it is a fair sample."""
    return [
        case
        for case in core.book.stages[Stage.ASKED].values()
        if len(case.questions) == 1
        and case.questions[0].priority < moves.CHECK_PRIORITY
        and case.questions[0].oracle not in core.router.simulated
    ]


def _still_wanted(core: Core, cases: list[Case]) -> Iterator[tuple[Case, Score]]:
    """Settle those that need no query, and yield the waiting ones that do."""
    scorer, events = core.scorer, core.counts.events
    for first in range(0, len(cases), _ROWS_AT_ONCE):
        some = [case for case in cases[first : first + _ROWS_AT_ONCE] if case.number in core.book.by_number]
        for case, score in zip(some, scorer.score(core.book.vectors(some)) if some else (), strict=True):
            if case.number not in core.book.by_number:
                continue
            if not case.current:
                moves.discard(core, case)
            elif not scorer.in_disagreement(score, events):
                moves.place(core, case, score, scorer.impute_or_audit(score))
            elif case.stage is Stage.WAITING and score.guard_margin > UNDECIDED:
                moves.hold(core, case, score)
            else:
                if case.reason:
                    moves.guess(core, case, case.reason, score)
                if case.stage is Stage.WAITING and case.reason != "expired":
                    yield case, score
