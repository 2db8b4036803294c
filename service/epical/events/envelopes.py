"""Finds the event inside a CloudEvent, a Kafka Connect record or a Debezium change. They may nest."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

ENVELOPE_MARKS = ("specversion", "payload", "op", "__deleted")
"""A JSON object that has none of these members is no envelope."""
DELETE = "d"
ROW_OPERATIONS = ("c", "r", "u", DELETE)
"""Debezium's create, read in a snapshot, update and delete."""

_BODY_PREFIX = re.compile(r"(data\.)?(payload\.)?(after\.)?")


class Envelope(NamedTuple):
    body: Any
    """What is inside. For a delete, it is what the message tells of the row that was."""
    path: str = ""
    """Where in the message the body is. Empty if the message is the body."""
    operation: str | None = None
    """Debezium's `op`, if this is a change."""
    id: Any = None
    source: str | None = None
    """This and the id are a CloudEvent's."""
    schema: Any = None
    """Kafka Connect's description of the body."""
    is_document: bool = False
    """The change is from MongoDB."""

    def inside(self, member: str) -> "Envelope":
        return self._replace(body=self.body.get(member), path=f"{self.path}.{member}".lstrip("."))


def open_envelope(message: Any, attributes: Mapping[str, Any] = MappingProxyType({})) -> Envelope:
    """`attributes` are those of a CloudEvent in binary mode, whose data is the message."""
    envelope = Envelope(message)
    if member := _cloud_event_data(message):
        envelope, attributes = envelope.inside(member), message
    source = str(attributes.get("source") or "") or None
    envelope = without_connect_schema(envelope._replace(id=attributes.get("id"), source=source))
    if not isinstance(body := envelope.body, dict):
        return envelope
    if operation := attributes.get("iodebeziumop") or _operation(body):
        row = body.get("before" if operation == DELETE else "after")
        schema = connect_fields(envelope.schema).get("after")
        is_document = isinstance(row, str) or _connector(body, attributes) == "mongodb"
        return envelope.inside("after")._replace(
            body=row, operation=str(operation), schema=schema, is_document=is_document
        )
    # Debezium's ExtractNewRecordState writes a string, and its ExtractNewDocumentState a boolean.
    is_document = isinstance(deleted := body.get("__deleted"), bool)
    if is_document or deleted in ("true", "false"):
        operation = DELETE if deleted in (True, "true") else "u"
        return envelope._replace(operation=operation, is_document=is_document)
    return envelope


def lacks_data(message: Any) -> bool:
    """Whether it is a CloudEvent in structured mode that has only attributes."""
    is_cloud_event = isinstance(message, dict) and message.keys() >= {"specversion", "id", "source", "type"}
    return is_cloud_event and not _cloud_event_data(message)


def without_connect_schema(envelope: Envelope) -> Envelope:
    match envelope.body:
        case {
            "schema": {"type": str(), "optional": bool()} | {"type": "struct"} | None,
            "payload": _,
            **rest,
        }:
            if not rest:
                return envelope.inside("payload")._replace(schema=envelope.body["schema"])
    return envelope


def connect_fields(schema: Any) -> dict[str, dict[str, Any]]:
    """The schemas of a struct's members, by name."""
    match schema:
        case {"fields": list(fields)}:
            return {str(each.get("field")): each for each in fields if isinstance(each, dict)}
    return {}


def name_in_body(path: str) -> str:
    """`body` for `payload.after.body`."""
    return _BODY_PREFIX.sub("", path, count=1)


def _cloud_event_data(message: Any) -> str | None:
    if not (isinstance(message, dict) and "specversion" in message):
        return None
    return next((member for member in ("data", "data_base64") if message.get(member) is not None), None)


def _connector(body: dict[str, Any], attributes: Mapping[str, Any]) -> Any:
    source = body.get("source")
    return source.get("connector") if isinstance(source, dict) else attributes.get("iodebeziumconnector")


def _operation(body: dict[str, Any]) -> str | None:
    operation, source = body.get("op"), body.get("source")
    if not (isinstance(operation, str) and isinstance(source, dict)):
        return None
    has_row = operation in ROW_OPERATIONS and ("before" in body or "after" in body)
    return operation if has_row or "connector" in source else None
