"""Between objects in memory and stored records, by way of their schemas."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from epical.state.records import with_prefix
from epical.state.schemas import Record

T = TypeVar("T")

Stored = Mapping[str, bytes]
Changes = dict[str, bytes | None]
"""None deletes a key."""


def encode(schema: type[Record], value: object) -> bytes:
    """Each field of the schema is taken from the attribute of that name. Nothing else is stored."""
    return schema.model_validate(value).model_dump_json().encode()


def decode(schema: type[Record], kind: type[T], packed: bytes) -> T:
    return build(kind, schema.model_validate_json(packed).model_dump())


def build(kind: type[T], fields: Any) -> T:
    value: T = _adapter(kind).validate_python(fields)  # type: ignore[arg-type]
    return value


def under(prefix: str, stored: Stored) -> dict[int, bytes]:
    """The records whose key is `prefix` and a number, in the order of the numbers."""
    found = {int(key[len(prefix) :]): value for key, value in with_prefix(prefix, stored)}
    return dict(sorted(found.items()))


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
