"""What a record's key and value hold, whatever their format. No task is needed for that."""

import re
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from epical.compact_json import pack
from epical.events.decimals import with_connect_decimals
from epical.events.envelopes import ENVELOPE_MARKS, Envelope, open_envelope, without_connect_schema
from epical.events.parsing import BadEventError, parse_object
from epical.events.settings import DEEPEST_NESTING, LARGEST_EVENT_BYTES, InputSettings
from epical.task.kafka import KafkaSettings
from epical.transport.kafka.login import missing_extra

if TYPE_CHECKING:
    from epical.transport.kafka.registry import Registry

_MAY_BE_ENVELOPE = re.compile(f'"(?:{"|".join(ENVELOPE_MARKS)})"'.encode())
_ANY_SIZE = InputSettings(max_bytes=LARGEST_EVENT_BYTES, max_depth=DEEPEST_NESTING)
"""A task's limits are for the event, and not for the envelope around it."""
_FRAME_BYTES = 5
_SCHEMA_HEADER, _CLOUD_EVENT_HEADER = "__value_schema_id", "ce_specversion"


def connect_registry(settings: KafkaSettings) -> "Registry | None":
    if not settings.schema_registry_url:
        return None
    try:
        from epical.transport.kafka.registry import Registry
    except ImportError:
        raise missing_extra("kafka.schema_registry_url", "registry") from None
    return Registry(settings)


def are_plain(records: Sequence[Any]) -> bool:
    """Whether `Unpacker.value` would surely return each value as it is. It asks that of all at once."""
    values = [record.value for record in records]
    names = {name for record in records if record.headers for name, _ in record.headers}
    if not (all(values) and names.isdisjoint((_SCHEMA_HEADER, _CLOUD_EVENT_HEADER))):
        return False
    joined = b"".join(values)
    return b"\0" not in joined and not _MAY_BE_ENVELOPE.search(joined)


class Unpacker:
    """Its methods raise BadEventError for a bad record, and TransportError if the registry fails."""

    def __init__(self, settings: KafkaSettings):
        self._registry = connect_registry(settings)

    def value(self, record: Any) -> tuple[bytes | None, Envelope | None]:
        """Its JSON, which is None for a tombstone, and its envelope if it has one."""
        if record.value is None:
            return None, None
        headers = dict(record.headers)
        payload = self._decoded(record, record.value, headers.get(_SCHEMA_HEADER)) or record.value
        attributes = _cloud_event_attributes(headers)
        if not (attributes or _MAY_BE_ENVELOPE.search(payload)):
            return payload, None
        if attributes and (headers.get("content-type") or b"").startswith(b"text/plain"):
            payload = pack({"data": payload.decode(errors="replace")})
        envelope = open_envelope(parse_object(payload, _ANY_SIZE)[0], attributes)
        if not (attributes or envelope.path or envelope.operation):
            return payload, None
        if (envelope.path, envelope.body) == ("payload", None):  # as some converters write a tombstone
            return None, None
        return payload, envelope._replace(body=_plain_body(envelope))

    def key(self, record: Any) -> Any:
        """Text, a number, an object, or None."""
        if not record.key:
            return None
        decoded = self._decoded(record, record.key, dict(record.headers).get("__key_schema_id"))
        if decoded or record.key.startswith(b"{"):
            with suppress(orjson.JSONDecodeError):
                key = without_connect_schema(Envelope(orjson.loads(decoded or record.key)))
                return with_connect_decimals(key.body, key.schema) if isinstance(key.body, dict) else key.body
        if not record.key.startswith(b"\0"):
            with suppress(UnicodeDecodeError):
                return record.key.decode()
        raise BadEventError("bad_id", "the key is neither UTF-8 nor in a Schema Registry's format")

    def _decoded(self, record: Any, data: bytes, frame_in_header: bytes | None) -> bytes | None:
        """None unless it is in a registry's format: a zero byte and a schema's id, which is never zero."""
        if not (frame_in_header or (len(data) >= _FRAME_BYTES and not data[0] and any(data[:_FRAME_BYTES]))):
            return None
        if not self._registry:
            raise BadEventError(
                "no_registry", "it is in a Schema Registry's format; set kafka.schema_registry_url"
            )
        return self._registry.decode((frame_in_header or b"") + data, record.timestamp / 1000)


def _cloud_event_attributes(headers: dict[str, bytes | None]) -> dict[str, str]:
    if _CLOUD_EVENT_HEADER not in headers:
        return {}
    own = {name: value or b"" for name, value in headers.items() if name.startswith("ce_")}
    return {name.removeprefix("ce_"): value.decode(errors="replace") for name, value in own.items()}


def _plain_body(envelope: Envelope) -> Any:
    body = envelope.body
    with suppress(ValueError, TypeError, BadEventError):
        if envelope.path == "data_base64":
            return parse_object(b64decode(body, validate=True), _ANY_SIZE)[0]
        if envelope.operation and isinstance(body, str):  # a MongoDB document
            return parse_object(body.encode(), _ANY_SIZE)[0]
    if isinstance(body, dict) and (envelope.operation or envelope.schema):
        return with_connect_decimals(body, envelope.schema)
    return body
