"""The queue that people see, kept from an engine's effects as the labelling page keeps it."""

from collections.abc import Iterable
from math import inf

from epical.engine.engine import Engine
from epical.engine.messages import Input, LabelRecord
from oracle_adapters import Query
from oracle_adapters.leases import LeaseQueue


class Team:
    def __init__(self, engine: Engine):
        self.queue = LeaseQueue(lease_seconds=inf, state={})
        self.records: dict[str, LabelRecord] = {}
        """The newest for each event."""
        self._engine = engine

    def step(self, inputs: Iterable[Input], now: float = 0.0) -> None:
        effects = self._engine.step(inputs, now)
        self.records |= {record["id"]: record for record in effects.labels}
        for query in effects.queries:
            self.queue.add(query)
        for _, query_id in effects.withdrawn:
            self.queue.remove(query_id)
        if effects.priorities:
            self.queue.reorder(effects.priorities)

    def take(self, count: int) -> list[Query]:
        queries = self.queue.lease("team", count)
        for query in queries:
            self.queue.remove(query.id)
        return queries
