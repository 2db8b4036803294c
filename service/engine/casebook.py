"""Every case, found by stage, event id, content or query id."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from service.compact_json import pack
from service.engine.cases import Case, Question, Stage
from service.engine.counts import Counts
from service.events.event import Event
from service.features.reader import EventReader
from service.features.vectors import Vector, Vectors
from service.state.codec import Changes, Stored, under, unpack
from service.state.slots import Slots

_PREFIX = "case/"
_entered = attrgetter("entered")


class Casebook:
    def __init__(self, reader: EventReader, counts: Counts, stored: Stored):
        self.stages: dict[Stage, dict[int, Case]] = {stage: {} for stage in Stage}
        """Each in the order of arrival, by case number."""
        self.log: list[Case] = []
        """The answered cases again, in the same order, for drawing at random."""
        self.by_number: dict[int, Case] = {}
        self.by_event_id: dict[str, list[Case]] = {}
        self.by_query_id: dict[str, tuple[Case, Question]] = {}
        self.by_content: dict[int, list[Case]] = {}
        """The cases that a new event with this digest could follow: those asked or shelved."""
        self._copies: dict[int, dict[int, Case]] = {}
        self._vectors: dict[int, Vector] = {}
        self._changed: set[int] = set()
        self._reader = reader
        self._counts = counts
        saved = {slot: _unpack_case(packed) for slot, packed in under(_PREFIX, stored).items()}
        self._slots = Slots(_PREFIX, {case.number: slot for slot, case in saved.items()})
        for case in sorted(saved.values(), key=attrgetter("number")):
            self._index(case)
        for case in sorted(self.by_number.values(), key=_entered):
            self._enter(case)

    def add(self, event: Event, vector: Vector | None) -> Case:
        number = self._counts.next_serial()
        case = Case(number, event, entered=number)
        if vector is not None:
            self._vectors[number] = vector
        self._index(case)
        self._enter(case)
        self.touch(case)
        return case

    def move(self, case: Case, stage: Stage, leader: Case | None = None) -> None:
        self._leave(case)
        case.stage, case.entered = stage, self._counts.next_serial()
        case.leader = leader.number if leader else None
        self._enter(case)
        self.touch(case)

    def remove(self, case: Case) -> None:
        self._leave(case)
        del self.by_number[case.number]
        _discard(self.by_event_id, case.event.id, case)
        for question in case.questions:
            del self.by_query_id[question.id]
        self.drop_vector(case)
        if case.number in self._slots:
            self.touch(case)
        else:
            self._changed.discard(case.number)

    def touch(self, case: Case) -> None:
        self._changed.add(case.number)

    def current(self, event_id: str) -> Case | None:
        return next((case for case in self.by_event_id.get(event_id, ()) if case.current), None)

    def copies(self, case: Case) -> list[Case]:
        return list(self._copies.get(case.number, {}).values())

    def place_in_log(self, entered: int) -> int:
        return bisect_left(self.log, entered, key=_entered)

    def vector(self, case: Case) -> Vector:
        if case.number not in self._vectors:
            self._vectors[case.number] = self._reader.vectors([case.event]).row(0)
        return self._vectors[case.number]

    def vectors(self, cases: Sequence[Case]) -> Vectors:
        missing = [case for case in cases if case.number not in self._vectors]
        if missing:
            read = self._reader.vectors([case.event for case in missing])
            self._vectors.update((case.number, read.row(row)) for row, case in enumerate(missing))
        return Vectors.stack([self._vectors[case.number] for case in cases])

    def drop_vector(self, case: Case) -> None:
        self._vectors.pop(case.number, None)

    def refresh_digests(self) -> None:
        """For when the settings for reading events have changed."""
        self.by_content.clear()
        for case in sorted(self.by_number.values(), key=_entered):
            case.event = case.event._replace(digest=self._reader.digest(case.event))
            if case.stage in (Stage.ASKED, Stage.SHELVED):
                self.by_content.setdefault(case.event.digest, []).append(case)
            self.touch(case)

    def among(self, stage: Stage, numbers: Iterable[int]) -> list[Case]:
        return [self.stages[stage][number] for number in numbers if number in self.stages[stage]]

    def changes(self) -> Changes:
        changed, self._changed = sorted(self._changed), set()
        return self._slots.changes({number: _pack_case(self.by_number.get(number)) for number in changed})

    def _index(self, case: Case) -> None:
        self.by_number[case.number] = case
        self.by_event_id.setdefault(case.event.id, []).append(case)
        self.by_query_id.update((question.id, (case, question)) for question in case.questions)

    def _enter(self, case: Case) -> None:
        self.stages[case.stage][case.number] = case
        if case.stage is Stage.ANSWERED:
            self.log.append(case)
        elif case.stage in (Stage.ASKED, Stage.SHELVED):
            self.by_content.setdefault(case.event.digest, []).append(case)
        elif case.leader is not None:
            self._copies.setdefault(case.leader, {})[case.number] = case

    def _leave(self, case: Case) -> None:
        del self.stages[case.stage][case.number]
        if case.stage is Stage.ANSWERED:
            del self.log[self.place_in_log(case.entered)]
        elif case.stage in (Stage.ASKED, Stage.SHELVED):
            _discard(self.by_content, case.event.digest, case)
        elif case.leader is not None:
            del self._copies[case.leader][case.number]
            if not self._copies[case.leader]:
                del self._copies[case.leader]


def _discard(index: dict[str, list[Case]] | dict[int, list[Case]], key: str | int, case: Case) -> None:
    cases = index[key]  # type: ignore[index]
    cases.remove(case)
    if not cases:
        del index[key]  # type: ignore[arg-type]


def _pack_case(case: Case | None) -> bytes | None:
    """A line of JSON, then the event as it came."""
    if case is None:
        return None
    header = replace(case, event=(case.event.id, "", case.event.digest))  # type: ignore[arg-type]
    return pack(header) + b"\n" + case.event.payload


def _unpack_case(packed: bytes) -> Case:
    header, _, payload = packed.partition(b"\n")
    case = unpack(Case, header)
    case.event = case.event._replace(payload=payload)
    return case
