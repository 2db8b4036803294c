"""Watches the shelf for an epiphany, and follows one up.

A label from where the guard expects none is a hint. A probe then asks again about a shelved event like it.
If that gets a label too, each group on the shelf is probed. Where a group's probe gets one, its least sure
events are revisited. Once those replies are in, the rest of the group leaves the shelf and the guard lifts.
"""

from math import ceil

from service.engine import moves
from service.engine.cases import Case, Purpose, Stage
from service.engine.core import Core
from service.engine.shelf.grouping import group_vectors
from service.engine.shelf.similarity import most_similar

SCREENFUL = 20
_MIN_EPIPHANY_EVENTS = 3
_MAX_REVISITS_PER_GROUP = 8
_LABELS_PER_REFUSAL = 4
_PROBE_EVERY_EVENTS = 1000
_MAX_PROBE_INTERVALS = 20
_BACKGROUND_ANSWERS = 500


def shelf_groups(core: Core, cases: list[Case]) -> list[list[Case]]:
    background = core.book.vectors(core.book.log[-_BACKGROUND_ANSWERS:])
    groups = group_vectors(core.book.vectors(cases), background if len(background) else None)
    return [[cases[row] for row in rows] for rows in groups]


def show_screenful(core: Core, newest: Case) -> None:
    if core.router.simulated and core.learner.guard and core.counts.abstentions % SCREENFUL == 0:
        core.router.show(_most_like(core, newest, SCREENFUL))
        core.counts.screenfuls += 1


def take_hint(core: Core, answered: Case) -> None:
    """The guard is sometimes wrong, so each probe that fails makes the next need more hints."""
    watch = core.state.watch
    watch.hints += 1
    if watch.hints**2 > watch.failed_probes and _may_probe(core):
        _probe(core, min(_most_like(core, answered, 5), key=lambda case: len(case.questions)))


def probe_if_due(core: Core, *, at_end: bool = False) -> None:
    """An epiphany may give no hint: the region's events may have stopped coming."""
    watch = core.state.watch
    interval = 1 if at_end else _PROBE_EVERY_EVENTS * min(1 + watch.failed_probes, _MAX_PROBE_INTERVALS)
    if not core.shelf:
        watch.probed_at_event = core.counts.events
    elif core.counts.events >= watch.probed_at_event + interval and _may_probe(core):
        _probe(core, core.state.check_chance.pick(list(core.shelf.values()), 1)[0])


def take_refusal(core: Core, case: Case) -> None:
    watch = core.state.watch
    if watch.groups:
        watch.refused.append(case.number)
    else:
        watch.failed_probes += 1


def follow_up(core: Core, labelled: Case) -> None:
    """A probe has got a label."""
    watch = core.state.watch
    if not watch.groups:
        groups = shelf_groups(core, [*core.shelf.values(), labelled])
        watch.groups = [[case.number for case in group] for group in groups]
        for group in groups:
            if labelled not in group and core.room(reserved=True):
                _probe(core, group[0])
    numbers = next((group for group in watch.groups if labelled.number in group), [])
    members = [case for case in core.book.among(Stage.SHELVED, numbers) if not case.open_question]
    if members:
        scores = dict(zip(members, core.scorer.score(core.book.vectors(members)), strict=True))
        members.sort(key=lambda case: scores[case].reverting_weight)
    count = min(_MAX_REVISITS_PER_GROUP, ceil(len(members) / 2), core.room(reserved=True))
    for case in members[:count]:
        core.router.ask(case, Purpose.REVISIT, moves.CHECK_PRIORITY, core.router.first)


def conclude(core: Core) -> bool:
    """Lift the guard if the follow-up is complete or the shelf is empty. Return whether it was."""
    watch = core.state.watch
    if not (watch.groups or (core.learner.guard and not core.shelf)) or _is_asking(core):
        return False
    decided, refused = 0, set(watch.refused)
    for numbers in watch.groups:
        labelled = len(core.book.among(Stage.ANSWERED, numbers))
        if labelled and labelled >= _LABELS_PER_REFUSAL * len(refused.intersection(numbers)):
            decided += len(numbers)
            for case in core.book.among(Stage.SHELVED, numbers):
                if case.number not in refused and case.number in core.shelf:
                    moves.set_aside(core, case)
    if decided >= _MIN_EPIPHANY_EVENTS:
        core.counts.epiphanies += 1
        watch.failed_probes = 0
    watch.groups, watch.refused = [], []
    core.learner.rebuild_guard()
    return True


def _may_probe(core: Core) -> bool:
    is_plain = core.task.learner.preset or core.task.learner.passive
    if not core.shelf or is_plain or core.state.watch.groups:
        return False
    return core.room(reserved=True) > 0 and not _is_asking(core)


def _is_asking(core: Core) -> bool:
    return any(case.questions and case.questions[-1].is_open for case in core.shelf.values())


def _probe(core: Core, case: Case) -> None:
    core.state.watch.hints, core.state.watch.probed_at_event = 0, core.counts.events
    core.router.ask(case, Purpose.PROBE, moves.CHECK_PRIORITY, core.router.first)


def _most_like(core: Core, case: Case, count: int) -> list[Case]:
    shelved = list(core.shelf.values())
    rows = most_similar(core.book.vector(case), core.book.vectors(shelved), count)
    return [shelved[row] for row in rows]
