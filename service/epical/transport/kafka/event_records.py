"""Turns records of the events topic into events, erasures and rejections."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from epical.compact_json import pack
from epical.engine.messages import Erasure
from epical.events.columns import Columns
from epical.events.envelopes import DELETE, ROW_OPERATIONS, Envelope, lacks_data
from epical.events.event import Event, Message, Rejection
from epical.events.images.failures import ImagesOutOfReachError
from epical.events.parsing import BadEventError
from epical.features.reader import EventBatch, EventReader
from epical.task.schema import Task
from epical.transport.contract import TransportError
from epical.transport.kafka.cloud_event_ids import CloudEventIds
from epical.transport.kafka.earlier_rows import EarlierRows, EarlierRowsNeededError, Row
from epical.transport.kafka.events_topic import EventsTopic
from epical.transport.kafka.record_ids import DOCUMENT_ID, RecordIds
from epical.transport.kafka.tuning import TUNING
from epical.transport.kafka.unpacking import (
    NO_DATA,
    Unpacker,
    are_plain,
    cloud_event_attributes,
    whole_object,
)
from epical.transport.kafka.whole_rows import WholeRows
from oracle_adapters.field_paths import find


class _Decoded(NamedTuple):
    payload: bytes
    id: str | None
    """If it comes from elsewhere than the payload's id field."""
    origin: str
    original: bytes


class Stall(NamedTuple):
    offset: int
    """Of the first record that must wait."""
    problem: str
    seconds: float = TUNING.registry_retry_seconds
    """Until it is worth trying again."""


Read = tuple[list[EventBatch | Erasure], Stall | None]


