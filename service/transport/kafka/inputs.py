"""Reads the events and answers topics, from the offsets held in the state."""

import logging
import time
from itertools import groupby
from typing import Any

import orjson
from kafka import TopicPartition

from oracle_adapters.topic import parse_reply
from service.engine.messages import Erasure, Input
from service.errors import EpicalError
from service.features.events import Message, Rejection
from service.features.reader import EventReader
from service.monitoring.vitals import Vitals
from service.task import Task
from service.transport.kafka.clients import Clients
from service.transport.kafka.topics import partitions_of

CHECK_SECONDS = 5

log = logging.getLogger(__name__)


class Inputs:
    def __init__(self, clients: Clients, task: Task, reader: EventReader, vitals: Vitals):
        self._clients, self._reader, self._vitals = clients, reader, vitals
        self._topics = task.topics
        self._longest_key = task.input.max_id_length
        self._consumer = clients.watched("read the inputs", clients.consumer)
        self._saved: dict[str, int] = {}
        self._check_at = 0.0
        self.offsets: dict[TopicPartition, int] = {}
        self.bad_answers: list[Rejection] = []
        self.answers: dict[int, Message] = {}
        """What the last poll's replies were read from, by `id(reply)`, in case the core refuses them."""

    def seek(self, position: bytes | None) -> None:
        saved: dict[str, Any] = orjson.loads(position) if position else {"offsets": {}, "lost": 0}
        self._saved, self._vitals.lost_records = saved["offsets"], saved["lost"]
        self._check_partitions()

    def position(self) -> bytes:
        offsets = self._saved | {_name(partition): offset for partition, offset in self.offsets.items()}
        return orjson.dumps({"offsets": offsets, "lost": self._vitals.lost_records})

    def poll(self, most: int, wait_seconds: float) -> list[Input]:
        with self._clients.guarded("read the inputs"):
            fetched = self._consumer.poll(timeout_ms=wait_seconds * 1000, max_records=most)
            self._note_progress()
        if time.monotonic() > self._check_at:
            self._check_partitions()
        self.bad_answers, self.answers = [], {}
        replies: list[Input] = []
        events: list[Input] = []
        for partition, records in fetched.items():
            if partition.topic == self._topics.answers:
                replies += self._replies(_name(partition), records)
            else:
                events += self._events(_name(partition), records)
        return replies + events

    def close(self) -> None:
        self._consumer.close(timeout_ms=1000)

    def _events(self, partition: str, records: list[Any]) -> list[Input]:
        inputs: list[Input] = []
        for erased, run in groupby(records, self._erased_id):
            if erased is None:
                messages = [Message(each.value or b"", f"{partition}-{each.offset}") for each in run]
                inputs.append(self._reader.read(messages))
            else:
                inputs.append(Erasure(erased))
        return inputs

    def _erased_id(self, record: Any) -> str | None:
        """None for anything but a tombstone whose key could be an id. Other tombstones are rejected."""
        if record.value is not None or not record.key:
            return None
        key: str = record.key.decode(errors="replace")
        return key if key.encode() == record.key and len(key) <= self._longest_key else None

    def _replies(self, partition: str, records: list[Any]) -> list[Input]:
        replies: list[Input] = []
        for record in records:
            message = Message(record.value or b"", f"{partition}-{record.offset}")
            try:
                replies.append(parse_reply(message.payload))
                self.answers[id(replies[-1])] = message
            except ValueError as error:
                self.bad_answers.append(Rejection(message.origin, "bad_answer", str(error), message.payload))
        return replies

    def _note_progress(self) -> None:
        """The consumer's position is past transaction markers, which the last record's offset is not."""
        lag = {"events": 0, "answers": 0}
        for partition in self.offsets:
            offset = self._consumer.position(partition, self._clients.timeout_ms)
            if offset is None:
                raise TimeoutError(f"lost the position in {_name(partition)}")
            self.offsets[partition] = offset
            behind = max(0, (self._consumer.highwater(partition) or 0) - offset)
            lag["answers" if partition.topic == self._topics.answers else "events"] += behind
        self._vitals.lag = lag

    def _check_partitions(self) -> None:
        """Take up new partitions. Asking also finds a dead broker, on which `poll` is just silent."""
        consumer = self._consumer

        def ask() -> list[TopicPartition]:
            if not {self._topics.events, self._topics.answers} <= consumer.topics():
                raise LookupError("an input topic is gone")
            return partitions_of(consumer, self._topics.answers) + partitions_of(
                consumer, self._topics.events
            )

        partitions = self._clients.watched("read the inputs", ask)
        if new := [partition for partition in partitions if partition not in self.offsets]:
            with self._clients.guarded("find the offsets"):
                firsts, ends = consumer.beginning_offsets(new), self._log_ends(new)
                self.offsets |= {each: self._resume_at(each, firsts[each], ends[each]) for each in new}
                consumer.assign(partitions)
                for partition, offset in self.offsets.items():
                    consumer.seek(partition, offset)
        self._check_at = time.monotonic() + CHECK_SECONDS

    def _log_ends(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        with self._clients.consumer("read_uncommitted") as hasty:
            return dict(hasty.end_offsets(partitions))

    def _resume_at(self, partition: TopicPartition, first: int, end: int) -> int:
        saved = self._saved.get(_name(partition), first)
        if first <= saved <= end:
            return saved
        if saved < first:
            problem = (
                f"offsets {saved} to {first - 1} of {_name(partition)} were deleted before they were read"
            )
        else:
            problem = f"{_name(partition)} ends before the saved offset {saved}, so it was cut or made anew"
        if self._clients.settings.on_lost_events == "stop":
            raise EpicalError(f'{problem}. To go on from offset {first}, set kafka.on_lost_events = "skip".')
        log.warning("%s; going on from offset %d", problem, first)
        self._vitals.lost_records += max(0, first - saved)
        return first


def _name(partition: TopicPartition) -> str:
    return f"{partition.topic}-{partition.partition}"
