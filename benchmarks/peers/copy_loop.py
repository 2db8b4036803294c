"""A bare, tuned, transactional kafka-python loop that only copies records: [--bulk] ADDRESS FROM TO GROUP."""

import gc

import typer
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

from epical.transport.kafka.bulk import deliver
from epical.transport.kafka.internals import reading_in_bulk


def main(address: str, source: str, target: str, group: str, bulk: bool = False) -> None:
    """With `bulk` it reads and writes as Epical does, which reaches into the client."""
    gc.set_threshold(100_000)
    common = {"bootstrap_servers": address, "metrics_enabled": False, "retry_backoff_ms": 10}
    consumer = KafkaConsumer(isolation_level="read_committed", fetch_max_wait_ms=100, **common)
    if bulk:
        reading_in_bulk(consumer)
    producer = KafkaProducer(
        transactional_id=group, compression_type="lz4", batch_size=262_144, linger_ms=20, **common
    )
    producer.init_transactions()
    partition = TopicPartition(source, 0)
    consumer.assign([partition])
    consumer.seek(partition, 0)
    while True:
        if records := consumer.poll(timeout_ms=100, max_records=8192).get(partition):
            producer.begin_transaction()
            if bulk:
                deliver(producer, [(target, record.key, record.value) for record in records])
            else:
                for record in records:
                    producer.send(target, record.value, record.key, None, 0)
            producer.send_offsets_to_transaction(
                {partition: OffsetAndMetadata(records[-1].offset + 1, "", -1)}, group
            )
            producer.commit_transaction()


if __name__ == "__main__":
    typer.run(main)
