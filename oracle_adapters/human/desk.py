"""Deals each query to one labeller at a time, and takes their answer however late it comes."""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from oracle_adapters.contract import Answer, OracleContext, Query, Reply, Retraction
from oracle_adapters.desk import Desk, DeskError, Empty, Item
from oracle_adapters.leases import LeaseQueue, holder_at
from oracle_adapters.questions import Label
from oracle_adapters.recent import Recent

ASK_AGAIN_WAIT_SECONDS = 2.0

_TOO_LATE = (
    "That event has since been labelled by someone else or on another page, corrected, decided or erased, "
    "or its question is too old. Its label stays as it is."
)
_TAKEN = "That event has since gone to someone else, or to another page of yours."


class HumanDesk(Desk):
    """Stores only its leases: the service holds the open queries and the answers."""

    def __init__(self, context: OracleContext, queue: LeaseQueue):
        self._context = context
        self._queue = queue
        self._changed = threading.Condition()
        # One person's commits run in turn, so a double submit waits for the first. Others' overlap.
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._stands = Recent[dict[str, bool]]()
        """By query id and who answered it: False once undone. Two may answer, if a lease has run out."""
        self._event_ids = Recent[str]()
        """By query id, for those that were dealt. It outlasts a withdrawal, so that undo still works."""
        self._undone_by = Recent[str]()
        """By event id: who gets the query that follows an undo."""
        self._asked_again = Recent[str]()
        """By event id: the id of that query."""

    def submit(self, queries: Sequence[Query]) -> None:
        with self._changed:
            for query in queries:
                if query.id in self._stands or query.id in self._queue:
                    continue
                self._queue.add(query)
                if holder := self._undone_by.pop(query.event_id, None):
                    self._queue.lend_next(holder, query.id)
                    self._asked_again[query.event_id] = query.id
                    self._changed.notify_all()

    def poll(self) -> Sequence[Reply]:
        return []

    def withdraw(self, query_ids: Sequence[str]) -> None:
        with self._changed:
            for query_id in query_ids:
                self._queue.remove(query_id)

    def reorder(self, priorities: Mapping[str, float]) -> None:
        with self._changed:
            self._queue.reorder(priorities)

    def lease(self, person: str, count: int, seat: str = "") -> Sequence[Item] | Empty:
        holder = holder_at(person, seat)
        with self._changed:
            items = [self._item(query) for query in self._queue.lease(holder, count)]
            return items or self._why_empty(holder)

    def release(self, person: str, seat: str | None = None) -> None:
        with self._changed:
            if seat is None:
                self._queue.end_leases_of(person)
            else:
                self._queue.end_lease(holder_at(person, seat))

    def holders(self) -> Collection[str]:
        with self._changed:
            return self._queue.people()

    def recall(self, query_id: str, event_id: str, person: str) -> None:
        """Make an answer from before a restart one that can be undone."""
        with self._changed:
            self._stands.setdefault(query_id, {}).setdefault(person, True)
            self._event_ids[query_id] = event_id

    def answer(self, person: str, item_id: str, label: Label | None) -> None:
        """Even a double submit is committed: only the service knows whether the first still stands."""
        with self._turn(person):
            with self._changed:
                self._queue.lend_next(person, item_id)  # If the lease has lapsed, deal it to nobody else now.
            if self._context.commit([Answer(item_id, label, by=person)]):
                raise DeskError(_TOO_LATE)
            with self._changed:
                self._queue.remove(item_id)
                self._stands.setdefault(item_id, {})[person] = True

    def skip(self, person: str, item_id: str) -> None:
        with self._changed:
            self._queue.skip(person, item_id)

    def undo(self, person: str, item_id: str, seat: str = "") -> Item | None:
        holder = holder_at(person, seat)
        with self._turn(person):
            with self._changed:
                if item_id in self._queue:
                    return self._take_back(holder, item_id)
                stands, event_id = self._stands.get(item_id, {}).get(person), self._event_ids.get(item_id, "")
                if stands is None:
                    raise DeskError(_TOO_LATE)
                if not stands:
                    return self._take_back(holder, self._asked_again.get(event_id))
                self._asked_again.pop(event_id, None)
                self._undone_by[event_id] = holder
            is_refused = self._context.commit([Retraction(item_id, by=person)])
            with self._changed:
                if is_refused:
                    self._undone_by.pop(event_id, None)
                    raise DeskError(_TOO_LATE)
                self._stands.setdefault(item_id, {})[person] = False
                self._changed.wait_for(lambda: event_id in self._asked_again, ASK_AGAIN_WAIT_SECONDS)
                return self._take_back(holder, self._asked_again.get(event_id))

    def _turn(self, person: str) -> threading.Lock:
        with self._changed:
            return self._turns[person]

    def _take_back(self, holder: str, query_id: str | None) -> Item | None:
        """Without an id, the query that follows an undo has yet to come, and is kept for this holder."""
        if query_id is None:
            return None
        if query := self._queue.lend_next(holder, query_id):
            return self._item(query)
        raise DeskError(_TAKEN if query_id in self._queue else _TOO_LATE)

    def _item(self, query: Query) -> Item:
        self._event_ids[query.id] = query.event_id
        return Item(query.id, query.fields)

    def _why_empty(self, holder: str) -> Empty:
        held = self._queue.held_by_others(holder)
        if skipped := len(self._queue) - held:
            return Empty(f"You skipped all that is left ({skipped}). Skipped items come back after a minute.")
        if held:
            return Empty(f"Other labellers, or your other open pages, hold all that is left ({held}).")
        return Empty(
            "No question is open. The model is sure enough, another oracle is being asked first, "
            "or no events are coming in."
        )
