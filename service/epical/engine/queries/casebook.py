"""Every case, found by number, stage, event id, content or query id.

Only an answered case with no open query goes cold. Looking one up reads it, and `touch` makes it resident.
"""

import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from itertools import chain, groupby, islice
from operator import attrgetter

from epical.engine.answers.cold import KEPT_SHARE, Residence
from epical.engine.answers.entries import Entries, LogEntry
from epical.engine.counts import Counts
from epical.engine.labels.ids import count_absent
from epical.engine.messages import Moment
from epical.engine.queries.case_records import decode_case, decode_event, encode_case, header_of
from epical.engine.queries.cases import MOVES, Case, IssuedQuery, Move, QueryStatus, Stage
from epical.engine.queries.cold_cases import ColdCases
from epical.engine.store import Store, discard
from epical.events.event import Event
from epical.features.reader import EventReader
from epical.features.views import KeptEvent
from epical.state import schemas
from epical.state.codec import Changes, Stored
from epical.state.records import with_prefix
from epical.state.slots import Slots
from epical.task.schema import Task

_PREFIX = "case/"
_MIN_RELEASED_CASES = 2000
_FOLLOWED = frozenset({Stage.ASKED, Stage.SHELVED})
_UNSCORED = frozenset({Stage.COPY, Stage.RELEASED})


