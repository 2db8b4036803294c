"""Events as they come and go: duplicates, edits, erasures, and labels that the user already has."""

from service.engine import moves
from service.engine.cases import Ruling
from service.engine.core import Core
from service.engine.ids import count_absent
from service.engine.messages import Erasure, KnownLabels, Refusal
from service.events.columns import Columns
from service.events.event import Event

WARM_START = "warm_start"


def count_new(core: Core, events: Columns[Event]) -> int:
    """How many of the first events have an id not met before, and no case with their content to follow."""
    ids, _, digests = events.fields
    book = core.book
    return min(
        core.ids.count_new(ids), count_absent(ids, book.by_event_id), count_absent(digests, book.by_content)
    )


def settle_known_id(core: Core, event: Event) -> bool:
    """Return whether the event needs nothing more: it is a duplicate, or its content has an answer."""
    case = core.book.current(event.id)
    last = core.ids.get(event.id)
    if (case.event.digest if case else last and last[0]) == event.digest:
        core.counts.duplicates += 1
        return True
    if case:
        core.publisher.recall(case)
        case.current = False
        core.book.touch(case)
        if not case.ruling:
            moves.discard(core, case)
    for earlier in core.book.by_event_id.get(event.id, ()):
        if earlier.event.digest == event.digest and earlier.ruling:
            core.counts.events += 1
            earlier.event, earlier.current, earlier.source = event, True, None
            moves.announce_ruling(core, earlier)
            return True
    return False


def erase(core: Core, erasure: Erasure) -> None:
    for case in list(core.book.by_event_id.get(erasure.event_id, ())):
        if case.current:
            core.publisher.recall(case)
        core.router.close(case)
        for question in case.questions:
            core.router.recall(question)
        if case.questions or case.ruling:
            core.learner.purge_lessons()
        if case.number in core.book.by_number:
            moves.discard(core, case)
    if core.task.learner.rule.imputed_weight:
        core.learner.purge_lessons()
    core.publisher.erase(erasure)


def warm_start(core: Core, known: KnownLabels) -> Refusal | None:
    """All or nothing. A label that is already in the answer log is not learned again.

    An event's last row counts. It replaces an earlier warm start's label, but never an oracle's.
    """
    if unknown := [label for label in known.labels if label not in core.learner.numbers]:
        return Refusal(known, "unknown_label", f"{repr(unknown[0])[:80]} is not one of the labels")
    last_rows = {(event.id, event.digest): row for row, event in enumerate(known.batch.events)}
    # Such files are often sorted by label, which an online learner takes for drift.
    for row in core.state.check_chance.shuffled(list(last_rows.values())):
        event, ruling = known.batch.events[row], Ruling(known.labels[row], WARM_START)
        same_id = core.book.by_event_id.get(event.id, ())
        case = next((case for case in same_id if case.ruling and case.event.digest == event.digest), None)
        if case is None:
            case = core.book.add(event, known.batch.vectors.row(row))
            case.current = False
        if case.ruling is None or (case.ruling.oracle == WARM_START and case.ruling != ruling):
            moves.rule(core, case, ruling)
    return None
