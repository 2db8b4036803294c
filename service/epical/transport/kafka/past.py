"""Reads the labels topic and the events topic again, with a consumer of its own that joins no group."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from itertools import compress
from typing import Any

import orjson
from kafka import TopicPartition
from kafka.admin import OffsetSpec

from epical.engine.messages import Moment, Places
from epical.features.reader import EventBatch, EventReader
from epical.state.codec import Changes, Stored, under
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.event_records import EventRecords
from epical.transport.kafka.events_topic import EventsTopic
from epical.transport.kafka.partitioner import partition_numbers
from epical.transport.kafka.position import Position
from epical.transport.kafka.topics import describe, log_offsets, partitions_of
from epical.transport.kafka.tuning import TUNING
from epical.transport.past import Chunk, Size

_TRAIL_PREFIX = "transport/trail/"
_DOING = "read the past again"


class Trail:
    """Where the events topic was at past times, so that a pass need not read it from its beginning.

    The n-th mark overwrites the last one whose number had as many trailing zero bits. So a few dozen records
    hold, for any age, a mark that is older and at most four times as many marks back.
    """

    def __init__(self, stored: Stored):
        self._marks = {slot: orjson.loads(packed) for slot, packed in under(_TRAIL_PREFIX, stored).items()}
        self._changed: set[int] = set()

    def begin(self, places: Places) -> None:
        """A new task has read nothing before these places."""
        self._put(0, 0, 0.0, places)

    def before(self, at: float) -> Places:
        """A mark lies behind the events that came at its own time."""
        earlier = (mark for mark in self._marks.values() if mark[1] < at or not mark[0])
        return dict(max(earlier, default=(0, 0, {}))[2])

    def changes(self, now: float, places: Callable[[], Places]) -> Changes:
        number, at, last = max(self._marks.values(), default=(0, 0.0, {}))
        if now >= at + TUNING.trail_seconds and (reached := places()) != last:
            self._put(((number + 1) & ~number).bit_length(), number + 1, now, reached)
        changed, self._changed = self._changed, set()
        return {f"{_TRAIL_PREFIX}{slot}": orjson.dumps(self._marks[slot]) for slot in changed}

    def _put(self, slot: int, *mark: object) -> None:
        self._marks[slot] = list(mark)
        self._changed.add(slot)


class KafkaPast:
    has_records = True

    def __init__(
        self,
        clients: Clients,
        task: Task,
        reader: EventReader,
        position: Callable[[], Position],
        trail: Trail,
    ):
        self._clients, self._topics, self._position, self._trail = clients, task.topics, position, trail
        self._task, self._reader = task, reader
        self._opened = ExitStack()
        self._connected: tuple[Any, Any] | None = None

    def ends(self) -> Places:
        position = self._position()
        stem = position.name(self._topics.events).removesuffix("0")
        offsets = position.offsets.items()
        return {name: at for name, at in offsets if name.removeprefix(stem).isdigit()}

    def starts(self, since: Moment) -> Places:
        return self._trail.before(since.at)

    def records(self, since: Moment, size: Size) -> Iterator[list[bytes | str]]:
        """To the very end of the log: a reader may not yet see the last commit, or one of a scorer."""
        topic = self._topics.labels
        ends = self._offsets(topic, OffsetSpec.LATEST)
        starts = self._offsets(topic, int(since.at * 1000) or OffsetSpec.EARLIEST)

        def chunks() -> Iterator[tuple[list[bytes | str], list[bool]]]:
            """With whether each record is in the partition that its key has now."""
            for partition in (each for each, offset in starts.items() if offset >= 0):
                for records, _ in self._read(partition, starts[partition], ends[partition], size):
                    keyed = [each for each in records if each.key]
                    homes = partition_numbers([each.key for each in keyed], len(ends))
                    lines = [each.value or each.key.decode(errors="replace") for each in keyed]
                    yield lines, [home == partition.partition for home in homes]

        has_grown = False
        for lines, are_home in chunks():
            has_grown |= not all(are_home)
            yield lines
        if has_grown:  # Partitions were added, and what an id has in its new one must have the last word.
            yield from (list(compress(*chunk)) for chunk in chunks())

    def events(self, start: Places, end: Places | None, size: Size) -> Iterator[Chunk]:
        topic = EventsTopic(self._clients, self._topics.events)
        decoder, firsts = EventRecords(self._task, self._reader, topic), self._firsts()
        self._opened.callback(decoder.close)
        with self._clients.guarded(_DOING):
            lasts = self._clients_now()[1].end_offsets(list(firsts))
        for partition, first in firsts.items():
            name = self._position().name(*partition)
            at = max(first, start.get(name, 0))
            last = lasts[partition] if end is None else min(lasts[partition], end.get(name, 0))
            while at < last:
                for records, reached in self._read(partition, at, last, size):
                    inputs, stall = decoder.read(name, records)
                    at = stall.offset if stall else reached
                    yield Chunk(
                        name, at, self._joined([each for each in inputs if isinstance(each, EventBatch)])
                    )
                    if stall:
                        retry_at = time.monotonic() + stall.seconds
                        while time.monotonic() < retry_at:
                            time.sleep(TUNING.past_poll_seconds)
                            yield Chunk(name, at, [])
                        break

    def has_lost(self, start: Places) -> bool:
        position = self._position()
        is_trimmed = any(first > start.get(position.name(*each), 0) for each, first in self._firsts().items())
        return is_trimmed or self._topics.events in position.aliases

    def may_be_outdated(self, part: str) -> bool:
        return False

    def changes(self, now: float) -> Changes:
        return self._trail.changes(now, self.ends)

    def close(self) -> None:
        self._connected = None
        self._opened.close()

    def _joined(self, batches: list[EventBatch]) -> list[EventBatch]:
        """Erasures cut a run of records into several batches."""
        if len(batches) <= 1:
            return batches
        events = [event for batch in batches for event in batch.events]
        return [EventBatch(self._reader.views(events))] if events else []

    def _firsts(self) -> Mapping[TopicPartition, int]:
        return self._offsets(self._topics.events, OffsetSpec.EARLIEST)

    def _offsets(self, topic: str, spec: int) -> dict[TopicPartition, int]:
        admin = self._clients_now()[0]
        return self._clients.watched(
            _DOING, lambda: log_offsets(admin, partitions_of(describe(admin, [topic], [topic])[topic]), spec)
        )

    def _read(
        self, partition: TopicPartition, at: int, end: int, size: Size
    ) -> Iterator[tuple[list[Any], int]]:
        """Records, with the offset that has been reached. What retention deletes meanwhile is passed over."""
        consumer = self._clients_now()[1]
        consumer.assign([partition])
        consumer.seek(partition, at)
        while at < end:
            with self._clients.guarded(_DOING):
                fetched = consumer.poll(timeout_ms=TUNING.past_poll_seconds * 1000, max_records=size())
                at = min(end, consumer.position(partition, self._clients.timeout_ms) or at)
            yield [each for each in fetched.get(partition, ()) if each.offset < end], at

    def _clients_now(self) -> tuple[Any, Any]:
        if not self._connected:
            clients = self._clients
            admin = self._opened.enter_context(clients.watched(_DOING, clients.admin))
            options = {"auto_offset_reset": "earliest", "max_partition_fetch_bytes": TUNING.past_fetch_bytes}
            consumer = clients.watched(_DOING, lambda: clients.consumer(**options))
            self._opened.callback(consumer.close, timeout_ms=1000)
            self._connected = admin, consumer
        return self._connected
