"""The entries of the answer log, retracted ones included: the newest resident, and the others cold."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from epical.engine.answers.cold import KEPT_SHARE, Residence
from epical.engine.store import discard
from epical.state import schemas
from epical.state.codec import Changes, Stored, encode
from epical.state.records import with_prefix

_PREFIX = "answer/"


@dataclass(slots=True, eq=False)
class LogEntry:
    origin: schemas.Origin
    label: str
    oracle: str
    by: str | None = None
    query_id: str | None = None
    """None also for an answer that a copy has kept, after the event that was asked about was erased."""
    decision_id: str | None = None
    serial: int = 0
    case: int = 0
    event_id: str = ""
    at: float = 0.0
    trusted: bool = True
    """It is the reference oracle's, or was not asked for."""
    probability: float = 1.0
    was_shelved: bool = False
    retracted: bool = False
    """It was undone, reversed, dropped with its label, or replaced by a later entry."""

    @property
    def was_asked_for(self) -> bool:
        """Otherwise the user or one of their people chose to give it."""
        return self.origin == "answer"


class ColdEntry(NamedTuple):
    serial: int
    event_id: str
    decision_id: str | None
    record: bytes


class Entries:
    """An entry may have a cold row though it is resident. That row is outdated."""

    def __init__(self, residence: Residence):
        self._cold, self._max_resident = residence.table(ColdEntry), residence.max_count
        self._resident: dict[int, LogEntry] = {}
        self._by_event_id: dict[str, list[int]] = {}
        self._changed: dict[int, bool] = {}
        """By serial, whether the entry still exists."""

    def restore(self, stored: Stored, take: Callable[[LogEntry], bool]) -> None:
        """`take` sees each entry, in no particular order, and returns whether it has changed it."""
        newest: list[ColdEntry] = []

        def overflow() -> Iterator[ColdEntry]:
            for _, record in with_prefix(_PREFIX, stored):
                if take(entry := _decode(record)):
                    self._changed[entry.serial], record = True, encode(schemas.Answer, entry)
                heappush(newest, _row(entry, record))
                if len(newest) > self._max_resident:
                    yield heappop(newest)

        self._cold.put(overflow())
        for row in sorted(newest):
            self._admit(_decode(row.record))

    def get(self, serial: int) -> LogEntry | None:
        if entry := self._resident.get(serial):
            return entry
        row = self._cold.get(serial)
        return _decode(row.record) if row else None

    def is_resident(self, serial: int) -> bool:
        return serial in self._resident

    def in_force(self, serial: int) -> LogEntry | None:
        entry = self.get(serial)
        return None if not entry or entry.retracted else entry

    def of_event(self, event_id: str) -> list[LogEntry]:
        return self._in_order(self._by_event_id.get(event_id, ()), self._cold.find("event_id", event_id))

    def of_decision(self, decision_id: str) -> list[LogEntry]:
        resident = [entry.serial for entry in self._resident.values() if entry.decision_id == decision_id]
        return self._in_order(resident, self._cold.find("decision_id", decision_id))

    def put(self, entry: LogEntry) -> None:
        """It is new, or has changed."""
        self._admit(entry)
        self._changed[entry.serial] = True

    def erase(self, event_id: str) -> bool:
        """Return whether the event had any."""
        entries = self.of_event(event_id)
        for serial in self._by_event_id.pop(event_id, ()):
            del self._resident[serial]
        if entries:
            self._cold.remove("event_id", event_id)
            self._changed |= {entry.serial: False for entry in entries}
        return bool(entries)

    def spill(self) -> None:
        if len(self._resident) <= self._max_resident:
            return
        oldest = list(
            islice(self._resident.values(), len(self._resident) - int(KEPT_SHARE * self._max_resident))
        )
        # Before they leave memory, since a fit's thread may be looking for them.
        self._cold.put(_row(each, encode(schemas.Answer, each)) for each in oldest)
        for entry in oldest:
            del self._resident[entry.serial]
            discard(self._by_event_id, entry.event_id, entry.serial)

    def changes(self) -> Changes:
        changed, self._changed = self._changed, {}
        return {
            f"{_PREFIX}{serial}": encode(schemas.Answer, self.get(serial)) if exists else None
            for serial, exists in changed.items()
        }

    def forget_changes(self) -> None:
        self._changed.clear()

    def _in_order(self, resident: Iterable[int], cold: Iterable[int]) -> list[LogEntry]:
        return list(filter(None, map(self.get, sorted({*resident, *cold}))))

    def _admit(self, entry: LogEntry) -> None:
        if entry.serial not in self._resident:
            self._by_event_id.setdefault(entry.event_id, []).append(entry.serial)
        self._resident[entry.serial] = entry


def _row(entry: LogEntry, record: bytes) -> ColdEntry:
    return ColdEntry(entry.serial, entry.event_id, entry.decision_id, record)


def _decode(record: bytes) -> LogEntry:
    return LogEntry(**vars(schemas.Answer.model_validate_json(record)))
