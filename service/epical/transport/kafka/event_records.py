"""Turns records of the events topic into events, erasures and rejections."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from epical.compact_json import pack
from epical.engine.messages import Erasure
from epical.events.columns import Columns
from epical.events.envelopes import DELETE, ROW_OPERATIONS, UNAVAILABLE, Envelope, name_in_body
from epical.events.event import Event, Message, Rejection
from epical.events.parsing import BadEventError, event_id, key_id
from epical.features.reader import EventBatch, EventReader
from epical.task.schema import Task
from epical.transport.contract import TransportError
from epical.transport.kafka.unpacking import Unpacker, are_plain
from oracle_adapters.field_paths import find

_FULL_ROWS = "give the table REPLICA IDENTITY FULL"


class _Decoded(NamedTuple):
    payload: bytes
    id: str | None
    """If it comes from elsewhere than the payload's id field."""
    origin: str
    original: bytes


class Stall(NamedTuple):
    offset: int
    """Of the first record that must wait for the registry."""
    problem: str


class EventRecords:
    def __init__(self, task: Task, reader: EventReader):
        self._settings = settings = task.input
        self._reader, self._unpacker = reader, Unpacker(task.kafka)
        shown = [name for oracle in task.oracles for name in oracle.fields or ()]
        self._named = {
            *settings.text,
            *(settings.fields or ()),
            *settings.ignore,
            *settings.show_only,
            *task.hidden_fields,
            *shown,
        }
        self._named |= {settings.id} - {"id", ""}
        self._id_column = name_in_body(settings.id)
        self._text_columns = set(map(name_in_body, settings.text))
        self._next_tombstone: dict[str, tuple[int, bytes | None]] = {}
        """By partition, the offset and key of the tombstone that Debezium sends after its last delete."""

    def read(self, partition: str, records: Sequence[Any]) -> tuple[list[EventBatch | Erasure], Stall | None]:
        origins = [f"{partition}-{record.offset}" for record in records]
        if records and self._settings.id_from != "key" and are_plain(records):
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
        if payload is None:
            is_repeat = self._next_tombstone.get(partition) == (record.offset, record.key)
            return None if is_repeat else self._tombstone(record)
        if envelope and envelope.operation == DELETE:
            self._next_tombstone[partition] = record.offset + 1, record.key
            return Erasure(self._deleted_id(record, envelope.body))
        given = self._key_id(record) if self._settings.id_from == "key" else None
        if not envelope:
            return _Decoded(payload, given, origin, record.value)
        body = self._row(envelope) if envelope.operation else envelope.body
        if is_opened := isinstance(body, dict) and self._wants_body(envelope.path, body):
            payload = pack(body) if envelope.path else payload
        if envelope.operation:  # as CloudEvents, all the rows of a snapshot have one id
            given = given or self._field_id(body) or self._key_id(record) or origin
        elif is_opened:
            given = given or self._field_id(body) or event_id(envelope.id, origin, self._settings)
        return _Decoded(payload, given, origin, record.value)

    def _wants_body(self, path: str, body: dict[str, Any]) -> bool:
        """A task that names fields through the envelope, or none inside it, gets the whole message."""
        if not path:
            return True
        through = {name for name in self._named if f"{name}.".startswith(f"{path}.")}
        direct = {*self._settings.text, *(self._settings.fields or ())} - through
        if through:
            return bool(direct) and path in body  # a row may have a column called `payload` too
        return bool(direct) or any(name in body or name.partition(".")[0] in body for name in self._named)

    def _row(self, change: Envelope) -> dict[str, Any]:
        if change.operation not in ROW_OPERATIONS or not isinstance(change.body, dict):
            raise BadEventError(
                "bad_change",
                f"this change (op {change.operation!r:.20}) holds no row. A truncation erases no labels",
            )
        absent = {name: None for name, value in change.body.items() if value == UNAVAILABLE}
        if texts := sorted(self._text_columns & absent.keys()):
            raise BadEventError(
                "bad_change", f"the database left out {texts[0]!r}, so the label stays as it is; {_FULL_ROWS}"
            )
        return change.body | absent

    def _tombstone(self, record: Any) -> Erasure:
        if (key := self._unpacker.key(record)) is None:
            raise BadEventError("empty", "the message is empty")
        # Unless the key is the id, an object of other members could erase an event that has the same number.
        if self._settings.id_from == "key" or not isinstance(key, dict):
            return Erasure(key_id(key, self._settings))
        if erased := self._field_id(key):
            return Erasure(erased)
        raise BadEventError(
            "bad_id", f'the tombstone\'s key has no {self._id_column!r}; set input.id_from = "key"'
        )

    def _deleted_id(self, record: Any, before: Any) -> str:
        key = self._unpacker.key(record)
        if key is not None and self._settings.id_from == "key":
            return key_id(key, self._settings)
        if erased := self._field_id(key):
            return erased
        # By default, PostgreSQL gives columns outside the primary key as null, 0 or "".
        has_column = isinstance(before, dict) and self._id_column in before
        if has_column and before[self._id_column]:
            return event_id(before[self._id_column], "", self._settings)
        if key is not None and not has_column:
            return key_id(key, self._settings)
        raise BadEventError(
            "bad_change",
            f"the delete does not tell its row's {self._id_column!r}; "
            f'set input.id_from = "key" if the table has a primary key, or {_FULL_ROWS}',
        )

    def _field_id(self, fields: Any) -> str | None:
        if not isinstance(fields, dict):
            return None
        found = (find(fields, name) for name in (self._settings.id, self._id_column))
        return event_id(next((each for each in found if each is not None), None), "", self._settings) or None

    def _key_id(self, record: Any) -> str | None:
        key = self._unpacker.key(record)
        return None if key is None else key_id(key, self._settings)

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
