"""The answered cases that have left memory.

A case that has come back keeps its rows, which are then outdated. So `Casebook` looks in memory first.
"""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakValueDictionary

from epical.engine.answers.cold import Residence
from epical.engine.answers.entries import Entries
from epical.engine.queries.case_records import decode_case, decode_event, encode_case, header_of
from epical.engine.queries.cases import Case
from epical.engine.queries.id_filter import IdFilter
from epical.events.sizes import chunks
from epical.features.reader import EventReader
from epical.features.views import KeptEvent
from epical.state import schemas

_RECORDS_AT_ONCE = 1000


class ColdCase(NamedTuple):
    number: int
    event_id: str
    digest: int
    slot: int
    record: bytes


class ColdQuery(NamedTuple):
    serial: int
    id: str
    case: int


class ColdCases:
    def __init__(self, residence: Residence, reader: EventReader, entries: Entries):
        self.bytes = 0
        """Of their events."""
        self._cases, self._queries = residence.table(ColdCase), residence.table(ColdQuery)
        self._reader, self._entries = reader, entries
        self._ids: IdFilter | None = None
        self._in_use: WeakValueDictionary[int, Case] = WeakValueDictionary()
        """So that a case is never two objects at once."""
        self._events_in_use: WeakValueDictionary[int, KeptEvent] = WeakValueDictionary()

    def restore(self, records: Iterable[tuple[schemas.Case, int, bytes]]) -> None:
        """Each comes with its header and its slot."""
        for some in chunks(records, lambda each: len(each[2]), _RECORDS_AT_ONCE):
            self.bytes += sum(len(record) - record.index(b"\n") - 1 for _, _, record in some)
            self._put(some)

    def put(self, cases: Sequence[Case]) -> None:
        for some in chunks(cases, attrgetter("size"), _RECORDS_AT_ONCE):
            self._put([(case, case.slot, encode_case(case)) for case in some])
        for case in cases:
            self._in_use[case.number], self._events_in_use[case.number] = case, case.kept
            self.bytes += case.kept.size()

    def take_back(self, case: Case) -> bool:
        """It is to be resident. Return whether it was cold, and not gone."""
        if was_cold := self._in_use.pop(case.number, None) is not None:
            case.size = case.kept.size()
            self.bytes -= case.size
        return was_cold

    def remove(self, case: Case) -> None:
        if self._may_hold(case.event_id) and self._cases.get(case.number):
            self._cases.remove("number", case.number)
            self._queries.remove("case", case.number)
            self._events_in_use.pop(case.number, None)

    def get(self, number: int) -> Case | None:
        if (case := self._in_use.get(number)) or not (row := self._cases.get(number)):
            return case
        header = header_of(row.record)
        case = self._in_use[number] = decode_case(header, row.slot, self._event(header, row.record))
        case.answer = self._entries.in_force(case.entered)
        return case

    def event_of(self, number: int) -> KeptEvent | None:
        """For any thread."""
        if (kept := self._events_in_use.get(number)) or not (row := self._cases.get(number)):
            return kept
        return self._event(header_of(row.record), row.record)

    def numbers(self) -> Iterator[int]:
        return self._cases.numbers()

    def with_event_id(self, event_id: str) -> list[int]:
        return self._cases.find("event_id", event_id) if self._may_hold(event_id) else []

    def with_digest(self, digest: int) -> list[int]:
        return self._cases.find("digest", digest)

    def with_query_id(self, query_id: str) -> list[int]:
        return [row.case for row in map(self._queries.get, self._queries.find("id", query_id)) if row]

    def count_absent(self, ids: Sequence[str]) -> int:
        """How many ids come before the first that has a case here."""
        for place in self._ids.candidates(ids) if self._ids else ():
            if self._cases.find("event_id", ids[place]):
                return place
        return len(ids)

    def _put(self, records: Sequence[tuple[Case | schemas.Case, int, bytes]]) -> None:
        self._ids = self._ids or IdFilter()
        for case, _, _ in records:
            self._ids.add(case.event_id)
        self._cases.put(
            ColdCase(case.number, case.event_id, case.digest, slot, record) for case, slot, record in records
        )
        self._queries.put(
            ColdQuery(query.serial, query.id, case.number) for case, _, _ in records for query in case.queries
        )

    def _may_hold(self, event_id: str) -> bool:
        return self._ids is not None and self._ids.may_hold(event_id)

    def _event(self, header: schemas.Case, record: bytes) -> KeptEvent:
        return self._events_in_use.setdefault(header.number, decode_event(header, record, self._reader))
