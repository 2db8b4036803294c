"""Which event a record of the events topic is, or erases."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import orjson

from epical.events.envelopes import Envelope, name_in_body
from epical.events.parsing import BadEventError, event_id, key_id
from epical.events.settings import InputSettings
from epical.transport.kafka.unpacking import Unpacker
from oracle_adapters.field_paths import find

DOCUMENT_ID = "_id"
"""MongoDB's primary key. In a message's key Debezium calls it `id`, which a document may have as well."""

_EXTENDED_JSON = re.compile(r'["{].*|-?\d+\.0', re.DOTALL)

EarlierId = Callable[[], str | None]
"""Gives the id of the last event with the record's key. That may mean reading the partition again."""


class RecordIds:
    def __init__(self, settings: InputSettings, unpacker: Unpacker):
        self._settings, self._unpacker = settings, unpacker
        self._column, self._by_key = name_in_body(settings.id), settings.id_from == "key"
        self._rows_have_ids = self._documents_have_ids = False
        """Whether any has been seen whose id is a field, and so may differ from its key."""
        self._example: list[Any] = []
        self._is_collection: bool | None = None
        self._has_read_oldest = False

    def note(self, records: Sequence[Any]) -> None:
        """Keep a record that shows what the topic holds, as retention may leave none."""
        self._example = self._example or [each for each in records if each.value][:1]

    def given(self, record: Any) -> str | None:
        """The key's, if the task says that the key is the id."""
        return self._of_key(record) if self._by_key else None

    def of_change(self, record: Any, change: Envelope) -> str | None:
        if given := self.given(record):
            return given
        if self._column == DOCUMENT_ID and isinstance(own := change.body.get(DOCUMENT_ID), dict):
            # The key first, as Debezium spells dates and bytes in another way in the document.
            return self._of_key(record) or key_id(own, self._settings)
        if not (own := self.of_fields(change.body)):
            return self._of_key(record)
        self._rows_have_ids = True
        self._documents_have_ids |= change.is_document and self._column != DOCUMENT_ID
        return own

    def of_fields(self, fields: Any) -> str | None:
        if not isinstance(fields, dict):
            return None
        found = (find(fields, name) for name in (self._settings.id, self._column))
        return event_id(next((each for each in found if each is not None), None), "", self._settings) or None

    def of_tombstone(self, record: Any, earlier_id: EarlierId) -> str:
        if (key := self._key(record)) is None:
            raise BadEventError("empty", "the message is empty")
        # Unless the key is the id, an object of other members could erase an event that has the same number.
        if self._by_key or not isinstance(key, dict):
            return key_id(key, self._settings)
        told = None if self._documents_have_ids else self.of_fields(key)
        if erased := earlier_id() if self._documents_have_ids or self._is_unsure(record, told) else told:
            return erased
        raise BadEventError(
            "bad_id", f'the tombstone\'s key does not tell its {self._column!r}; set input.id_from = "key"'
        )

    def of_delete(self, record: Any, delete: Envelope, earlier_id: EarlierId) -> str:
        key = self._key(record)
        if key is not None and (self._by_key or not self._column):
            return key_id(key, self._settings)
        before = delete.body if isinstance(delete.body, dict) else {}
        if delete.is_document == (self._column == DOCUMENT_ID) and (erased := self.of_fields(key)):
            return erased
        # By default, PostgreSQL gives columns outside the primary key as null, 0 or "".
        if told := before.get(self._column):
            return (
                key_id(told, self._settings) if isinstance(told, dict) else event_id(told, "", self._settings)
            )
        is_named = self._column != "id"
        may_have_column = is_named or delete.is_document or self._rows_have_ids or self._column in before
        if key is not None and not may_have_column:
            return key_id(key, self._settings)
        if key is not None and (erased := earlier_id()):
            return erased
        # The document is gone from the topic, so its key was probably its id. A number may be another's.
        is_keyed = delete.is_document and not (is_named or self._documents_have_ids)
        if is_keyed and key is not None and not (text := key_id(key, self._settings)).isdigit():
            return text
        mend = (
            "" if delete.is_document else " if the table has a primary key, or give it REPLICA IDENTITY FULL"
        )
        raise BadEventError(
            "bad_change",
            f'the delete does not tell its row\'s {self._column!r}; set input.id_from = "key"{mend}',
        )

    def _is_unsure(self, record: Any, told: str | None) -> bool:
        """A number called `id` in a key may be a document's `_id`, or a table's `id`. A row may have both."""
        key = self._unpacker.key(record)
        if self._column == DOCUMENT_ID:
            return isinstance(key.get("id"), int)
        return key.keys() == {"id"} and bool(told and told.isdigit()) and self._may_hold_documents()

    def _may_hold_documents(self) -> bool:
        if self._is_collection is None:
            oldest = () if self._has_read_oldest else self._unpacker.oldest_envelopes()
            if example := next(chain(self._unpacker.envelopes(self._example), oldest), None):
                self._is_collection = example.is_document or (
                    isinstance(example.body, dict) and DOCUMENT_ID in example.body
                )
            else:
                self._example = []
            self._has_read_oldest = True
        return self._is_collection is not False

    def _of_key(self, record: Any) -> str | None:
        key = self._key(record)
        return None if key is None else key_id(key, self._settings)

    def _key(self, record: Any) -> Any:
        match key := self._unpacker.key(record):
            case {"id": value, **rest} if self._column == DOCUMENT_ID and not rest:
                return {DOCUMENT_ID: key_id(self._document_id(value), self._settings)}
        return key

    def _document_id(self, value: Any) -> Any:
        """Debezium writes it as JSON inside a string. With `id_from`, only an object is opened."""
        if isinstance(value, str) and _EXTENDED_JSON.fullmatch(value):
            with suppress(orjson.JSONDecodeError):
                if isinstance(parsed := orjson.loads(value), dict):
                    return parsed
                return value if self._by_key else event_id(parsed, value, self._settings)
        return value
