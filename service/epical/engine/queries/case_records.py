"""The cases in the state. Each record is a line of JSON, and then the event as it came."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from operator import attrgetter
from weakref import WeakValueDictionary

import numpy as np

from epical.control.audits import Audit
from epical.control.trust import Vote
from epical.engine.answers.entries import Entries
from epical.engine.controller import Prediction
from epical.engine.messages import Moment
from epical.engine.queries.cases import Case, IssuedQuery, Stage
from epical.events.event import Event
from epical.features.reader import EventReader
from epical.features.views import KeptEvent
from epical.state import schemas
from epical.state.codec import build, encode
from epical.state.index import CASE_PREFIX, By, Term
from epical.state.slots import Slots
from epical.state.table import StateTable


class CaseRecords:
    def __init__(self, table: StateTable, reader: EventReader, entries: Entries):
        self.slots = Slots(table.find_all(By.CASE_NUMBER))
        self.in_memory: dict[int, Case] = {}
        """By slot, the cases that the casebook holds. Their records may be outdated."""
        self._table, self._reader, self._entries = table, reader, entries
        self._lent: WeakValueDictionary[int, Case] = WeakValueDictionary()
        """By slot, the others that somebody still refers to, so that a case is never two objects at once."""
        self._events: WeakValueDictionary[int, KeptEvent] = WeakValueDictionary()
        """By number, likewise."""

    def open_cases(self) -> list[Case]:
        return list(filter(self.take_back, filter(None, map(self.read, self._table.find_all(By.OPEN_STAGE)))))

    def find(self, by: By, term: Term) -> Iterator[Case]:
        """Among those that are not in memory."""
        return filter(
            None, (self.read(slot) for slot in self._table.find(by, term) if slot not in self.in_memory)
        )

    def read(self, slot: int) -> Case | None:
        if (case := self._lent.get(slot)) or not (found := self._decode(slot)):
            return case
        case = self._lent[slot] = _case(*found, int(slot))
        case.answer = self._entries.in_force(case.entered) if case.stage is Stage.ANSWERED else None
        return case

    def event_of(self, number: int) -> KeptEvent | None:
        """For any thread."""
        if kept := self._events.get(number):
            return kept
        found = filter(None, map(self._decode, self._table.find(By.CASE_NUMBER, number)))
        return next((kept for header, kept in found if header.number == number), None)

    def write(self, cases: Iterable[Case]) -> None:
        self._table.write(
            {
                f"{CASE_PREFIX}{case.slot}": encode(schemas.Case, case) + b"\n" + case.event.payload
                for case in sorted(cases, key=attrgetter("slot"))
            }
        )

    def let_go(self, case: Case) -> None:
        self._lent[case.slot], self._events[case.number] = case, case.kept

    def take_back(self, case: Case) -> bool:
        """Return whether it still exists."""
        return self._lent.get(case.slot) is case and self._lent.pop(case.slot) is case

    def remove(self, case: Case) -> None:
        self._table.write({f"{CASE_PREFIX}{case.slot}": None})
        self._events.pop(case.number, None)
        self.slots.free(case.slot)

    def _decode(self, slot: int) -> tuple[schemas.Case, KeptEvent] | None:
        if not (record := self._table.get(f"{CASE_PREFIX}{slot}")):
            return None
        line, _, payload = record.partition(b"\n")
        header = schemas.Case.model_validate_json(line)
        return header, self._events.setdefault(header.number, _event(header, payload, self._reader))


def _event(header: schemas.Case, payload: bytes, reader: EventReader) -> KeptEvent:
    kept = reader.keep(Event(header.event_id, payload, header.digest))
    if header.embedding and reader.embed:
        kept.keep_rows({reader.embed: np.frombuffer(b64decode(header.embedding), "<f4")[None]})
    return kept


def _case(header: schemas.Case, kept: KeptEvent, slot: int) -> Case:
    """Without its answer, which is in the log."""
    fields = header.model_dump(exclude={"event_id", "digest"})
    return Case(
        kept=kept,
        slot=slot,
        stage=Stage(fields.pop("stage")),
        queries=build(list[IssuedQuery], fields.pop("queries")),
        audits=build(list[Audit], fields.pop("audits")),
        votes=build(list[Vote], fields.pop("votes")),
        prediction=build(Prediction, prediction) if (prediction := fields.pop("prediction")) else None,
        came=Moment(*fields.pop("came")),
        has_stored_embedding=bool(fields.pop("embedding")),
        **fields,
    )