class EventRecords:
    def __init__(self, task: Task, reader: EventReader, topic: EventsTopic):
        self._settings = settings = task.input
        self._reader, self._topic, self._unpacker = reader, topic, Unpacker(task.kafka, topic)
        shown = [name for oracle in task.oracles for name in oracle.fields or ()]
        self._named = {
            *settings.learned,
            *settings.ignore,
            *settings.show_only,
            *task.hidden_fields,
            *shown,
        }
        self._named |= {settings.id} - {"id", ""}
        self._ids, self._whole_rows = RecordIds(settings, self._unpacker), WholeRows(task, self._named)
        self._cloud_events = CloudEventIds(settings, self._unpacker.oldest_envelopes)
        self._earlier: dict[str, EarlierRows] = {}
        """For the partitions that have needed them."""
        self._next_tombstone: dict[str, tuple[int, bytes | None]] = {}
        """By partition, the offset and key of the tombstone that Debezium sends after its last delete."""

    def read(self, partition: str, records: Sequence[Any]) -> Read:
        """A partition's records must come in order, and none may be passed over."""
        try:
            return self._read_whole(partition, records)
        except ImagesOutOfReachError as error:
            return [], Stall(records[0].offset, str(error))

    def _read_whole(self, partition: str, records: Sequence[Any]) -> Read:
        if not (earlier := self._earlier.get(partition)):
            with suppress(EarlierRowsNeededError):
                return self._read(partition, records)
            earlier = self._earlier[partition] = EarlierRows(self._topic)
        try:
            if records and not earlier.catch_up(records[0], partial(self._read_again, partition)):
                problem = f"reading {self._topic.name} again, for what a change has left out of its row"
                return [], Stall(records[0].offset, problem, 0)
            return self._read(partition, records)
        except TransportError as error:
            return [], Stall(records[0].offset, str(error))
        finally:
            earlier.flush()

    def close(self) -> None:
        self._unpacker.close()
        for earlier in self._earlier.values():
            earlier.close()

    def _read_again(self, partition: str, record: Any) -> None:
        with suppress(BadEventError):
            self._decode(partition, record, "")

    def _read(self, partition: str, records: Sequence[Any]) -> Read:
        origins = [f"{partition}-{record.offset}" for record in records]
        self._ids.note(records)
        needs_decoding = self._settings.id_from == "key" or partition in self._earlier
        if records and not needs_decoding and are_plain(records):
            return [self._reader.read(Columns(Message, [record.value for record in records], origins))], None
        items: list[_Decoded | Rejection | Erasure] = []
        for record, origin in zip(records, origins, strict=True):
            try:
                if item := self._decode(partition, record, origin):
                    items.append(item)
            except BadEventError as error:
                items.append(error.rejection(origin, record.value or b""))
            except TransportError as error:
                return self._inputs(items), Stall(record.offset, str(error))
        return self._inputs(items), None

    def _decode(self, partition: str, record: Any, origin: str) -> _Decoded | Erasure | None:
        payload, envelope = self._unpacker.value(record)
        earlier = self._earlier.get(partition)
        if payload is None or (envelope and envelope.operation == DELETE):
            return self._erasure(partition, record, envelope, earlier)
        if not (envelope or earlier):
            return _Decoded(payload, self._ids.given(record), origin, record.value)
        envelope = envelope or Envelope(whole_object(payload))
        body = self._body(envelope)
        is_opened = isinstance(body, dict) and self._wants_body(envelope.path, body)
        own_id = self._ids.of_change(record, envelope) if envelope.operation else self._ids.given(record)
        own_id = own_id or (self._ids.of_fields(body) if is_opened else None)
        mended = self._mended(record, envelope, own_id, earlier) if isinstance(body, dict) else {}
        if is_opened and (mended or envelope.path):
            payload = pack(body | mended)
        elif mended and isinstance(inside := find(message := whole_object(payload), envelope.path), dict):
            inside.update(mended)
            payload = pack(message)
        if envelope.operation:  # as CloudEvents, all the rows of a snapshot have one id
            own_id = own_id or origin
        elif is_opened:
            own_id = own_id or self._cloud_events.of(envelope) or origin
        elif not own_id and self._settings.id == "id":  # the whole message, whose `id` is the CloudEvent's
            own_id = self._cloud_events.of(envelope)
        return _Decoded(payload, own_id, origin, record.value)

    def _body(self, envelope: Envelope) -> Any:
        """Raises BadEventError if it has nothing to label."""
        body, operation = envelope.body, envelope.operation
        if operation and (operation not in ROW_OPERATIONS or not isinstance(body, dict)):
            advice = "A truncation erases no labels"
            if envelope.is_document and operation in ROW_OPERATIONS:
                advice = "Set the connector's capture.mode to change_streams_update_full"
            raise BadEventError("bad_change", f"this change (op {operation!r:.20}) holds no row. {advice}")
        if not envelope.path and lacks_data(body):
            wanted = self._settings.learned
            # Under the id of its key, it would replace the event that it only speaks of.
            if self._settings.id_from == "key" or (wanted and body.keys().isdisjoint(wanted)):
                raise BadEventError("empty", NO_DATA)
        return body

    def _mended(
        self, record: Any, envelope: Envelope, own_id: str | None, earlier: EarlierRows | None
    ) -> dict[str, Any]:
        """The columns that cannot stay as they came."""
        key = record.key or (own_id or "").encode()
        mended = self._whole_rows.missing(key, Row(own_id, envelope.body), earlier)
        if envelope.operation and self._settings.id == DOCUMENT_ID:
            mended |= {DOCUMENT_ID: own_id} if isinstance(envelope.body.get(DOCUMENT_ID), dict) else {}
        return mended

    def _erasure(
        self, partition: str, record: Any, delete: Envelope | None, earlier: EarlierRows | None
    ) -> Erasure | None:
        def earlier_id() -> str | None:
            if not earlier:
                raise EarlierRowsNeededError
            return row.event_id if (row := earlier.get(record.key)) else None

        if delete:
            self._next_tombstone[partition] = record.offset + 1, record.key
        elif self._next_tombstone.get(partition) == (record.offset, record.key):
            return None
        ids = self._ids
        erased = ids.of_delete(record, delete, earlier_id) if delete else ids.of_tombstone(record, earlier_id)
        attributes = cloud_event_attributes(dict(record.headers))
        if not delete and erased == attributes.get("id") and self._settings.id_from != "key":
            erased = self._cloud_events.within(attributes.get("source"), erased)
        if earlier:
            earlier.erase(record.key or erased.encode())
        return Erasure(erased)

    def _wants_body(self, path: str, body: dict[str, Any]) -> bool:
        """A task that names fields through the envelope, or none inside it, gets the whole message."""
        if not path:
            return True
        through = {name for name in self._named if f"{name}.".startswith(f"{path}.")}
        direct = set(self._settings.learned) - through
        if through:
            return bool(direct) and path in body  # a row may have a column called `payload` too
        return bool(direct) or any(name in body or name.partition(".")[0] in body for name in self._named)

    def _inputs(self, items: list[Any]) -> list[EventBatch | Erasure]:
        inputs: list[EventBatch | Erasure] = []
        for are_erasures, grouped in groupby(items, lambda item: isinstance(item, Erasure)):
            run = list(grouped)
            inputs += run if are_erasures else [self._batch(run)]
        return inputs

    def _batch(self, run: list[_Decoded | Rejection]) -> EventBatch:
        decoded = [item for item in run if isinstance(item, _Decoded)]
        payloads, ids, origins, _ = Columns.of(_Decoded, decoded).fields
        batch = self._reader.read(Columns(Message, payloads, origins))
        views, refused = batch.views, {rejection.origin: rejection for rejection in batch.rejections}
        if any(ids):
            own_ids, *rest = Columns.of(Event, batch.events).fields
            given = [item.id for item in decoded if item.origin not in refused]
            views = views.renamed(
                Columns(Event, [new or own for new, own in zip(given, own_ids, strict=True)], *rest)
            )
        rejections = [
            item if isinstance(item, Rejection) else refused[item.origin]._replace(original=item.original)
            for item in run
            if isinstance(item, Rejection) or item.origin in refused
        ]
        return EventBatch(views, rejections)
