"""A person labels an event unasked. Every event with the same content follows."""

from collections.abc import Callable

from epical.engine.answers.log import LogEntry
from epical.engine.core import Core, Part
from epical.engine.messages import Correction, CurrentRecord, Refusal
from epical.engine.moves import Moves
from epical.engine.queries.cases import Case, Stage
from epical.events.event import Event
from epical.label_space import key_of


class Corrections(Part):
    def __init__(self, core: Core, moves: Moves, is_edit: Callable[[Event], bool]):
        super().__init__(core)
        self._moves, self._is_edit = moves, is_edit

    def take(self, correction: Correction) -> Refusal | None:
        if (label := key_of(correction.label)) not in self._labels:
            return Refusal.of_label(correction, correction.label)
        if not self._is_allowed(correction, correction.event_id):
            return Refusal(correction, "not_allowed", "only someone who decides may change another's label")
        if not (case := self._case(correction.event_id, correction.event)):
            is_known = self._publisher.recent.find(correction.event_id)
            cause = "has been edited since this record" if is_known else "is no longer among the recent ones"
            return Refusal(correction, "unknown_event", f"the event {cause}")
        last = case.answer
        if not last or (last.origin, last.label, last.by) != ("correction", label, correction.by):
            self._correct(case, correction)
        return None

    def _correct(self, case: Case, correction: Correction) -> None:
        moves, book = self._moves, self._book
        alike = self._ids.with_digest(case.digest)
        others = [each for each in alike if each != case.event_id and self._is_allowed(correction, each)]
        self._evidence.overturned += sum(
            self._overturns(correction, each) for each in (case.event_id, *others)
        )
        if case.leader is not None:
            self._answer(book[case.leader], correction)
        self._answer(case, correction)
        for twin in filter(None, map(self._case, others)):
            if twin.stage is Stage.WAITING and not (twin.queries or twin.audits or book.copies(twin)):
                moves.copy(twin, case)
            elif twin.stage is not Stage.COPY and not _stands(twin.answer, correction):
                self._answer(twin, correction)

    def _answer(self, case: Case, correction: Correction) -> None:
        self._moves.answer(
            case, LogEntry("correction", key_of(correction.label), correction.oracle, correction.by)
        )

    def _is_allowed(self, correction: Correction, event_id: str) -> bool:
        return correction.decides or self._rights.may_correct(event_id, correction.by)

    def _overturns(self, correction: Correction, event_id: str) -> bool:
        """Whether it finds a wholly wrong label among those that the bound covers."""
        last, found = self._ids.get(event_id), self._publisher.recent.find(event_id)
        is_covered = last and last.is_unchecked and last.era >= self._counts.covered_era
        if not (is_covered and found and (label := found.record["label"]) is not None):
            return False
        return key_of(label) not in self._labels or self._labels.error_of(label, correction.label) == 1

    def _case(self, event_id: str, given: Event | None = None) -> Case | None:
        if case := self._book.current(event_id):
            return case
        event = given._replace(digest=self._reader.digest(given)) if given else self._recall(event_id)
        if not event or self._is_edit(event):  # in a pool, the new content has no record at first
            return None
        return self._book.add(self._reader.keep(event._replace(digest=self._reader.digest(event))))

    def _recall(self, event_id: str) -> Event | None:
        """From the history. A forgotten id is remembered again, so that its revisions rise."""
        if (found := self._publisher.recent.find(event_id)) and not self._ids.get(event_id):
            record = CurrentRecord.of(found.record)
            self._publisher.resume(found.event, record)
        return found.event if found else None


def _stands(answer: LogEntry | None, correction: Correction) -> bool:
    """What the reference said of this very event does, as the same content may have meant otherwise then."""
    return bool(
        answer and answer.trusted and (answer.was_asked_for or answer.label == key_of(correction.label))
    )
