"""Reads input topics from the offsets that the state holds, and notices records that were lost."""

import logging
import time
from collections.abc import Collection, Mapping
from typing import Any

from kafka import TopicPartition

from service.errors import EpicalError
from service.monitoring.vitals import Vitals
from service.transport.kafka.clients import Clients
from service.transport.kafka.topics import partitions_of

CHECK_SECONDS = 5

log = logging.getLogger(__name__)


class Cursor:
    def __init__(
        self, clients: Clients, jobs: Mapping[str, str], vitals: Vitals, only: Collection[int] | None = None
    ):
        """`jobs` gives each topic its name in the lag metric. `only` picks partitions by number."""
        self._clients, self._jobs, self._vitals, self._only = clients, jobs, vitals, only
        self._consumer = clients.watched("read the inputs", clients.consumer)
        self._saved: Mapping[str, int] = {}
        self._check_at = 0.0
        self.offsets: dict[TopicPartition, int] = {}

    def seek(self, saved: Mapping[str, int]) -> None:
        self._saved = saved
        self._check_partitions()

    def poll(self, most: int, wait_seconds: float) -> dict[TopicPartition, list[Any]]:
        with self._clients.guarded("read the inputs"):
            fetched = self._consumer.poll(timeout_ms=wait_seconds * 1000, max_records=most)
            self._note_progress()
        if time.monotonic() > self._check_at:
            self._check_partitions()
        return dict(fetched)

    def hold_back(self, partitions: Collection[TopicPartition]) -> None:
        """Read all partitions but these."""
        self._consumer.pause(*partitions)
        self._consumer.resume(*self._consumer.paused().difference(partitions))

    def close(self) -> None:
        self._consumer.close(timeout_ms=1000)
        self._vitals.lag = dict.fromkeys(self._vitals.lag, 0)

    def _note_progress(self) -> None:
        """The consumer's position is past transaction markers, which the last record's offset is not."""
        lag = dict.fromkeys(self._vitals.lag, 0)
        for partition in self.offsets:
            offset = self._consumer.position(partition, self._clients.timeout_ms)
            if offset is None:
                raise TimeoutError(f"lost the position in {name_of(partition)}")
            self.offsets[partition] = offset
            lag[self._jobs[partition.topic]] += max(0, (self._consumer.highwater(partition) or 0) - offset)
        self._vitals.lag = lag

    def _check_partitions(self) -> None:
        """Take up new partitions. Asking also finds a dead broker, on which `poll` is just silent."""
        consumer = self._consumer

        def ask() -> list[TopicPartition]:
            if not self._jobs.keys() <= consumer.topics():
                raise LookupError("an input topic is gone")
            found = [partition for topic in self._jobs for partition in partitions_of(consumer, topic)]
            return [each for each in found if self._only is None or each.partition in self._only]

        partitions = self._clients.watched("read the inputs", ask)
        if new := [partition for partition in partitions if partition not in self.offsets]:
            with self._clients.guarded("find the offsets"):
                firsts, ends = consumer.beginning_offsets(new), self._log_ends(new)
                self.offsets |= {each: self._resume_at(each, firsts[each], ends[each]) for each in new}
                consumer.assign(partitions)
                for partition, offset in self.offsets.items():
                    consumer.seek(partition, offset)
        self._check_at = time.monotonic() + CHECK_SECONDS

    def _log_ends(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        with self._clients.consumer("read_uncommitted") as hasty:
            return dict(hasty.end_offsets(partitions))

    def _resume_at(self, partition: TopicPartition, first: int, end: int) -> int:
        name = name_of(partition)
        saved = self._saved.get(name, first)
        if first <= saved <= end:
            return saved
        if saved < first:
            problem = f"offsets {saved} to {first - 1} of {name} were deleted before they were read"
        else:
            problem = f"{name} ends before the saved offset {saved}, so it was cut or made anew"
        if self._clients.settings.on_lost_events == "stop":
            raise EpicalError(f'{problem}. To go on from offset {first}, set kafka.on_lost_events = "skip".')
        log.warning("%s; going on from offset %d", problem, first)
        self._vitals.lost_records += max(0, first - saved)
        return first


def name_of(partition: TopicPartition) -> str:
    return f"{partition.topic}-{partition.partition}"
