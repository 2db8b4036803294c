"""Every case, found by stage, event id, content or query id."""

import sys
from collections.abc import Iterable
from operator import attrgetter
from typing import TypeVar

from service.control.audits import Audit
from service.control.trust import Vote
from service.engine.controller import Prediction
from service.engine.counts import Counts
from service.engine.messages import Moment
from service.engine.queries.cases import MOVES, Case, IssuedQuery, Move, Stage
from service.engine.store import Store
from service.events.event import Event
from service.features.reader import EventReader
from service.features.views import KeptEvent
from service.state import schemas
from service.state.codec import Changes, Stored, build, encode, under
from service.state.slots import Slots
from service.task.schema import Task

Key = TypeVar("Key")

_PREFIX = "case/"
_MIN_RELEASED_CASES = 2000


class Casebook:
    def __init__(self, task: Task, reader: EventReader, counts: Counts, stored: Stored):
        self.stages = _empty_stages(task)
        self.shelf = self.stages[Stage.SHELVED]
        self.by_number: dict[int, Case] = {}
        self.by_event_id: dict[str, list[Case]] = {}
        self.by_query_id: dict[str, tuple[Case, IssuedQuery]] = {}
        self.by_content: dict[int, list[Case]] = {}
        """The cases that a new event with this digest could follow: those asked or shelved."""
        self._copies: dict[int, dict[int, Case]] = {}
        self._changed: set[int] = set()
        self._counts = counts
        saved = {slot: _decode_case(packed, reader) for slot, packed in under(_PREFIX, stored).items()}
        self._slots = Slots(_PREFIX, {case.number: slot for slot, case in saved.items()})
        for case in sorted(saved.values(), key=attrgetter("number")):
            self._index(case)
        for case in sorted(saved.values(), key=attrgetter("entered")):
            self._enter(case)

    def add(self, kept: KeptEvent, came: Moment | None = None) -> Case:
        number = self._counts.next_serial()
        case = Case(number, kept, entered=number, came=came or Moment())
        self._index(case)
        self._enter(case)
        self.touch(case)
        return case

    def move(self, case: Case, move: Move, leader: Case | None = None) -> None:
        before, after = MOVES[move]
        assert case.stage in before, f"a case that is {case.stage} cannot {move.name}"
        self._leave(case)
        case.stage, case.entered = after, self._counts.next_serial()
        case.leader = leader.number if leader else None
        if after in (Stage.COPY, Stage.RELEASED):
            case.kept.rows.clear()
        self._enter(case)
        self.touch(case)

    def remove(self, case: Case) -> None:
        self._leave(case)
        del self.by_number[case.number]
        _discard(self.by_event_id, case.event_id, case)
        for query in case.queries:
            del self.by_query_id[query.id]
        if case.number in self._slots:
            self.touch(case)
        else:
            self._changed.discard(case.number)

    def touch(self, case: Case) -> None:
        self._changed.add(case.number)

    def current(self, event_id: str) -> Case | None:
        return next((case for case in self.by_event_id.get(event_id, ()) if case.current), None)

    def answered(self, event: Event) -> Case | None:
        """The case that holds an answer about this id with this content."""
        same_id = self.by_event_id.get(event.id, ())
        return next((case for case in same_id if case.answer and case.digest == event.digest), None)

    def copies(self, case: Case) -> list[Case]:
        return list(self._copies.get(case.number, {}).values())

    def among(self, stage: Stage, numbers: Iterable[int]) -> list[Case]:
        return [self.stages[stage][number] for number in numbers if number in self.stages[stage]]

    def shelved_events(self) -> list[KeptEvent]:
        return [case.kept for case in self.shelf.values()]

    def drop_audits(self) -> None:
        for case in self.by_number.values():
            if case.audits:
                case.audits = []
                self.touch(case)

    def refresh_digests(self, reader: EventReader) -> None:
        """For when the settings for reading events have changed."""
        for case in sorted(self.by_number.values(), key=attrgetter("entered")):
            self._leave(case)
            case.kept.event = case.event._replace(digest=reader.digest(case.event))
            self._enter(case)
            self.touch(case)

    def changes(self) -> Changes:
        changed, self._changed = sorted(self._changed), set()
        return self._slots.changes({number: _encode_case(self.by_number.get(number)) for number in changed})

    def _index(self, case: Case) -> None:
        self.by_number[case.number] = case
        self.by_event_id.setdefault(case.event_id, []).append(case)
        self.by_query_id.update((query.id, (case, query)) for query in case.queries)

    def _enter(self, case: Case) -> None:
        self.stages[case.stage].add(case)
        if case.stage in (Stage.ASKED, Stage.SHELVED):
            self.by_content.setdefault(case.digest, []).append(case)
        elif case.leader is not None:
            self._copies.setdefault(case.leader, {})[case.number] = case

    def _leave(self, case: Case) -> None:
        self.stages[case.stage].remove(case)
        if case.stage in (Stage.ASKED, Stage.SHELVED):
            _discard(self.by_content, case.digest, case)
        elif case.leader is not None:
            del self._copies[case.leader][case.number]
            if not self._copies[case.leader]:
                del self._copies[case.leader]


def _empty_stages(task: Task) -> dict[Stage, Store[Case]]:
    """The budget bounds the cases that are asked, and nothing bounds those that are answered."""
    max_counts = {
        Stage.WAITING: task.limits.provisional,
        Stage.SHELVED: task.limits.shelf,
        Stage.COPY: task.limits.copies,
        Stage.RELEASED: max(_MIN_RELEASED_CASES, task.budget.max_open_queries),
    }
    bounded = {stage: Store[Case](count, task.limits.store_bytes) for stage, count in max_counts.items()}
    return {stage: bounded.get(stage, Store[Case](sys.maxsize, sys.maxsize)) for stage in Stage}


def _discard(index: dict[Key, list[Case]], key: Key, case: Case) -> None:
    index[key].remove(case)
    if not index[key]:
        del index[key]


def _encode_case(case: Case | None) -> bytes | None:
    return encode(schemas.Case, case) + b"\n" + case.event.payload if case else None


def _decode_case(packed: bytes, reader: EventReader) -> Case:
    header, _, payload = packed.partition(b"\n")
    fields = schemas.Case.model_validate_json(header).model_dump()
    return Case(
        kept=reader.keep(Event(fields.pop("event_id"), payload, fields.pop("digest"))),
        stage=Stage(fields.pop("stage")),
        queries=build(list[IssuedQuery], fields.pop("queries")),
        audits=build(list[Audit], fields.pop("audits")),
        votes=build(list[Vote], fields.pop("votes")),
        prediction=Prediction(**prediction) if (prediction := fields.pop("prediction")) else None,
        came=Moment(*fields.pop("came")),
        **fields,
    )
