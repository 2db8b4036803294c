"""Turns the records of the input topics into the core's inputs."""

from collections.abc import Mapping
from typing import Any

import orjson

from epical.engine.messages import Input
from epical.engine.scale_out.referrals import Progress, read_referrals
from epical.events.event import Message, Rejection
from epical.features.reader import EventReader
from epical.monitoring.vitals import Vitals
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.cursor import Cursor
from epical.transport.kafka.event_records import EventRecords
from epical.transport.kafka.events_topic import EventsTopic
from epical.transport.kafka.position import Position
from epical.transport.kafka.requests import HEADER, parse_request
from oracle_adapters.topic import parse_reply


class Inputs:
    def __init__(self, clients: Clients, task: Task, reader: EventReader, vitals: Vitals, scaled: bool):
        """A learner with scorers reads their referrals instead of the events."""
        self._reader, self._vitals = reader, vitals
        self._events = EventRecords(task, reader, EventsTopic(clients, task.topics.events))
        self._topics = topics = task.topics
        stream = {topics.referrals: "referrals"} if scaled else {topics.events: "events"}
        also_watch = [topics.events] if scaled else []
        self.cursor = Cursor(clients, {topics.answers: "answers"} | stream, also_watch, vitals)
        self.saved = Position()
        self.bad_answers: list[Rejection] = []
        """Since the last commit, which does not follow every poll."""
        self.answers: dict[int, Message] = {}
        """What the last poll's replies were read from, by `id(reply)`, in case the core refuses them."""

    def seek(self, position: Position, topic_ids: Mapping[str, str]) -> None:
        self.saved = position
        self.saved.adopt({name: topic_ids[name] for name in self._topics.inputs if name in topic_ids})
        self._vitals.lost_records = self.saved.lost
        self.cursor.seek(self.saved)

    def position(self) -> bytes:
        return orjson.dumps(self.reached())

    def reached(self) -> Position:
        self.saved.offsets |= {self.saved.name(*each): at for each, at in self.cursor.offsets.items()}
        self.saved.lost = self._vitals.lost_records
        return self.saved

    def poll(self, limit: int, wait_seconds: float) -> list[Input]:
        fetched = self.cursor.poll(limit, wait_seconds)
        self.answers = {}
        replies: list[Input] = []
        events: list[Input] = []
        for partition, records in fetched.items():
            if partition.topic == self._topics.answers:
                replies += self._replies(self.saved.name(*partition), records)
            elif partition.topic == self._topics.events:
                inputs, stall = self._events.read(self.saved.name(*partition), records)
                events += inputs
                if stall:
                    self.cursor.stall(partition, *stall)
            else:
                referrals = read_referrals(
                    [record.value for record in records], self._reader, records[0].timestamp / 1000
                )
                progress = (each for each in referrals.items if isinstance(each, Progress))
                self.saved.offsets |= {each.partition: each.offset for each in progress}
                events.append(referrals)
        return replies + events

    def close(self) -> None:
        self.cursor.close()
        self._events.close()

    def _replies(self, partition: str, records: list[Any]) -> list[Input]:
        replies: list[Input] = []
        for record in records:
            message = Message(record.value or b"", f"{partition}-{record.offset}")
            try:
                is_request = any(name == HEADER for name, _ in record.headers)
                replies.append((parse_request if is_request else parse_reply)(message.payload))
                self.answers[id(replies[-1])] = message
            except ValueError as error:
                self.bad_answers.append(Rejection(message.origin, "bad_answer", str(error), message.payload))
        return replies
