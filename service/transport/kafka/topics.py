"""Creates a task's topics, and reads one from end to end."""

import logging
import time
from collections.abc import Collection, Generator
from contextlib import closing
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import InvalidReplicationFactorError, KafkaTimeoutError, TopicAlreadyExistsError

from service.errors import StateError, UsageError
from service.task.kafka import Topics
from service.transport.kafka.clients import Clients

STATE_CONFIG = {
    "cleanup.policy": "compact",
    # The cleaner never touches the newest segment, so small ones keep a restore short.
    "segment.bytes": str(16 << 20),
    "segment.ms": "3600000",
    # `export` reads the state while it is written, and must not find a record cleaned away under it.
    "min.compaction.lag.ms": "60000",
    # Tombstones and transaction markers stay this long, and a restore reads them. The default is a day.
    "delete.retention.ms": "600000",
}

log = logging.getLogger(__name__)


def create_missing(clients: Clients, topics: Topics, wanted: Collection[str]) -> set[str]:
    """Return the names of all topics that there were."""
    settings = clients.settings
    private = (topics.state, topics.model, topics.scorers)
    configs = {topics.labels: {"cleanup.policy": "compact"}} | dict.fromkeys(private, STATE_CONFIG)

    def create() -> set[str]:
        with closing(clients.admin()) as admin:
            existing = set(admin.list_topics())
            for name in sorted(set(wanted) - existing):
                options = {
                    "num_partitions": settings.partitions if name in (topics.events, topics.labels) else 1,
                    "replication_factor": settings.replication_factor or -1,
                    "configs": configs.get(name, {}),
                }
                try:
                    admin.create_topics({name: options})
                    log.info("Created the topic %s", name)
                except TopicAlreadyExistsError:
                    pass
                except InvalidReplicationFactorError:
                    raise UsageError("kafka.replication_factor is more than there are brokers") from None
            admin.wait_for_topics(wanted)
            for name in sorted(set(private).intersection(wanted)):
                _require_compacted(admin, name)
            for name in sorted({*private, topics.referrals}.intersection(wanted)):
                if len(admin.describe_topics([name])[0]["partitions"]) > 1:
                    raise UsageError(f"{name} must have one partition, since its records must stay in order")
            return existing

    return clients.watched("prepare the topics", create)


def _require_compacted(admin: Any, topic: str) -> None:
    described = admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
    if (policy := described["topic"][topic]["cleanup.policy"]["value"]) != "compact":
        raise UsageError(f"{topic} has cleanup.policy={policy}, which would delete state; set it to compact")


def partitions_of(consumer: KafkaConsumer, topic: str) -> list[TopicPartition]:
    # Asked twice: the client takes a routine refresh that starts at the same moment for its answer.
    if not (numbers := consumer.partitions_for_topic(topic) or consumer.partitions_for_topic(topic)):
        raise UsageError(f"the topic {topic} does not exist; `epical serve` creates it")
    return [TopicPartition(topic, number) for number in sorted(numbers)]


def count_partitions(clients: Clients, topic: str) -> int:
    doing = "count the partitions"
    with clients.guarded(doing), closing(clients.consumer()) as consumer:
        return len(clients.watched(doing, lambda: partitions_of(consumer, topic)))


def read_topic(
    clients: Clients, topic: str, *, start: int = 0, wait_for_open_transactions: bool = False
) -> Generator[tuple[bytes | None, bytes | None], None, None]:
    """The key and value of each committed record, up to where the topic ends now."""
    doing = f"read {topic}"
    with clients.guarded(doing), closing(clients.consumer()) as consumer:
        partitions = clients.watched(doing, lambda: partitions_of(consumer, topic))
        ends = consumer.end_offsets(partitions)
        if wait_for_open_transactions:
            with closing(clients.consumer("read_uncommitted")) as hasty:
                ends = hasty.end_offsets(partitions)
        consumer.assign(partitions)
        for partition, first in consumer.beginning_offsets(partitions).items():
            consumer.seek(partition, max(first, start))
        before, deadline = None, 0.0
        while True:
            # By position, since the last offsets may be an aborted transaction or its marker.
            positions = {each: consumer.position(each, clients.timeout_ms) for each in partitions}
            if all(positions[each] >= ends[each] for each in partitions):
                return
            if positions != before:
                before, deadline = positions, time.monotonic() + clients.settings.timeout_seconds
            elif time.monotonic() > deadline:
                if any(end < ends[each] for each, end in consumer.end_offsets(partitions).items()):
                    raise TimeoutError("a transaction is still open; if this lasts, see docs/operations.md")
                raise KafkaTimeoutError("no more records came")
            for partition, records in consumer.poll(timeout_ms=100, max_records=10_000).items():
                yield from ((each.key, each.value) for each in records if each.offset < ends[partition])


def read_state(clients: Clients, topic: str, *, as_writer: bool) -> dict[str, bytes]:
    records: dict[str, bytes] = {}
    for key, value in read_topic(clients, topic, wait_for_open_transactions=as_writer):
        if key is None:
            raise StateError(f"{topic} holds a record with no key, which Epical never wrote")
        if value is None:
            records.pop(key.decode(errors="replace"), None)
        else:
            records[key.decode(errors="replace")] = value
    return records
