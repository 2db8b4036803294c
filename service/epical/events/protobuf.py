"""Protobuf bodies as JSON. This needs the `registry` extra."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from io import BytesIO
from typing import Any

import orjson
from confluent_kafka.schema_registry.protobuf import protobuf_to_decimal
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

from epical.events.decimals import json_number
from epical.events.descriptors import load_files

_HAVE_JSON_FORMS = {
    f"google.protobuf.{name}"
    for name in ("Timestamp", "Duration", "FieldMask", "Struct", "Value", "ListValue")
}


def protobuf_decoder(schema: str, imports: Mapping[str, str]) -> Callable[[BytesIO, Sequence[int]], bytes]:
    """Each schema is a FileDescriptorProto in base64. The decoder takes a body and its message's indexes."""
    pool, root = load_files(schema, imports)

    def decode(body: BytesIO, indexes: Sequence[int]) -> bytes:
        names, candidates = [root.package], root.message_type
        for index in indexes:
            if index < 0:
                raise IndexError("the index of its message is negative")
            names.append(candidates[index].name)
            candidates = candidates[index].nested_type
        descriptor = pool.FindMessageTypeByName(".".join(filter(None, names)))
        return orjson.dumps(_message(GetMessageClass(descriptor).FromString(body.read())))

    return decode


def _message(message: Any) -> Any:
    """Protobuf's own JSON has 64-bit numbers as strings, which the model would take for categories."""
    descriptor = message.DESCRIPTOR
    if descriptor.full_name in _HAVE_JSON_FORMS:
        return MessageToDict(message)
    if descriptor.full_name == "confluent.type.Decimal":
        return json_number(protobuf_to_decimal(message))
    if descriptor.full_name == "google.type.Decimal":
        return json_number(Decimal(message.value or 0))
    fields = {
        field.name: _field(field, getattr(message, field.name))
        for field in descriptor.fields
        if not field.has_presence or message.HasField(field.name)
    }
    return fields["value"] if descriptor.file.name == "google/protobuf/wrappers.proto" else fields


def _field(field: Any, value: Any) -> Any:
    if field.message_type and field.message_type.GetOptions().map_entry:
        entry = field.message_type.fields_by_name["value"]
        return {str(key): _value(entry, value[key]) for key in sorted(value)}
    return [_value(field, item) for item in value] if field.is_repeated else _value(field, value)


def _value(field: Any, value: Any) -> Any:
    if field.message_type:
        return _message(value)
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        return known.name if known else str(value)
    return b64encode(value).decode() if isinstance(value, bytes) else value
