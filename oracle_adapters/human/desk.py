"""One answer a query, from whichever labeller holds its lease."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from oracle_adapters.contract import Answer, OracleContext, Query, Reply, Retraction
from oracle_adapters.desk import Desk, DeskError, Empty, Item
from oracle_adapters.leases import LeaseQueue
from oracle_adapters.recent import Recent

ASK_AGAIN_WAIT_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class _Given:
    event_id: str
    person: str
    label: str | None
    undone: bool = False


class HumanDesk(Desk):
    """Keeps nothing durable of its own: the service holds the open queries and the answers."""

    def __init__(self, context: OracleContext, queue: LeaseQueue):
        self._context = context
        self._queue = queue
        self._changed = threading.Condition()
        # One person's commits run in turn, so a double submit waits for the first. Others' overlap.
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._committing: dict[str, Query | None] = {}
        self._given = Recent[_Given]()
        self._undone_by = Recent[str]()
        """By event id: who gets the query that follows an undo."""
        self._asked_again = Recent[str]()
        """By event id: the id of that query."""

    def submit(self, queries: Sequence[Query]) -> None:
        with self._changed:
            for query in queries:
                if query.id in self._given or query.id in self._committing or query.id in self._queue:
                    continue
                self._queue.add(query)
                if person := self._undone_by.pop(query.event_id, None):
                    self._queue.lend_next(person, query.id)
                    self._asked_again[query.event_id] = query.id
                    self._changed.notify_all()

    def poll(self) -> Sequence[Reply]:
        return []

    def withdraw(self, query_ids: Sequence[str]) -> None:
        with self._changed:
            for query_id in query_ids:
                self._queue.remove(query_id)
                if query_id in self._committing:
                    self._committing[query_id] = None

    def reorder(self, priorities: Mapping[str, float]) -> None:
        with self._changed:
            self._queue.reorder(priorities)

    def lease(self, person: str, count: int) -> Sequence[Item] | Empty:
        with self._changed:
            return [_item(query) for query in self._queue.lease(person, count)] or self._why_empty(person)

    def answer(self, person: str, item_id: str, label: str | None) -> None:
        if label is not None and label not in self._context.labels:
            raise DeskError(f"{label!r} is not one of the task's labels.")
        with self._turn(person):
            with self._changed:
                given = self._given.get(item_id)
                if given and given.person == person and not given.undone:
                    if given.label == label:
                        return
                    event_id = given.event_id
                else:
                    event_id = self._take(person, item_id).event_id
            try:
                self._context.commit([Answer(item_id, label, by=person)])
            except BaseException:
                self._give_back(person, item_id)
                raise
            with self._changed:
                self._committing.pop(item_id, None)
                self._given[item_id] = _Given(event_id, person, label)

    def skip(self, person: str, item_id: str) -> None:
        with self._changed:
            self._queue.skip(person, item_id)

    def undo(self, person: str, item_id: str) -> Item | None:
        with self._turn(person):
            with self._changed:
                if item_id in self._queue:
                    return self._lend_again(person, item_id)
                given = self._given.get(item_id)
                if given is None or given.person != person:
                    raise DeskError("That can no longer be undone here. Search for the event to correct it.")
                if given.undone:
                    return self._lend_again(person, self._asked_again.get(given.event_id))
                self._asked_again.pop(given.event_id, None)
                self._undone_by[given.event_id] = person
            self._context.commit([Retraction(item_id)])
            with self._changed:
                self._given[item_id] = replace(given, undone=True)
                self._changed.wait_for(lambda: given.event_id in self._asked_again, ASK_AGAIN_WAIT_SECONDS)
                return self._lend_again(person, self._asked_again.get(given.event_id))

    def _turn(self, person: str) -> threading.Lock:
        with self._changed:
            return self._turns[person]

    def _is_free_for(self, person: str, query_id: str) -> bool:
        return query_id in self._queue and self._queue.holder(query_id) in (None, person)

    def _take(self, person: str, query_id: str) -> Query:
        """A lapsed lease still counts while nobody else has the item, so a slow answer is not wasted."""
        if query_id in self._queue and not self._is_free_for(person, query_id):
            raise DeskError("Your lease on that item ran out, and another labeller has it now.")
        query = self._queue.remove(query_id)
        if query is None:
            raise DeskError("That item has been settled, and needs no answer any more.")
        self._committing[query_id] = query
        return query

    def _give_back(self, person: str, query_id: str) -> None:
        with self._changed:
            if query := self._committing.pop(query_id, None):
                self._queue.add(query)
                self._queue.lend_next(person, query_id)

    def _lend_again(self, person: str, query_id: str | None) -> Item | None:
        if query_id is None or not self._is_free_for(person, query_id):
            return None
        return _item(self._queue.lend_next(person, query_id))

    def _why_empty(self, person: str) -> Empty:
        held = self._queue.held_by_others(person)
        if skipped := len(self._queue) - held:
            return Empty(f"You skipped all that is left ({skipped}). Skipped items come back after a minute.")
        if held:
            return Empty(f"Other labellers hold all that is left ({held}).")
        return Empty("No question is open. Either the model is sure enough, or no events are coming in.")


def _item(query: Query) -> Item:
    return Item(query.id, query.fields)
