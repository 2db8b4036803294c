"""A scorer's work on the partitions that it holds, from one rebalance to the next.

Each partition has a transactional id and state of its own, so its next owner fences the last at once.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import orjson
from kafka import TopicPartition

from epical.engine.scale_out.referrals import pack_referral
from epical.engine.scale_out.scorer import PartitionScorer
from epical.features.reader import EventReader
from epical.monitoring.vitals import Vitals
from epical.randomness import new_secret
from epical.runtime.batching import BatchSize
from epical.runtime.scorer.model_reader import ModelReader
from epical.state.table import StateTable
from epical.task.schema import Task
from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.cursor import Cursor
from epical.transport.kafka.event_records import EventRecords
from epical.transport.kafka.events_topic import EventsTopic
from epical.transport.kafka.handover import scorer_writer, unread_progress
from epical.transport.kafka.internals import Record
from epical.transport.kafka.outputs import output_records
from epical.transport.kafka.position import Position
from epical.transport.kafka.topics import count_partitions, read_state
from epical.transport.kafka.tuning import TUNING
from epical.transport.kafka.writer import Writer

OFFSET_KEY = "offset"
ALIASES_KEY = "aliases"


class _PartitionState:
    def __init__(
        self, task: Task, number: int, learner: Position, writer: Writer, records: Mapping[str, bytes]
    ):
        topics = task.topics
        self.name, self.writer = learner.name(topics.events, number), writer
        self.prefix = f"{topics.events}-{number}/"
        own = {key.removeprefix(self.prefix): v for key, v in records.items() if key.startswith(self.prefix)}
        self.table = StateTable.of(own).open(task)
        self.aliases = learner.aliases
        aliases = orjson.loads(self.table.get(ALIASES_KEY, b"{}"))
        recreated = {topic for topic in topics.inputs if aliases.get(topic) != self.aliases.get(topic)}
        self.offset: int = (
            -1 if topics.events in recreated else orjson.loads(self.table.get(OFFSET_KEY, b"-1"))
        )
        self.lost = not self.table or topics.referrals in recreated
        """This state is gone, or the referrals that it counts as sent are."""


class Assignment:
    def __init__(self, task: Task, reader: EventReader, clients: Clients, model: ModelReader, vitals: Vitals):
        self._task, self._clients = task, clients
        self._events = EventRecords(task, reader, EventsTopic(clients, task.topics.events))
        self._model, self._vitals = model, vitals
        self._states: dict[TopicPartition, _PartitionState] = {}
        self._scorers: dict[TopicPartition, PartitionScorer] = {}
        self._batch_size = BatchSize()
        self._opened = ExitStack()
        self._opened.callback(self._events.close)

    def open(self, numbers: Collection[int], seed: int | None) -> None:
        task, clients, topics = self._task, self._clients, self._task.topics
        writers = {
            TopicPartition(topics.events, number): self._opened.enter_context(
                closing(scorer_writer(clients, task, number))
            )
            for number in numbers
        }
        records = read_state(clients, topics.scorers, as_writer=True)
        self._model.catch_up()  # only now: see `fence_scorers`
        self.task = task = self._model.task
        """With the labels that its scorers know."""
        self._partition_count = count_partitions(clients, topics.events)
        if max(numbers) >= self._partition_count:
            raise TransportError(f"{topics.events} has no partition {max(numbers)} any more")
        learner = self._model.learner_position
        for partition, writer in writers.items():
            self._states[partition] = _PartitionState(task, partition.partition, learner, writer, records)
        referred = learner.offsets
        if any(state.lost for state in self._states.values()):
            # The learner's offsets alone would repeat what it has yet to read.
            referred = referred | unread_progress(clients, task, learner)
        for partition, state in self._states.items():
            # If the learner is ahead, one process has served the task since, and these ids are out of date.
            if (offset := referred.get(state.name, -1)) > state.offset or state.lost:
                state.table.write(dict.fromkeys(state.table))
                state.offset = offset
            self._scorers[partition] = scorer = PartitionScorer(
                task, self._model.mirror, partition.partition, self._partition_count, seed or 0, state.table
            )
            if seed is None:
                scorer.conceal_audits(new_secret())
        self._cursor = Cursor(clients, {topics.events: "events"}, [topics.referrals], self._vitals)
        self._opened.callback(self._cursor.close)
        offsets = {state.name: state.offset for state in self._states.values() if state.offset >= 0}
        self._cursor.seek(replace(learner, offsets=offsets), only=numbers)
        self._first_offsets = dict(self._cursor.offsets)

    def work(self, *, may_impute: bool) -> bool:
        """Score one poll. Return False if every partition waits for the learner."""
        update = self._model.mirror.update
        assert update
        lead = min(max(TUNING.min_lead_events, TUNING.lead_share * update.events), TUNING.max_lead_events)
        share = max(1, int(lead / self._partition_count))
        ahead = [each for each in self._states if may_impute and self._lead(each) >= share]
        self._cursor.pause_only(ahead)
        limit = min(self._batch_size.events, share) if may_impute else self._batch_size.events
        busy = len(ahead) < len(self._states)
        fetched = self._cursor.poll(limit, TUNING.scorer_poll_seconds if busy else 0)
        for partition, offset in self._cursor.offsets.items():
            if offset != self._states[partition].offset:
                self._commit(partition, fetched.get(partition, []), offset, may_impute)
        self._vitals.state_bytes = sum(state.table.totals.size for state in self._states.values())
        return busy

    def close(self) -> None:
        self._opened.close()

    def _lead(self, partition: TopicPartition) -> int:
        state, learner = self._states[partition], self._model.learner_position
        return state.offset - learner.offsets.get(state.name, self._first_offsets[partition])

    def _commit(self, partition: TopicPartition, records: list[Any], offset: int, may_impute: bool) -> None:
        state, scorer, topics = self._states[partition], self._scorers[partition], self._task.topics
        started = time.monotonic()
        inputs, stall = self._events.read(state.name, records)
        if stall:
            self._cursor.stall(partition, *stall)
            offset = stall.offset
        effects = scorer.step(inputs, may_impute=may_impute)
        self._batch_size.adapt(inputs, time.monotonic() - started)
        scorer.save()
        state.table.write({OFFSET_KEY: orjson.dumps(offset), ALIASES_KEY: orjson.dumps(state.aliases)})
        sealed = state.table.take_changes()

        def outgoing() -> Iterator[Record]:
            yield from output_records(self._task, effects)
            for referral in scorer.take_referrals(state.name, offset):
                yield topics.referrals, None, pack_referral(referral)
            for key, value in sealed.items():
                yield topics.scorers, (state.prefix + key).encode(), value

        with self._vitals.committing():
            state.writer.commit(outgoing(), {partition: offset})
        state.offset = offset
