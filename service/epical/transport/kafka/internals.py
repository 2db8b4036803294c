"""Every use of kafka-python's internals, and the reason for pinning its minor version."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing
from types import SimpleNamespace
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaTimeoutError
from kafka.net.sasl.oauth import AbstractTokenProvider as AbstractTokenProvider
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from epical.transport.kafka.record_format import Fetched, extend_batch, read_batch
from epical.transport.kafka.record_format import Record as Record


class _ConnectionLog(logging.Handler):
    """A wrong password or certificate is raised as a time-out. Only the client's log tells the cause."""

    first_error: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for each in record.args or ():
            if isinstance(each, Exception) and not isinstance(each, KafkaTimeoutError):
                # The last attempt is cut short by the deadline, and says only that.
                self.first_error = self.first_error or each


CONNECTION_LOG = _ConnectionLog()
_logger = logging.getLogger("kafka.net.manager")
_logger.addHandler(CONNECTION_LOG)
_logger.setLevel(logging.WARNING)
_logger.propagate = False


def connect(kind: Any, **options: Any) -> Any:
    """A client that fails to connect leaves its thread and sockets behind, so they are closed here."""
    with ExitStack() as on_failure:

        def network(**config: Any) -> Any:
            return on_failure.enter_context(closing(kind.DEFAULT_CONFIG["kafka_client"](**config)))

        client = kind(**options, kafka_client=network)
        on_failure.pop_all()
        return client


def advertised_addresses(admin: KafkaAdminClient) -> dict[int, str]:
    """By broker. Every public call goes to one of them, so it would hang if they are wrong."""
    return {each.node_id: f"{each.host}:{each.port}" for each in admin._manager.cluster.brokers()}


class _WholeBatch(DefaultRecordBatch):  # type: ignore[misc]
    """The client sees one record, whose value is the batch. So it still judges checksums and transactions."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        return iter([DefaultRecord(0, self.last_offset, 0, 0, None, self, [])])

    def __len__(self) -> int:
        return int(self.records_count)

    def read(self, partition: int) -> list[Fetched]:
        self._maybe_uncompress()
        has_own_times = self.timestamp_type == self.CREATE_TIME
        timestamp = self.first_timestamp if has_own_times else self.max_timestamp
        body = bytes(memoryview(self._buffer)[self._pos :])
        return read_batch(
            body, len(self), partition, self.base_offset, timestamp, has_own_times=has_own_times
        )


class _BulkRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: TopicPartition, fetched: Any, *deserializers: None) -> Iterator[Any]:
        def next_batch() -> Any:
            if type(batch := fetched.next_batch()) is DefaultRecordBatch and batch.records_count:
                batch.__class__ = _WholeBatch
            return batch

        batches = SimpleNamespace(next_batch=next_batch)
        for seen in super()._unpack_records(partition, batches, *deserializers):
            records = [seen]
            if type(batch := seen.value) is _WholeBatch:
                # The client has moved past the batch already, and would stay there if it cannot be read.
                self.next_fetch_offset = max(self.fetch_offset, batch.base_offset)
                records = batch.read(partition.partition)
            for record in records:
                self.next_fetch_offset = record.offset + 1
                yield record

    def _contains_abort_marker(self, batch: Any) -> bool:
        """The broker's cleaner may keep a batch whose marker it has removed. The client fails on that."""
        return bool(batch.is_control_batch and batch.records_count and super()._contains_abort_marker(batch))


def reading_in_bulk(consumer: KafkaConsumer) -> KafkaConsumer:
    """Its records then have only the fields of `Fetched`."""
    consumer._fetcher.PartitionRecords = _BulkRecords
    return consumer


def fill_batch(
    producer: KafkaProducer, partition: TopicPartition, future: Any, rest: Iterator[Record], filled: list[Any]
) -> Record | None:
    """Append to the batch of `future`, unless it has left. Return the first record that did not go in."""
    accumulator = producer._accumulator
    with accumulator._tp_lock(partition):
        waiting = accumulator._batches[partition]
        if not waiting or waiting[-1]._record_futures[-1:] != [future] or waiting[-1].records.is_full():
            return next(rest, None)
        filled.append(waiting[-1].produce_future)
        records, builder = waiting[-1].records, waiting[-1].records._builder
        count, left_over = extend_batch(builder._buffer, records._next_offset, rest, builder._batch_size)
        records._next_offset, builder._num_records, builder._last_offset = count, count, count - 1
        return left_over


def topic_of_split_batch(filled: list[Any]) -> str | None:
    """The client splits a batch that the broker finds too large, and loses the records appended to it."""
    return next((each.topic_partition.topic for each in filled if each.wait(0) and not each.is_done), None)
