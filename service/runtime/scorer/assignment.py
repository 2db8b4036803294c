"""A scorer's work on the partitions that it holds, from one rebalance to the next.

Each partition has a transactional id and state of its own, so its next owner fences the last at once.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing
from typing import Any

import orjson
from kafka import TopicPartition

from service.engine.scale_out.referrals import pack_referral
from service.engine.scale_out.scorer import PartitionScorer
from service.features.reader import EventReader
from service.monitoring.vitals import Vitals
from service.runtime.batching import BatchSize
from service.runtime.scorer.model_reader import ModelReader
from service.state.checksums import Checksums
from service.task.schema import Task
from service.transport.kafka.bulk import Record
from service.transport.kafka.clients import Clients
from service.transport.kafka.cursor import Cursor, name_of
from service.transport.kafka.handover import scorer_writer, unheard_offsets
from service.transport.kafka.inputs import read_events
from service.transport.kafka.outputs import output_records
from service.transport.kafka.topics import count_partitions, read_state
from service.transport.kafka.writer import Writer

WAIT_SECONDS = 0.025
OFFSET_KEY = "offset"

LEAD_SHARE = 0.02
"""Scorers may be ahead of the learner by this share of the events that it has seen, since a young model and
its policy change fast. Without a limit, audits would find a drift only after the whole backlog."""
MIN_LEAD_EVENTS = 100
MAX_LEAD_EVENTS = 200_000


class _PartitionState:
    def __init__(
        self,
        task: Task,
        partition: TopicPartition,
        writer: Writer,
        records: Mapping[str, bytes],
        reached: int,
    ):
        self.name, self.writer, self.checksums = name_of(partition), writer, Checksums()
        self.prefix = f"{self.name}/"
        own = {key.removeprefix(self.prefix): v for key, v in records.items() if key.startswith(self.prefix)}
        self.stored = self.checksums.open(own, task)
        self.offset: int = orjson.loads(self.stored.get(OFFSET_KEY, b"-1"))
        self.outdated: dict[str, bytes | None] = {}
        if reached > self.offset:  # one process has served the task since, so these ids are out of date
            self.outdated, self.stored, self.offset = dict.fromkeys(self.stored), {}, reached


class Assignment:
    def __init__(self, task: Task, reader: EventReader, clients: Clients, model: ModelReader, vitals: Vitals):
        self._task, self._reader, self._clients = task, reader, clients
        self._model, self._vitals = model, vitals
        self._states: dict[TopicPartition, _PartitionState] = {}
        self._scorers: dict[TopicPartition, PartitionScorer] = {}
        self._batch_size = BatchSize()
        self._opened = ExitStack()

    def open(self, numbers: Collection[int], seed: int) -> None:
        task, clients, topics = self._task, self._clients, self._task.topics
        writers = {
            TopicPartition(topics.events, number): self._opened.enter_context(
                closing(scorer_writer(clients, task, number))
            )
            for number in numbers
        }
        records = read_state(clients, topics.scorers, as_writer=True)
        self._model.catch_up()  # only now: see `dismiss_scorers`
        self._partition_count = count_partitions(clients, topics.events)
        reached = self._model.offsets
        if not all(f"{name_of(partition)}/{OFFSET_KEY}" in records for partition in writers):
            # If the state was lost, the learner's offsets alone would repeat what it has yet to read.
            reached = reached | unheard_offsets(clients, task, reached)
        for partition, writer in writers.items():
            state = _PartitionState(task, partition, writer, records, reached.get(name_of(partition), -1))
            self._states[partition] = state
            self._scorers[partition] = PartitionScorer(
                task, self._model.mirror, partition.partition, self._partition_count, seed, state.stored
            )
            state.stored = {}
        self._cursor = Cursor(clients, {topics.events: "events"}, self._vitals, only=numbers)
        self._opened.callback(self._cursor.close)
        self._cursor.seek({state.name: state.offset for state in self._states.values() if state.offset >= 0})
        self._first_offsets = dict(self._cursor.offsets)

    def work(self, *, may_impute: bool) -> bool:
        """Score one poll. Return False if every partition waits for the learner."""
        update = self._model.mirror.update
        assert update
        lead = min(max(MIN_LEAD_EVENTS, LEAD_SHARE * update.events), MAX_LEAD_EVENTS)
        share = max(1, int(lead / self._partition_count))
        ahead = [each for each in self._states if may_impute and self._lead(each) >= share]
        self._cursor.hold_back(ahead)
        most = min(self._batch_size.events, share) if may_impute else self._batch_size.events
        fetched = self._cursor.poll(most, WAIT_SECONDS if len(ahead) < len(self._states) else 0)
        for partition, offset in self._cursor.offsets.items():
            if offset != self._states[partition].offset:
                self._commit(partition, fetched.get(partition, []), offset, may_impute)
        self._vitals.state_bytes = sum(state.checksums.total_bytes for state in self._states.values())
        return len(ahead) < len(self._states)

    def close(self) -> None:
        self._opened.close()

    def _lead(self, partition: TopicPartition) -> int:
        state = self._states[partition]
        return state.offset - self._model.offsets.get(state.name, self._first_offsets[partition])

    def _commit(self, partition: TopicPartition, records: list[Any], offset: int, may_impute: bool) -> None:
        state, scorer, topics = self._states[partition], self._scorers[partition], self._task.topics
        started = time.monotonic()
        inputs = read_events(state.name, records, self._task, self._reader)
        effects = scorer.step(inputs, may_impute=may_impute)
        self._batch_size.adapt(inputs, time.monotonic() - started)
        sealed = state.checksums.seal(state.outdated | scorer.changes() | {OFFSET_KEY: orjson.dumps(offset)})

        def outgoing() -> Iterator[Record]:
            yield from output_records(self._task, effects)
            for referral in scorer.take_referrals(state.name, offset):
                yield topics.referrals, None, pack_referral(referral)
            for key, value in sealed.items():
                yield topics.scorers, (state.prefix + key).encode(), value

        with self._vitals.committing():
            state.writer.commit(outgoing(), {partition: offset})
        state.offset, state.outdated = offset, {}
