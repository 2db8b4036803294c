"""Open queries, each lent to one person at a time."""

import heapq
import itertools
import time
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field

from oracle_adapters.contract import Query

SKIP_REST_SECONDS = 60.0

_Place = tuple[float, int, str]


@dataclass(slots=True)
class _Entry:
    query: Query
    priority: float
    arrival: int
    holder: str | None = None
    queued: bool = False
    skipped_at: dict[str, float] = field(default_factory=dict)

    @property
    def place(self) -> _Place:
        return -self.priority, self.arrival, self.query.id


@dataclass(slots=True)
class _Hand:
    query_ids: list[str] = field(default_factory=list)
    expires_at: float = 0.0


class LeaseQueue:
    """Hands out the highest priority first, in logarithmic time. The caller holds the lock.

    All of a person's leases expire together, `lease_seconds` after they were last heard from.
    """

    def __init__(self, lease_seconds: float, clock: Callable[[], float] = time.monotonic):
        self._lease_seconds = lease_seconds
        self._clock = clock
        self._entries: dict[str, _Entry] = {}
        self._hands: dict[str, _Hand] = {}
        self._arrivals = itertools.count()
        # It holds ids only, so a removed query's fields go at once; its place is dropped when popped.
        self._heap: list[_Place] = []

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, query_id: str) -> bool:
        return query_id in self._entries

    def add(self, query: Query) -> None:
        if query.id not in self._entries:
            entry = self._entries[query.id] = _Entry(query, query.priority, next(self._arrivals))
            self._enqueue(entry)

    def remove(self, query_id: str) -> Query | None:
        entry = self._entries.pop(query_id, None)
        if entry is None:
            return None
        self._take_from_holder(entry)
        if len(self._heap) > 2 * len(self._entries) + 100:
            self._rebuild_heap()
        return entry.query

    def reorder(self, priorities: Mapping[str, float]) -> None:
        """What a person holds already keeps its place."""
        for query_id, priority in priorities.items():
            if entry := self._entries.get(query_id):
                entry.priority = priority
        self._rebuild_heap()

    def holder(self, query_id: str) -> str | None:
        self._expire()
        return self._entries[query_id].holder

    def held_by_others(self, person: str) -> int:
        return sum(len(hand.query_ids) for name, hand in self._hands.items() if name != person)

    def lease(self, person: str, count: int, barred: Container[str] = ()) -> list[Query]:
        """Renew what `person` holds and top it up to `count`, never with a query whose id is `barred`."""
        self._expire()
        hand = self._renew(person)
        passed_over = []
        while len(hand.query_ids) < count and (entry := self._pop_free()):
            # A repeat is meant for a second person, but only if there is one.
            is_own_repeat = entry.query.avoid == person and len(self._hands) > 1
            if person in entry.skipped_at or is_own_repeat or entry.query.id in barred:
                passed_over.append(entry)
            else:
                self._hand_over(entry, person, len(hand.query_ids))
        for entry in passed_over:
            if not hand.query_ids and entry.query.id not in barred and self._has_rested(entry, person):
                self._hand_over(entry, person, 0)
            else:
                self._enqueue(entry)
        return [self._entries[query_id].query for query_id in hand.query_ids[:count]]

    def lend_next(self, person: str, query_id: str) -> Query:
        """Put a query that nobody else holds at the front of this person's hand."""
        entry = self._entries[query_id]
        self._take_from_holder(entry)
        self._renew(person)
        self._hand_over(entry, person, 0)
        return entry.query

    def skip(self, person: str, query_id: str) -> None:
        """It comes back to this person only after a rest, and when nothing else is left."""
        if entry := self._entries.get(query_id):
            entry.skipped_at[person] = self._clock()
            if entry.holder == person:
                self._take_from_holder(entry)
                self._enqueue(entry)

    def _has_rested(self, entry: _Entry, person: str) -> bool:
        skipped_at = entry.skipped_at.get(person)
        return skipped_at is None or self._clock() - skipped_at >= SKIP_REST_SECONDS

    def _renew(self, person: str) -> _Hand:
        hand = self._hands.setdefault(person, _Hand())
        hand.expires_at = self._clock() + self._lease_seconds
        return hand

    def _expire(self) -> None:
        now = self._clock()
        for person in [name for name, hand in self._hands.items() if hand.expires_at <= now]:
            for query_id in self._hands.pop(person).query_ids:
                self._entries[query_id].holder = None
                self._enqueue(self._entries[query_id])

    def _hand_over(self, entry: _Entry, person: str, position: int) -> None:
        entry.holder = person
        entry.skipped_at.pop(person, None)
        self._hands[person].query_ids.insert(position, entry.query.id)

    def _take_from_holder(self, entry: _Entry) -> None:
        if entry.holder is not None:
            self._hands[entry.holder].query_ids.remove(entry.query.id)
            entry.holder = None

    def _enqueue(self, entry: _Entry) -> None:
        if not entry.queued:
            entry.queued = True
            heapq.heappush(self._heap, entry.place)

    def _rebuild_heap(self) -> None:
        self._heap = [entry.place for entry in self._entries.values() if entry.queued]
        heapq.heapify(self._heap)

    def _entry_at(self, place: _Place) -> _Entry | None:
        _, arrival, query_id = place
        entry = self._entries.get(query_id)
        return entry if entry and entry.arrival == arrival else None

    def _pop_free(self) -> _Entry | None:
        while self._heap:
            if entry := self._entry_at(heapq.heappop(self._heap)):
                entry.queued = False
                if entry.holder is None:
                    return entry
        return None
