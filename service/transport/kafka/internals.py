"""Every use of kafka-python's internals, and the reason for pinning its minor version."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.errors import KafkaTimeoutError
from kafka.net.sasl.oauth import AbstractTokenProvider as AbstractTokenProvider

Record = tuple[str, bytes | None, bytes | None]
"""Topic, key and value."""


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


def fill_batch(
    producer: KafkaProducer, partition: TopicPartition, future: Any, rest: Iterator[Record], filled: list[Any]
) -> Record | None:
    """Append to the batch of `future`, unless it has left. Return the first record that did not go in."""
    accumulator = producer._accumulator
    with accumulator._tp_lock(partition):
        waiting = accumulator._batches[partition]
        if not waiting or waiting[-1]._record_futures[-1:] != [future]:
            return next(rest, None)
        filled.append(waiting[-1].produce_future)
        append, now_ms = waiting[-1].records.append, int(time.time() * 1000)
        return next((record for record in rest if append(now_ms, record[1], record[2]) is None), None)


def topic_of_split_batch(filled: list[Any]) -> str | None:
    """The client splits a batch that the broker finds too large, and loses the records appended to it."""
    return next((each.topic_partition.topic for each in filled if each.wait(0) and not each.is_done), None)
