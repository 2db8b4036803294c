"""What a record's key and value hold, whatever their format. No task is needed for that."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from epical.compact_json import pack
from epical.errors import missing_extra
from epical.events.decimals import with_connect_decimals
from epical.events.envelopes import (
    ENVELOPE_MARKS,
    Envelope,
    lacks_data,
    open_envelope,
    without_connect_schema,
)
from epical.events.left_out import NUMBERS_MARK, QUOTED_MARKS, left_out
from epical.events.parsing import BadEventError, parse_object
from epical.events.settings import DEEPEST_NESTING, LARGEST_EVENT_BYTES, InputSettings
from epical.task.kafka import KafkaSettings
from epical.transport.kafka.events_topic import EventsTopic

if TYPE_CHECKING:
    from epical.transport.kafka.registry import Registry

_MARKS = re.compile(
    '"(?:{})'.format("|".join([*(f'{name}"' for name in ENVELOPE_MARKS), *QUOTED_MARKS])).encode()
)
_ANY_SIZE = InputSettings(max_bytes=LARGEST_EVENT_BYTES, max_depth=DEEPEST_NESTING)
"""A task's limits are for the event, and not for the envelope around it."""
_FRAME_BYTES = 5
_LONG_FRAME_BYTES = 9
_CLOUD_EVENT_HEADER = "ce_specversion"
_APICURIO_HEADERS = {
    part: {f"apicurio.{part}.{name}" for name in ("globalId", "contentId", "contentHash", "artifactId")}
    for part in ("key", "value")
}
_TELLING_HEADERS = {"__value_schema_id", _CLOUD_EVENT_HEADER, *_APICURIO_HEADERS["value"]}
_MEND_APICURIO = (
    "give the producer apicurio.registry.headers.enabled=false and apicurio.registry.use-id=contentId, "
    "and apicurio.registry.as-confluent=true in 2.x or the default id-handler in 3.x"
)
NO_DATA = "a CloudEvent without data has nothing to label, and erases nothing"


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
    if not (all(values) and names.isdisjoint(_TELLING_HEADERS)):
        return False
    joined = b"".join(values)
    return b"\0" not in joined and not _has_marks(joined)


class Unpacker:
    """Its methods raise BadEventError for a bad record, and TransportError for one that must wait."""

    def __init__(self, settings: KafkaSettings, topic: EventsTopic):
        self._registry, self._topic = connect_registry(settings), topic

    def value(self, record: Any) -> tuple[bytes | None, Envelope | None]:
        """Its JSON, which is None for a tombstone, and its envelope unless it is simply an event."""
        headers = dict(record.headers)
        attributes = cloud_event_attributes(headers)
        if record.value is None:
            if attributes and not self._topic.is_compacted():
                raise BadEventError("empty", f"{NO_DATA} unless the topic is compacted")
            return None, None
        payload = self._decoded(record, "value", headers) or record.value
        if not (attributes or _has_marks(payload)):
            return payload, None
        if attributes and (headers.get("content-type") or b"").startswith(b"text/plain"):
            payload = pack({"data": payload.decode(errors="replace")})
        envelope = open_envelope(message := whole_object(payload), attributes)
        if not (attributes or envelope.path or envelope.operation):
            return payload, envelope if lacks_data(message) or left_out(message) else None
        if (envelope.path, envelope.body) == ("payload", None):  # as some converters write a tombstone
            return None, None
        return payload, envelope._replace(body=_plain_body(envelope))

    def envelopes(self, records: Iterable[Any]) -> Iterator[Envelope]:
        """Of those that have a value and can be read."""
        for record in records:
            with suppress(BadEventError):
                payload, envelope = self.value(record) if record.value else (None, None)
                if payload:
                    yield envelope or Envelope(whole_object(payload))

    def oldest_envelopes(self) -> Iterator[Envelope]:
        yield from self.envelopes(self._topic.oldest())

    def key(self, record: Any) -> Any:
        """Text, a number, an object, or None."""
        if not record.key:
            return None
        decoded = self._decoded(record, "key", dict(record.headers))
        if decoded or record.key.startswith(b"{"):
            with suppress(orjson.JSONDecodeError):
                key = without_connect_schema(Envelope(orjson.loads(decoded or record.key)))
                return with_connect_decimals(key.body, key.schema) if isinstance(key.body, dict) else key.body
        if not record.key.startswith(b"\0"):
            with suppress(UnicodeDecodeError):
                return record.key.decode()
        raise BadEventError("bad_id", "the key is neither UTF-8 nor in a Schema Registry's format")

    def close(self) -> None:
        if self._registry:
            self._registry.close()

    def _decoded(self, record: Any, part: str, headers: dict[str, bytes | None]) -> bytes | None:
        """None unless it is in a registry's format: a zero byte and a schema's id, which is never zero."""
        data, frame_in_header = getattr(record, part), headers.get(f"__{part}_schema_id")
        if not frame_in_header:
            _refuse_apicurio(data, part, headers)
            if len(data) < _FRAME_BYTES or data[0] or not any(data[:_FRAME_BYTES]):
                return None
        if not self._registry:
            raise BadEventError(
                "no_registry", "it is in a Schema Registry's format; set kafka.schema_registry_url"
            )
        subject = f"{self._topic.name}-{part}"
        return self._registry.decode((frame_in_header or b"") + data, subject, record.timestamp / 1000)


def whole_object(payload: bytes) -> dict[str, Any]:
    return parse_object(payload, _ANY_SIZE)[0]


def _has_marks(payload: bytes) -> bool:
    """Of an envelope, or of a value that was left out."""
    return bool(_MARKS.search(payload) or NUMBERS_MARK.search(payload))


def _refuse_apicurio(data: bytes, part: str, headers: dict[str, bytes | None]) -> None:
    """Its own ids are not those of its Confluent API, and a bare Avro body can look like a frame or a key."""
    if headers and not _APICURIO_HEADERS[part].isdisjoint(headers):
        with suppress(orjson.JSONDecodeError):
            if isinstance(orjson.loads(data), dict | str):
                return
        form = "in a header"
    elif len(data) > _LONG_FRAME_BYTES and not any(data[:_FRAME_BYTES]) and any(data[:_LONG_FRAME_BYTES]):
        form = "of 8 bytes"
    else:
        return
    raise BadEventError("undecodable", f"its {part} has an Apicurio schema id {form}; {_MEND_APICURIO}")


def cloud_event_attributes(headers: dict[str, bytes | None]) -> dict[str, str]:
    if _CLOUD_EVENT_HEADER not in headers:
        return {}
    own = {name: value or b"" for name, value in headers.items() if name.startswith("ce_")}
    return {name.removeprefix("ce_"): value.decode(errors="replace") for name, value in own.items()}


def _plain_body(envelope: Envelope) -> Any:
    body = envelope.body
    with suppress(ValueError, TypeError, BadEventError):
        if envelope.path == "data_base64":
            return whole_object(b64decode(body, validate=True))
        if envelope.operation and isinstance(body, str):  # a MongoDB document
            return whole_object(body.encode())
    if isinstance(body, dict) and (envelope.operation or envelope.schema):
        return with_connect_decimals(body, envelope.schema)
    return body
