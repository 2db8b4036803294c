"""Turns the records of the input topics into the core's inputs."""

from itertools import groupby
from typing import Any

import orjson

from oracle_adapters.topic import parse_reply
from service.engine.messages import Erasure, Input
from service.engine.scale_out.referrals import Progress, read_referrals
from service.events.columns import Columns
from service.events.event import Message, Rejection
from service.features.reader import EventBatch, EventReader
from service.monitoring.vitals import Vitals
from service.task.schema import Task
from service.transport.kafka.clients import Clients
from service.transport.kafka.cursor import Cursor, name_of


class Inputs:
    def __init__(self, clients: Clients, task: Task, reader: EventReader, vitals: Vitals, scaled: bool):
        """A learner with scorers reads their referrals instead of the events."""
        self._task, self._reader, self._vitals = task, reader, vitals
        self._topics = topics = task.topics
        stream = {topics.referrals: "referrals"} if scaled else {topics.events: "events"}
        self.cursor = Cursor(clients, {topics.answers: "answers"} | stream, vitals)
        self.saved: dict[str, int] = {}
        """Offsets by partition name. For the events topic, a learner notes how far its scorers have told."""
        self.bad_answers: list[Rejection] = []
        self.answers: dict[int, Message] = {}
        """What the last poll's replies were read from, by `id(reply)`, in case the core refuses them."""

    def seek(self, position: bytes | None) -> None:
        saved: dict[str, Any] = orjson.loads(position) if position else {"offsets": {}, "lost": 0}
        self.saved, self._vitals.lost_records = saved["offsets"], saved["lost"]
        self.cursor.seek(self.saved)

    def position(self) -> bytes:
        offsets = self.saved | {name_of(partition): at for partition, at in self.cursor.offsets.items()}
        return orjson.dumps({"offsets": offsets, "lost": self._vitals.lost_records})

    def poll(self, most: int, wait_seconds: float) -> list[Input]:
        fetched = self.cursor.poll(most, wait_seconds)
        self.bad_answers, self.answers = [], {}
        replies: list[Input] = []
        events: list[Input] = []
        for partition, records in fetched.items():
            if partition.topic == self._topics.answers:
                replies += self._replies(name_of(partition), records)
            elif partition.topic == self._topics.events:
                events += read_events(name_of(partition), records, self._task, self._reader)
            else:
                referrals = read_referrals([record.value for record in records], self._reader)
                progress = (each for each in referrals.items if isinstance(each, Progress))
                self.saved |= {each.partition: each.offset for each in progress}
                events.append(referrals)
        return replies + events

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


def read_events(
    partition: str, records: list[Any], task: Task, reader: EventReader
) -> list[EventBatch | Erasure]:
    def erased_id(record: Any) -> str | None:
        """None for anything but a tombstone whose key could be an id. Other tombstones are rejected."""
        if record.value is not None or not record.key:
            return None
        key: str = record.key.decode(errors="replace")
        return key if key.encode() == record.key and len(key) <= task.input.max_id_length else None

    def read(run: list[Any]) -> EventBatch:
        origins = [f"{partition}-{each.offset}" for each in run]
        return reader.read(Columns(Message, [each.value or b"" for each in run], origins))

    return [
        read(list(run)) if erased is None else Erasure(erased) for erased, run in groupby(records, erased_id)
    ]
