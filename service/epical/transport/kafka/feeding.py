"""Sends events to the events topic."""

import logging
import time
from typing import TypeGuard

from epical.events.event import Message, Rejection
from epical.events.parsing import BadEventError, event_id, parse_object
from epical.events.settings import InputSettings
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients, require_delivered
from epical.transport.kafka.topic_setup import prepare_topics
from epical.transport.kafka.tuning import TUNING
from epical.transport.rows import Rows
from oracle_adapters.field_paths import find

MAX_EVENT_BYTES = 1_000_000

log = logging.getLogger(__name__)


class Feeder:
    def __init__(self, task: Task, events_per_second: float | None):
        self._task, self._rate = task, events_per_second
        self._clients = Clients(task.kafka)
        self._stopping = False
        self.sent = self.left_out = 0

    def stop(self) -> None:
        self._stopping = True

    def send(self, rows: Rows) -> None:
        clients, topic = self._clients, self._task.topics.events
        prepare_topics(clients, self._task.topics, [topic], check=False)
        producer = clients.watched("send events", clients.producer)
        limit, seconds = TUNING.feed_batch_events, TUNING.feed_batch_seconds
        limit = min(limit, int(self._rate * seconds) + 1) if self._rate else limit
        due = time.monotonic()
        try:
            while not (rows.ended or self._stopping):
                if (early := due - time.monotonic()) > 0:
                    time.sleep(min(early, 0.1))
                    continue
                messages = [row for row in rows.take(limit, seconds) if self._can_be_sent(row)]
                with clients.guarded(f"send the events after the first {self.sent:,}", "Write"):
                    futures = [
                        producer.send(topic, each.payload, _key(each, self._task.input)) for each in messages
                    ]
                    require_delivered(producer, futures)
                self.sent += len(messages)
                # After a stall, catch up on a second at most.
                due = max(due, time.monotonic() - 1) + (len(messages) / self._rate if self._rate else 0)
        finally:
            clients.discard(producer)

    def _can_be_sent(self, row: Message | Rejection) -> TypeGuard[Message]:
        if isinstance(row, Message) and len(row.payload) <= MAX_EVENT_BYTES:
            return True
        self.left_out += 1
        why = row.detail if isinstance(row, Rejection) else "larger than a Kafka record"
        log.warning("Row %s was not sent: %s", row.origin, why)
        return False


def _key(message: Message, settings: InputSettings) -> bytes | None:
    """The event's id, so that its edits stay in order. A bad event is sent too, for the service to reject."""
    try:
        fields, _ = parse_object(message.payload, settings)
        return event_id(find(fields, settings.id), "", settings).encode() or None
    except BadEventError:
        return None
