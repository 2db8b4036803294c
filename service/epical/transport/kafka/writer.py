"""Writes records and input offsets in transactions."""

from collections.abc import Iterable, Mapping
from functools import partial

from kafka import OffsetAndMetadata, TopicPartition

from epical.transport.kafka.bulk import deliver
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.internals import Record


class Writer:
    """Making one fences the last writer of this name and settles its transaction. Read state only then."""

    def __init__(self, clients: Clients, name: str, group: str):
        self._clients, self._group = clients, group
        self._group_offsets: dict[TopicPartition, int] = {}
        self._guarded = partial(clients.guarded, group=group, transactional_id=f"epical.{name}")
        with self._guarded("become the writer"):
            self._producer = clients.producer(f"epical.{name}")
            try:
                self._producer.init_transactions()
            except Exception:
                self.close()
                raise

    def commit(self, records: Iterable[Record], offsets: Mapping[TopicPartition, int]) -> None:
        moved = {each: at for each, at in offsets.items() if self._group_offsets.get(each) != at}
        self._clients.watched("commit", lambda: self._transact(records, moved))
        self._group_offsets |= moved

    def close(self) -> None:
        self._clients.discard(self._producer)

    def _transact(self, records: Iterable[Record], offsets: Mapping[TopicPartition, int]) -> None:
        with self._guarded("commit", "Write"):
            self._producer.begin_transaction()
            deliver(self._producer, records)
            if offsets:
                # The service resumes from its state. The group's offsets are for tools that watch lag.
                marks = {partition: OffsetAndMetadata(at, "", -1) for partition, at in offsets.items()}
                self._producer.send_offsets_to_transaction(marks, self._group)
            self._producer.commit_transaction()
