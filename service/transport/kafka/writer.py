"""Writes records and input offsets in transactions."""

from collections.abc import Iterable, Mapping

from kafka import OffsetAndMetadata, TopicPartition

from service.transport.kafka.bulk import Record, deliver
from service.transport.kafka.clients import Clients


class Writer:
    """Making one fences the last writer of this name and settles its transaction. Read state only then."""

    def __init__(self, clients: Clients, name: str, group: str):
        self._clients, self._group = clients, group
        self._group_offsets: dict[TopicPartition, int] = {}
        with clients.guarded("become the writer"):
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
        producer = self._producer
        producer.begin_transaction()
        deliver(producer, records)
        if offsets:
            # The service resumes from its state. The group's offsets are for tools that watch lag.
            marks = {partition: OffsetAndMetadata(offset, "", -1) for partition, offset in offsets.items()}
            producer.send_offsets_to_transaction(marks, self._group)
        producer.commit_transaction()
