"""Protobuf's descriptors of files, as registries serve them. This needs the `registry` extra."""

import re
from base64 import b64decode
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401 - puts Confluent's types into the default pool
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

_GOOGLE_FILE = re.compile(r"(google/(?:protobuf|type)/\w+)\.proto")
_MAP = re.compile(r"map<\s*(\w+)\s*,\s*([\w.]+)\s*>")
_SCALARS = {
    name.removeprefix("TYPE_").lower(): number
    for name, number in FieldDescriptorProto.Type.items()
    if name not in ("TYPE_GROUP", "TYPE_MESSAGE", "TYPE_ENUM")
}


def load_files(schema: str, imports: Mapping[str, str]) -> tuple[Any, Any]:
    """Each is a FileDescriptorProto in base64. Return a pool of them all, and the schema's own."""
    pool, added = descriptor_pool.DescriptorPool(), set()

    def add(name: str, given: str | None) -> Any:
        added.add(name)
        file = FileDescriptorProto.FromString(b64decode(given) if given else _known_file(name))
        file.name = name
        for dependency in file.dependency:
            if dependency not in added:
                add(dependency, imports.get(dependency))
        for message in file.message_type:
            _complete(message, is_proto3=file.syntax == "proto3")
        pool.Add(file)
        return file

    return pool, add("<root>", schema)


def _known_file(name: str) -> bytes:
    """Registries keep no reference to Google's and Confluent's own types."""
    if google := _GOOGLE_FILE.fullmatch(name):
        import_module(f"{google[1].replace('/', '.')}_pb2")
    return bytes(descriptor_pool.Default().FindFileByName(name).serialized_pb)


def _complete(message: Any, *, is_proto3: bool) -> None:
    """Add what protoc makes of `optional` and `map<K, V>`. Karapace leaves both as they were written."""
    for nested in message.nested_type:
        _complete(nested, is_proto3=is_proto3)
    for field in message.field:
        if not is_proto3:
            field.ClearField("proto3_optional")
        elif field.proto3_optional and not field.HasField("oneof_index"):
            field.oneof_index = len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{field.name}")
        if types := _MAP.fullmatch(field.type_name):
            words = field.name.split("_")
            entry = message.nested_type.add(name="".join(w[:1].upper() + w[1:] for w in words) + "Entry")
            entry.options.map_entry = True
            for number, name in enumerate(("key", "value"), 1):
                kind = types[number]
                typed = {"type": _SCALARS[kind]} if kind in _SCALARS else {"type_name": kind}
                entry.field.add(name=name, number=number, label=field.LABEL_OPTIONAL, **typed)
            field.label, field.type_name = field.LABEL_REPEATED, entry.name
