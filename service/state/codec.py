"""Dataclasses as JSON, for the core's stored state."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

import orjson
from pydantic import TypeAdapter

T = TypeVar("T")

Stored = Mapping[str, bytes]
Changes = dict[str, bytes | None]


def unpack(kind: type[T], packed: bytes) -> T:
    value: T = _adapter(kind).validate_python(orjson.loads(packed))  # type: ignore[arg-type]
    return value


def under(prefix: str, stored: Stored) -> dict[int, bytes]:
    """The records whose key is `prefix` and a number, in the order of the numbers."""
    found = {int(key[len(prefix) :]): value for key, value in stored.items() if key.startswith(prefix)}
    return dict(sorted(found.items()))


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
