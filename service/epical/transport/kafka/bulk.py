"""Sends many records for little more than the cost of encoding them.

`send` spends four fifths of its time on checks and a future for each record, and was the largest cost of
the stream. So only a batch's first record goes through it, and the rest are appended to the batch that it
opened.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from kafka import KafkaProducer, TopicPartition

from epical.errors import EpicalError
from epical.transport.kafka.clients import require_delivered
from epical.transport.kafka.internals import Record, fill_batch, topic_of_split_batch
from epical.transport.kafka.partitioner import partition_numbers


def deliver(producer: KafkaProducer, records: Iterable[Record]) -> None:
    """Return once every record is acknowledged. Each partition gets its records in order."""
    futures: list[Any] = []
    filled: list[Any] = []
    for partition, own in _by_partition(producer, records).items():
        rest = iter(own)
        record = next(rest, None)
        while record:
            futures.append(producer.send(partition.topic, record[2], record[1], None, partition.partition))
            record = fill_batch(producer, partition, futures[-1], rest, filled)
    try:
        require_delivered(producer, futures)
    finally:
        if topic := topic_of_split_batch(filled):
            raise EpicalError(f"{topic} refuses large batches: set its max.message.bytes to 1048588 or more")


def _by_partition(producer: KafkaProducer, records: Iterable[Record]) -> dict[TopicPartition, list[Record]]:
    """As Kafka's default partitioner would. Records with no key are for topics with one partition."""
    by_topic: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_topic[record[0]].append(record)
    grouped: dict[tuple[str, int], list[Record]] = defaultdict(list)
    for topic, own in by_topic.items():
        if (count := len(producer.partitions_for(topic))) == 1:
            grouped[topic, 0] = own
            continue
        numbers = partition_numbers([key or b"" for _, key, _ in own], count)
        for record, number in zip(own, numbers, strict=True):
            grouped[topic, number].append(record)
    return {TopicPartition(*place): own for place, own in grouped.items()}
