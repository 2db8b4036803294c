"""Commits outputs, state and input offsets in one Kafka transaction."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from typing import Any

import orjson
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition

from oracle_adapters import Query
from service.engine.messages import Effects, Erasure, Input
from service.errors import StateError
from service.features.events import Rejection
from service.features.reader import EventReader
from service.monitoring.vitals import Vitals
from service.task import Task
from service.transport.kafka.clients import Clients, require_delivered
from service.transport.kafka.inputs import Inputs
from service.transport.kafka.topics import create_missing, read_state, read_topic
from service.transport.records import rejection_record

# Escaping can make bytes six times as long, and a record holds 1 MiB.
MOST_ORIGINAL_BYTES = 150_000

Record = tuple[str, bytes | None, bytes | None]
"""Topic, key and value."""

log = logging.getLogger(__name__)


class KafkaTransport:
    keeps_state = True
    finite = False
    exhausted = False

    def __init__(self, task: Task, reader: EventReader, vitals: Vitals):
        self._task, self._reader, self._vitals = task, reader, vitals
        self._topics = task.topics
        self._clients = Clients(task.kafka)
        self._topic_oracles = {oracle.name for oracle in task.oracles if oracle.kind == "topic"}
        # Whoever writes a state topic fences every other writer of it.
        self._transactional_id = f"epical.{self._topics.state}"
        self._group = f"epical.{task.name}"
        self._producer: KafkaProducer = None
        self._inputs: Inputs | None = None
        self._group_offsets: dict[TopicPartition, int] = {}

    def open(self) -> dict[str, bytes]:
        clients, topics = self._clients, self._topics
        create_missing(clients, topics, topics)
        with clients.guarded("become the writer"):
            self._producer = clients.producer(self._transactional_id)
            # Before the state is read: this fences the old writer and settles its last transaction.
            self._producer.init_transactions()
        records = read_state(clients, topics.state, as_writer=True)
        if not records:
            self._require_no_labels()
        return records

    def seek(self, position: bytes | None) -> None:
        self._inputs = Inputs(self._clients, self._task, self._reader, self._vitals)
        self._inputs.seek(position)
        self._group_offsets = {}
        log.info("%s %s", "Resuming" if position else "Starting on", self._topics.events)

    def poll(self, most: int, wait_seconds: float) -> list[Input]:
        return self._open_inputs.poll(most, wait_seconds)

    def position(self) -> bytes:
        return self._open_inputs.position()

    def commit(self, effects: Effects, records: Mapping[str, bytes | None]) -> None:
        inputs, producer = self._open_inputs, self._producer
        state = ((self._topics.state, key.encode(), value) for key, value in records.items())
        outgoing = chain(self._outputs(effects, inputs), state)
        moved = {each: at for each, at in inputs.offsets.items() if self._group_offsets.get(each) != at}
        self._clients.watched("commit", lambda: self._transact(producer, outgoing, moved))
        self._group_offsets |= moved
        self._vitals.bad_answers += len(inputs.bad_answers)

    def close(self) -> None:
        inputs, producer, self._inputs, self._producer = self._inputs, self._producer, None, None
        if producer:
            self._clients.discard(producer)
        if inputs:
            inputs.close()

    @property
    def _open_inputs(self) -> Inputs:
        assert self._inputs
        return self._inputs

    def _transact(
        self, producer: KafkaProducer, outgoing: Iterable[Record], offsets: Mapping[TopicPartition, int]
    ) -> None:
        producer.begin_transaction()
        # Naming a topic's only partition saves hashing each key in Python.
        only = {self._topics.state: 0}
        if producer.partitions_for(self._topics.labels) == {0}:
            only[self._topics.labels] = 0
        futures = [producer.send(topic, value, key, None, only.get(topic)) for topic, key, value in outgoing]
        require_delivered(producer, futures)
        if offsets:
            # The service resumes from its state. The group's offsets are for tools that watch lag.
            marks = {partition: OffsetAndMetadata(offset, "", -1) for partition, offset in offsets.items()}
            producer.send_offsets_to_transaction(marks, self._group)
        producer.commit_transaction()

    def _outputs(self, effects: Effects, inputs: Inputs) -> Iterator[Record]:
        topics = self._topics
        for record in effects.labels:
            if isinstance(record, Erasure):
                yield topics.labels, record.event_id.encode(), None
            else:
                yield topics.labels, record["id"].encode(), orjson.dumps(record)
        for query in effects.queries:
            yield topics.queries, query.id.encode(), orjson.dumps(self._query_record(query))
        for oracle, query_id in effects.withdrawn:
            if oracle in self._topic_oracles:
                yield topics.queries, query_id.encode(), None
        refused = [
            Rejection(message.origin, refusal.reason, refusal.detail, message.payload)
            for refusal in effects.refusals
            if (message := inputs.answers.get(id(refusal.input)))
        ]
        for rejection in [*effects.rejections, *inputs.bad_answers, *refused]:
            value = orjson.dumps(rejection_record(rejection, MOST_ORIGINAL_BYTES))
            yield topics.rejected, rejection.origin.encode(), value

    def _query_record(self, query: Query) -> dict[str, Any]:
        record = {
            "id": query.id,
            "event_id": query.event_id,
            "oracle": query.oracle,
            "asked_at": query.asked_at,
        }
        if query.oracle not in self._topic_oracles:
            # Readers of the topic must not see fields that were meant for another oracle.
            return record
        return record | {
            "question": self._task.question,
            "labels": self._task.labels,
            "fields": dict(query.fields),
            "priority": query.priority,
            "avoid": query.avoid,
        }

    def _require_no_labels(self) -> None:
        """Labels without state mean that the state was lost, and that starting afresh would repeat them."""
        topics = self._topics
        with closing(read_topic(self._clients, topics.labels)) as labels:
            if next(labels, None):
                raise StateError(
                    f"{topics.state} is empty although {topics.labels} holds labels, so the state was lost. "
                    f"Put back a backup, or start afresh by deleting {topics.labels} or renaming the task."
                )
