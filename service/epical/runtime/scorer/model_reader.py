"""Follows the model topic for a scorer."""

import time

from kafka import TopicPartition

from epical.engine.scale_out.model_updates import Mirror
from epical.features.reader import EventReader
from epical.task.labels_in_force import with_labels
from epical.task.schema import Task
from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.position import MODEL_POSITION_KEY, Position
from epical.transport.kafka.tuning import TUNING


class ModelReader:
    def __init__(self, clients: Clients, task: Task, reader: EventReader):
        self.mirror = Mirror()
        self.learner_position = Position()
        self._clients, self._task, self._reader = clients, task, reader
        self.task = task
        """With the learner's labels. It is another object whenever they have changed."""
        self._labels = task.labels
        self._partition = TopicPartition(task.topics.model, 0)
        self._consumer = clients.watched(
            "read the model", lambda: clients.consumer(auto_offset_reset="earliest")
        )
        self._consumer.assign([self._partition])
        self._end: int | None = None
        self._caught_up = False
        self.failed = False
        """A read has failed, and may have dropped records."""

    def read(self, wait_seconds: float) -> None:
        self.failed = True
        with self._clients.guarded("read the model"):
            if self._end is None:
                self._end = self._consumer.end_offsets([self._partition])[self._partition]
            while fetched := self._consumer.poll(timeout_ms=wait_seconds * 1000, max_records=1000):
                wait_seconds = 0
                for record in fetched[self._partition]:
                    self._take((record.key or b"").decode(errors="replace"), record.value)
            if not self._caught_up:
                self._caught_up = (self._consumer.position(self._partition, 1000) or 0) >= self._end
        self.failed = False
        self.mirror.refresh()
        if update := self.mirror.update:
            self._reader.choose_encoder(update.encoder, gains=self._task.learner.rule.gains_by_encoder)
            if update.labels != self._labels:
                self._labels, self.task = update.labels, with_labels(self._task, update.labels)

    def catch_up(self) -> None:
        """Read all that has been committed by now."""
        self._end, self._caught_up = None, False
        deadline = time.monotonic() + self._clients.settings.timeout_seconds
        while not self._caught_up:
            if time.monotonic() > deadline:
                raise TransportError(f"cannot read {self._partition.topic} to its end")
            self.read(TUNING.scorer_poll_seconds)

    @property
    def why_unusable(self) -> str | None:
        if not self._caught_up:
            return "reading the model"
        if (update := self.mirror.update) is None:
            return "waiting for `epical serve --role learner` to publish a model"
        questions = [*self._task.form.multiple.items()]
        if (update.features, [*update.questions.items()]) != (self._reader.fingerprint, questions):
            return "the learner has other questions or features; give both the same task file"
        return None

    @property
    def age_seconds(self) -> float | None:
        return max(0.0, time.time() - self.mirror.update.at) if self.mirror.update else None

    def close(self) -> None:
        self._consumer.close(timeout_ms=1000)

    def _take(self, key: str, value: bytes | None) -> None:
        if key == MODEL_POSITION_KEY:
            self.learner_position = Position.parse(value)
        else:
            self.mirror.take(key, value)
