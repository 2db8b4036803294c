"""Reads a topic's oldest and newest records for `epical init`. It joins no group and writes nothing."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from epical.errors import UsageError
from epical.events.envelopes import DELETE, Envelope, lacks_data
from epical.events.event import Rejection
from epical.events.left_out import left_out
from epical.events.parsing import BadEventError, key_id, parse_object
from epical.events.settings import InputSettings
from epical.task.guess_topic import Sampled
from epical.task.kafka import KafkaSettings
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.events_topic import EventsTopic
from epical.transport.kafka.record_ids import DOCUMENT_ID
from epical.transport.kafka.topics import describe, first_records, read_records
from epical.transport.kafka.unpacking import Unpacker

_STRAY_SHARE = 0.1
"""A binary message may look like a registry's by chance."""


@dataclass(slots=True)
class TopicSample:
    events: list[Sampled] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    has_erasures: bool = False
    has_left_out: bool = False
    """A row lacks a long value. Nothing else tells Debezium's flattened rows from other events."""


def sample_topic(kafka: KafkaSettings, topic: str, settings: InputSettings, count: int) -> TopicSample:
    clients, sample = Clients(kafka), TopicSample()
    unpacker = Unpacker(kafka, EventsTopic(clients, topic))
    _require_topic(clients, topic)
    both_ends = [*first_records(clients, topic, count // 2), *read_records(clients, topic, last=count // 2)]
    records = {f"{topic}-{each.partition}-{each.offset}": each for each in both_ends}
    for origin, record in records.items():
        try:
            _add(sample, record, unpacker, settings)
        except BadEventError as error:
            sample.rejections.append(error.rejection(origin, b""))
    if sum(each.reason == "no_registry" for each in sample.rejections) > _STRAY_SHARE * len(records):
        raise UsageError(f"{topic} is in a Schema Registry's format. Add --schema-registry-url")
    if sample.has_left_out:
        sample.events = [each._replace(is_change=True) for each in sample.events]
    return sample


def _require_topic(clients: Clients, topic: str) -> None:
    doing = f"read {topic}"
    with clients.watched(doing, clients.admin) as admin:
        if not clients.watched(doing, lambda: describe(admin, [topic], required=[topic])):
            names = clients.watched(doing, admin.list_topics)
            near = "".join(f". Did you mean {name}?" for name in get_close_matches(topic, names, 1))
            raise UsageError(f"Kafka at {clients.settings.bootstrap_servers} has no topic {topic}{near}")


def _add(sample: TopicSample, record: Any, unpacker: Unpacker, settings: InputSettings) -> None:
    payload, envelope = unpacker.value(record)
    if payload is None or (envelope and envelope.operation == DELETE):
        sample.has_erasures = True
        return
    envelope = envelope or Envelope(parse_object(payload, settings)[0])
    fields = envelope.body if isinstance(envelope.body, dict) else {envelope.path: envelope.body}
    if left_out(fields):
        sample.has_left_out = True
    elif envelope.body is not None and not lacks_data(fields):
        key, columns = _key(record, unpacker, settings)
        if envelope.is_document and DOCUMENT_ID in fields:  # An ObjectId is read as text, like the key.
            fields, columns = fields | {DOCUMENT_ID: key}, (DOCUMENT_ID,)
        sample.events.append(
            Sampled(fields, key, columns, bool(envelope.operation), bool(envelope.id), envelope.source)
        )


def _key(record: Any, unpacker: Unpacker, settings: InputSettings) -> tuple[str | None, tuple[str, ...]]:
    """A key that can be no id does no harm, unless it is needed."""
    try:
        key = unpacker.key(record)
        return key_id(key, settings), tuple(key) if isinstance(key, dict) else ()
    except BadEventError as error:
        if error.reason == "no_registry":
            raise
        return None, ()
