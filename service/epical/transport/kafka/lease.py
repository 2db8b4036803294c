"""Shares a topic's partitions among the live replicas, through a consumer group that reads nothing.

A lease only says who should try. What makes a commit safe is the transactional id: taking it fences its
last owner, whatever that one believes.
"""

import threading
import time
from collections.abc import Collection
from contextlib import closing

from kafka import ConsumerRebalanceListener, TopicPartition
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.errors import InvalidSessionTimeoutError

from epical.errors import UsageError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.tuning import TUNING


class Lease(ConsumerRebalanceListener):  # type: ignore[misc]
    """It is kept on a thread of its own, so a long restore does not lose it. Once lapsed, it stays so."""

    def __init__(self, clients: Clients, group: str, topic: str, name: str):
        """Whoever describes the group sees `name`."""
        self._clients, self._group, self._topic = clients, group, topic
        self._seconds = clients.settings.lease_seconds
        self._consumer = clients.watched(
            "take the lease",
            lambda: clients.consumer(
                group_id=group,
                # This assignor serves members in the order of their names, so a newcomer displaces nobody.
                partition_assignment_strategy=[RangePartitionAssignor],
                client_id=f"epical-{time.time_ns():020d}-{name}",
                session_timeout_ms=int(self._seconds * 1000),
                heartbeat_interval_ms=TUNING.lease_heartbeat_ms,
                retry_backoff_ms=100,
            ),
        )
        self._joining_since: float | None = time.monotonic()
        self._consumer.subscribe([topic], listener=self)
        self._held: frozenset[int] | None = None
        self._failure: Exception | None = None
        self._alive_at = time.monotonic()
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="lease", daemon=True)
        self._keeper.start()

    def partitions(self) -> frozenset[int] | None:
        """Those that are this replica's, or None until the group has met. Raises if the lease has lapsed."""
        with self._clients.guarded("keep the lease", group=self._group):
            if isinstance(self._failure, InvalidSessionTimeoutError):
                raise UsageError(
                    f"the broker refuses kafka.lease_seconds = {self._seconds:g}; "
                    "see its group.min.session.timeout.ms and group.max.session.timeout.ms"
                )
            if self._failure:
                raise self._failure
            self._require_alive()
        return self._held

    def close(self) -> None:
        """Leave the group, so that another replica takes over at once."""
        self._closing.set()
        self._keeper.join(2)

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)
        self._held = frozenset(partition.partition for partition in assigned)
        self._joining_since = None

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        """Work goes on through a rebalance, which mostly hands the same partitions back."""
        self._joining_since = self._joining_since or time.monotonic()

    def _keep(self) -> None:
        check_at = time.monotonic() + TUNING.metadata_seconds
        with closing(self._consumer):
            try:
                # A member that joins before it knows the partitions hands out none.
                self._consumer.partitions_for_topic(self._topic)
                # No pause between polls: a join that ends outside one is thrown away and begun again.
                while not self._closing.is_set():
                    self._require_alive()
                    self._require_member()
                    self._alive_at = time.monotonic()
                    self._consumer.poll(timeout_ms=TUNING.lease_poll_ms)
                    if time.monotonic() > check_at:
                        self._consumer.topics()  # on a dead broker, `poll` is just silent
                        check_at = time.monotonic() + TUNING.metadata_seconds
            except Exception as error:
                self._failure = error

    def _require_member(self) -> None:
        """If a poll ends in the middle of a join that new partitions set off, the client never finishes it.

        A sound join waits no longer than a dead member's lease.
        """
        since = self._joining_since
        if since and time.monotonic() - since > self._seconds + self._clients.settings.timeout_seconds:
            raise TimeoutError("the consumer group did not meet")

    def _require_alive(self) -> None:
        if (silent := time.monotonic() - self._alive_at) > self._seconds:
            raise TimeoutError(f"out of touch for {silent:.0f} s")
