"""Reads input topics from a position, and notices records that were lost and topics that were recreated."""

import logging
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from typing import Any

from kafka import TopicPartition
from kafka.admin import OffsetSpec

from epical.errors import EpicalError
from epical.events.sizes import first_chunk
from epical.monitoring.vitals import Vitals
from epical.parameters import MEMORY
from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.position import Position
from epical.transport.kafka.topics import describe, ids_of, log_offsets, partitions_of
from epical.transport.kafka.tuning import TUNING

_MAX_POLL_BYTES = 2 * MEMORY.chunk_bytes

log = logging.getLogger(__name__)


class Cursor:
    def __init__(self, clients: Clients, roles: Mapping[str, str], also_watch: list[str], vitals: Vitals):
        """`roles` gives each topic that is read its name in the lag metric."""
        self._clients, self._roles, self._vitals = clients, roles, vitals
        self._watched = [*roles, *also_watch]
        with ExitStack() as opened:
            self._admin = opened.enter_context(clients.watched("read the inputs", clients.admin))
            self._consumer = clients.watched("read the inputs", clients.consumer)
            opened.callback(self._consumer.close, timeout_ms=1000)
            self._opened = opened.pop_all()
        self.offsets: dict[TopicPartition, int] = {}
        self._paused: Collection[TopicPartition] = ()
        self._stalled: dict[TopicPartition, int] = {}
        self._retry_at = 0.0

    def seek(self, position: Position, only: Collection[int] | None = None) -> None:
        """`only` picks partitions by number."""
        self._start, self._only = position, only
        self._check_topics()

    def poll(self, limit: int, wait_seconds: float) -> dict[TopicPartition, list[Any]]:
        before = dict(self.offsets)
        self._stalled = {each: offset for each, offset in self._stalled.items() if before[each] <= offset}
        if self._vitals.stalled and not self._stalled:
            log.info("The events are read again")
            self._vitals.stalled = None
        paused = {*self._paused, *(self._stalled if time.monotonic() < self._retry_at else ())}
        self._consumer.pause(*paused)
        self._consumer.resume(*self._consumer.paused().difference(paused))
        with self._clients.guarded("read the inputs"):
            fetched = self._consumer.poll(timeout_ms=wait_seconds * 1000, max_records=limit)
            fetched = self._first_chunk(fetched)
            self._note_progress()
        # The client fetches by name, so only asking afterwards shows that these records are the same topic's.
        if self.offsets != before or time.monotonic() > self._check_at:
            self._check_topics()
        return fetched

    def pause_only(self, partitions: Collection[TopicPartition]) -> None:
        self._paused = partitions

    def stall(self, partition: TopicPartition, offset: int, problem: str, seconds: float) -> None:
        """Go back to a record that cannot be read yet, and bring it again after so many seconds."""
        self._consumer.seek(partition, offset)
        self.offsets[partition] = self._stalled[partition] = offset
        self._retry_at = time.monotonic() + seconds
        if problem != self._vitals.stalled:
            log.warning("Events wait: %s", problem)
        self._vitals.stalled = problem

    def close(self) -> None:
        self._opened.close()
        self._vitals.lag = dict.fromkeys(self._vitals.lag, 0)
        self._vitals.stalled = None

    def _first_chunk(self, fetched: Mapping[TopicPartition, list[Any]]) -> dict[TopicPartition, list[Any]]:
        """A limit that suited small events can bring many large ones. The rest are fetched again."""
        kept = dict(fetched)
        if sum(len(each.value or b"") for records in kept.values() for each in records) > _MAX_POLL_BYTES:
            for partition, records in fetched.items():
                kept[partition] = first = first_chunk(
                    records,
                    lambda each: len(each.value or b""),
                    len(records),
                    _MAX_POLL_BYTES // len(fetched),
                )
                if len(first) < len(records):
                    self._consumer.seek(partition, records[len(first)].offset)
        return kept

    def _note_progress(self) -> None:
        """The consumer's position is past transaction markers, which the last record's offset is not."""
        lag = dict.fromkeys(self._vitals.lag, 0)
        for partition in self.offsets:
            offset = self._consumer.position(partition, self._clients.timeout_ms)
            if offset is None:
                raise TimeoutError(f"lost the position in {self._start.name(*partition)}")
            self.offsets[partition] = offset
            lag[self._roles[partition.topic]] += max(0, (self._consumer.highwater(partition) or 0) - offset)
        self._vitals.lag = lag

    def _check_topics(self) -> None:
        """Take up new partitions. Asking also finds a dead broker, on which `poll` is just silent."""
        found = self._clients.watched("read the inputs", lambda: describe(self._admin, self._watched))
        topic_ids = ids_of(found)
        for topic in self._watched:
            if topic not in found:
                raise TransportError(f"the topic {topic} is gone")
            if topic in topic_ids and topic_ids[topic] != self._start.topic_ids.get(topic):
                raise TransportError(f"{topic} is a new topic, and has no position yet")
        partitions = [each for topic in self._roles for each in partitions_of(found[topic])]
        partitions = [each for each in partitions if self._only is None or each.partition in self._only]
        if new := [partition for partition in partitions if partition not in self.offsets]:
            with self._clients.guarded("find the offsets"):
                firsts = log_offsets(self._admin, new, OffsetSpec.EARLIEST)
                ends = log_offsets(self._admin, new, OffsetSpec.LATEST)
                self.offsets |= {each: self._resume_at(each, firsts[each], ends[each]) for each in new}
                self._consumer.assign(list(self.offsets))
                for partition, offset in self.offsets.items():
                    self._consumer.seek(partition, offset)
        self._check_at = time.monotonic() + TUNING.metadata_seconds

    def _resume_at(self, partition: TopicPartition, first: int, end: int) -> int:
        name = self._start.name(*partition)
        saved = self._start.offsets.get(name, first)
        if first <= saved <= end:
            return saved
        if saved < first:
            problem = f"offsets {saved} to {first - 1} of {name} were deleted before they were read"
        else:
            problem = f"{name} ends before the saved offset {saved}"
        if self._clients.settings.on_lost_events == "stop":
            raise EpicalError(f'{problem}. To go on from offset {first}, set kafka.on_lost_events = "skip".')
        log.warning("%s; going on from offset %d", problem, first)
        self._vitals.lost_records += max(0, first - saved)
        return first
