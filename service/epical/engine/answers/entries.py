"""The entries of the answer log, retracted ones included. All are in the state, and the newest in memory."""

from collections.abc import Iterable
from dataclasses import dataclass

from epical.engine.store import discard, surplus
from epical.state import schemas
from epical.state.codec import encode
from epical.state.index import ANSWER_PREFIX, By
from epical.state.table import StateTable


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
    is_outdated: bool = False
    retracted: bool = False
    """It was undone, reversed, dropped with its label, or replaced by a later entry."""

    @property
    def was_asked_for(self) -> bool:
        """Otherwise the user or one of their people chose to give it."""
        return self.origin == "answer"


class Entries:
    def __init__(self, table: StateTable, cache_size: int):
        self._table, self._cache_size = table, cache_size
        self._cached: dict[int, LogEntry] = {}
        self._by_event_id: dict[str, list[int]] = {}
        self._changed: set[int] = set()

    def get(self, serial: int) -> LogEntry | None:
        """For any thread."""
        if entry := self._cached.get(serial):
            return entry
        record = self._table.get(f"{ANSWER_PREFIX}{serial}")
        return LogEntry(**vars(schemas.Answer.model_validate_json(record))) if record else None

    def in_force(self, serial: int) -> LogEntry | None:
        entry = self.get(serial)
        return None if not entry or entry.retracted else entry

    def of_event(self, event_id: str) -> list[LogEntry]:
        return self._in_order(
            self._by_event_id.get(event_id, ()), self._table.find(By.ANSWER_EVENT, event_id)
        )

    def of_decision(self, decision_id: str) -> list[LogEntry]:
        cached = [entry.serial for entry in self._cached.values() if entry.decision_id == decision_id]
        return self._in_order(cached, self._table.find(By.ANSWER_DECISION, decision_id))

    def put(self, entry: LogEntry) -> None:
        """It is new, or has changed."""
        if entry.serial not in self._cached:
            self._by_event_id.setdefault(entry.event_id, []).append(entry.serial)
        self._cached[entry.serial] = entry
        self._changed.add(entry.serial)

    def erase(self, event_id: str) -> bool:
        """Return whether the event had any."""
        entries = self.of_event(event_id)
        for serial in self._by_event_id.pop(event_id, ()):
            del self._cached[serial]
            self._changed.discard(serial)
        self._table.write({f"{ANSWER_PREFIX}{entry.serial}": None for entry in entries})
        return bool(entries)

    def spill(self) -> None:
        oldest = surplus(self._cached.values(), len(self._cached), self._cache_size)
        # Before they leave memory, since a fit's thread may be looking for them.
        self._write(self._changed.intersection(entry.serial for entry in oldest))
        for entry in oldest:
            del self._cached[entry.serial]
            discard(self._by_event_id, entry.event_id, entry.serial)

    def save(self) -> None:
        self._write(self._changed)

    def _write(self, serials: set[int]) -> None:
        self._table.write(
            {f"{ANSWER_PREFIX}{each}": encode(schemas.Answer, self._cached[each]) for each in sorted(serials)}
        )
        self._changed -= serials

    def _in_order(self, cached: Iterable[int], stored: Iterable[int]) -> list[LogEntry]:
        return list(filter(None, map(self.get, sorted({*cached, *stored}))))