class Casebook:
    def __init__(
        self, task: Task, reader: EventReader, counts: Counts, entries: Entries, residence: Residence
    ):
        self.stages = _empty_stages(task, residence)
        self.by_number: dict[int, Case] = {}
        """This and `stages` hold the resident cases alone."""
        self.shelf, self._answered = self.stages[Stage.SHELVED], self.stages[Stage.ANSWERED]
        self.by_content: dict[int, list[Case]] = {}
        """The cases that a new event with this digest could follow: those asked or shelved."""
        self._by_event_id: dict[str, list[Case]] = {}
        self._by_query_id: dict[str, Case] = {}
        self._copies: dict[int, dict[int, Case]] = {}
        self._cold, self._slots = ColdCases(residence, reader, entries), Slots([])
        self._changed: dict[int, int | None] = {}
        """By slot, the number of the case that has it now."""
        self._unwritten: set[int] = set()
        """The slots among those that have no record, and so need no tombstone."""
        self._reader, self._counts, self._entries = reader, counts, entries

    def restore(self, stored: Stored) -> None:
        """After the answer log."""
        slots = array("q")

        def overflow() -> Iterator[tuple[schemas.Case, int, bytes]]:
            for key, record in with_prefix(_PREFIX, stored):
                slots.append(slot := int(key.removeprefix(_PREFIX)))
                header = header_of(record)
                is_recent = self._entries.is_resident(header.entered)
                if _may_go_cold(header) and not (is_recent and len(self._answered) < self._answered.capacity):
                    yield header, slot, record
                else:
                    self._admit(decode_case(header, slot, decode_event(header, record, self._reader)))

        self._cold.restore(overflow())
        self._slots = Slots(slots)
        for case in sorted(self.by_number.values(), key=attrgetter("entered")):
            self._leave(case)
            self._enter(case)
            if case.stage is Stage.ANSWERED:
                case.answer = self._entries.in_force(case.entered)

    def add(self, kept: KeptEvent, came: Moment | None = None) -> Case:
        number = self._counts.next_serial()
        case = Case(number, kept, self._slots.take(), entered=number, came=came or Moment())
        case.has_stored_embedding = self._reader.embed in kept.rows
        if case.slot not in self._changed:
            self._unwritten.add(case.slot)
        self._admit(case)
        self.touch(case)
        return case

    def move(self, case: Case, move: Move, leader: Case | None = None) -> None:
        before, after = MOVES[move]
        assert case.stage in before, f"a case that is {case.stage} cannot {move.name}"
        self.touch(case)
        self._leave(case)
        case.stage, case.entered = after, self._counts.next_serial()
        case.leader = leader.number if leader else None
        if after in _UNSCORED:
            case.kept.rows.clear()
            case.has_stored_embedding = False
        self._enter(case)

    def remove(self, case: Case) -> None:
        self.touch(case)
        self._dismiss(case)
        self._cold.remove(case)
        self._slots.free(case.slot)
        self._changed[case.slot] = None

    def touch(self, case: Case) -> None:
        """Whoever changes a case calls this, or else the change is lost."""
        if case.number in self.by_number or self._take_back(case):
            self._changed[case.slot] = case.number

    def add_query(self, case: Case, query: IssuedQuery) -> None:
        self.touch(case)
        case.queries.append(query)
        self._by_query_id[query.id] = case

    def remove_query(self, case: Case, query: IssuedQuery) -> None:
        self.touch(case)
        case.queries.remove(query)
        del self._by_query_id[query.id]

    def store_embeddings(self, cases: Iterable[Case]) -> None:
        """Those that were computed after their cases were stored."""
        for case in cases if self._reader.embed else ():
            if not case.has_stored_embedding and self._reader.embed in case.kept.rows:
                case.has_stored_embedding = True
                self.touch(case)

    def get(self, number: int) -> Case | None:
        return self.by_number.get(number) or self._cold.get(number)

    def __getitem__(self, number: int) -> Case:
        if (case := self.get(number)) is None:
            raise KeyError(number)
        return case

    def __iter__(self) -> Iterator[Case]:
        """Every case, by number. It reads all the cold ones, and those that are changed go cold again."""
        for number, _ in groupby(merge(sorted(self.by_number), self._cold.numbers())):
            if case := self.get(number):
                yield case
                self.spill()

    def of_entries(self, entries: Iterable[LogEntry]) -> Iterator[Case]:
        return (self[entry.case] for entry in entries)

    def event_of(self, number: int) -> KeptEvent | None:
        """For any thread."""
        case = self.by_number.get(number)
        return case.kept if case else self._cold.event_of(number)

    def with_event_id(self, event_id: str) -> list[Case]:
        """By number."""
        resident, cold = self._by_event_id.get(event_id, ()), self._cold.with_event_id(event_id)
        if not cold and len(resident) < 2:
            return list(resident)
        cases = [self[number] for number in sorted({*cold, *(case.number for case in resident)})]
        if len(cold) > 1:  # an id that is edited again and again would read them all each time
            for case in cases:
                self._take_back(case)
        return cases

    def with_query_id(self, query_id: str) -> tuple[Case, IssuedQuery] | None:
        resident = self._by_query_id.get(query_id)
        for case in [resident] if resident else map(self.__getitem__, self._cold.with_query_id(query_id)):
            for query in case.queries:
                if query.id == query_id:
                    return case, query
        return None

    def answered_with_digests(self, digests: set[int]) -> list[Case]:
        """In the order of their answers."""
        if not digests:
            return []
        cold = (self[number] for digest in digests for number in self._cold.with_digest(digest))
        found = {case for case in chain(self._answered.values(), cold) if case.digest in digests}
        return sorted((case for case in found if case.stage is Stage.ANSWERED), key=attrgetter("entered"))

    def count_absent(self, ids: Sequence[str]) -> int:
        """How many ids come before the first that has a case."""
        return min(count_absent(ids, self._by_event_id), self._cold.count_absent(ids))

    def current(self, event_id: str) -> Case | None:
        for case in self.with_event_id(event_id):
            if case.current:
                return case
        return None

    def answered(self, event: Event) -> Case | None:
        """The case that holds an answer about this id with this content."""
        for case in self.with_event_id(event.id):
            if case.answer and case.digest == event.digest:
                return case
        return None

    def copies(self, case: Case) -> list[Case]:
        copies = self._copies.get(case.number)
        return list(copies.values()) if copies else []

    def among(self, stage: Stage, numbers: Iterable[int]) -> list[Case]:
        find = self.get if stage is Stage.ANSWERED else self.by_number.get
        return [case for case in map(find, numbers) if case and case.stage is stage]

    def shelved_events(self) -> list[KeptEvent]:
        return [case.kept for case in self.shelf.values()]

    @property
    def answered_bytes(self) -> int:
        return self._answered.bytes + self._cold.bytes

    def drop_audits(self) -> None:
        for case in self:
            if case.audits:
                case.audits = []
                self.touch(case)

    def refresh_features(self) -> None:
        """For when the settings for reading events have changed."""
        for case in self:
            digest = self._reader.digest(case.event)
            if digest != case.digest or case.has_stored_embedding:
                self.touch(case)
                case.kept.event, case.has_stored_embedding = case.event._replace(digest=digest), False
                case.kept.rows.clear()
        self.by_content.clear()
        followed = (case for stage in _FOLLOWED for case in self.stages[stage].values())
        for case in sorted(followed, key=attrgetter("entered")):
            self.by_content.setdefault(case.digest, []).append(case)

    def spill(self) -> None:
        """Let the oldest answers go cold, if there are too many. No change may be half made."""
        answered = self._answered
        if len(answered) <= answered.capacity:
            return
        surplus = len(answered) - int(KEPT_SHARE * answered.capacity)
        oldest = list(islice(filter(_may_go_cold, answered.values()), surplus))
        self._cold.put(oldest)  # before they leave memory, since a fit's thread may be looking for them
        for case in oldest:
            self._dismiss(case)

    def changes(self) -> Changes:
        changed = {
            f"{_PREFIX}{slot}": encode_case(self[number]) if number else None
            for slot, number in sorted(self._changed.items())
            if number or slot not in self._unwritten
        }
        self.forget_changes()
        return changed

    def forget_changes(self) -> None:
        self._changed.clear()
        self._unwritten.clear()

    def _take_back(self, case: Case) -> bool:
        if was_cold := self._cold.take_back(case):
            self._admit(case)
        return was_cold

    def _admit(self, case: Case) -> None:
        self.by_number[case.number] = case
        self._by_event_id.setdefault(case.event_id, []).append(case)
        for query in case.queries:
            self._by_query_id[query.id] = case
        self._enter(case)

    def _dismiss(self, case: Case) -> None:
        self._leave(case)
        del self.by_number[case.number]
        discard(self._by_event_id, case.event_id, case)
        for query in case.queries:
            del self._by_query_id[query.id]

    def _enter(self, case: Case) -> None:
        self.stages[case.stage].add(case)
        if case.stage in _FOLLOWED:
            self.by_content.setdefault(case.digest, []).append(case)
        elif case.leader is not None:
            self._copies.setdefault(case.leader, {})[case.number] = case

    def _leave(self, case: Case) -> None:
        self.stages[case.stage].remove(case)
        if case.stage in _FOLLOWED:
            discard(self.by_content, case.digest, case)
        elif case.leader is not None:
            del self._copies[case.leader][case.number]
            if not self._copies[case.leader]:
                del self._copies[case.leader]


def _empty_stages(task: Task, residence: Residence) -> dict[Stage, Store[Case]]:
    """The budget bounds the cases that are asked."""
    max_counts = {
        Stage.WAITING: task.limits.provisional,
        Stage.SHELVED: task.limits.shelf,
        Stage.COPY: task.limits.copies,
        Stage.RELEASED: max(_MIN_RELEASED_CASES, task.budget.max_open_queries),
    }
    return {stage: Store[Case](count, task.limits.store_bytes) for stage, count in max_counts.items()} | {
        Stage.ASKED: Store[Case](sys.maxsize, sys.maxsize),
        Stage.ANSWERED: Store[Case](residence.max_count, residence.max_bytes),
    }


def _may_go_cold(case: Case | schemas.Case) -> bool:
    return case.stage == Stage.ANSWERED and not (case.queries and case.queries[-1].status == QueryStatus.OPEN)
