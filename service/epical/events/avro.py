"""Avro bodies as JSON. This needs the `registry` extra."""

import json
from base64 import b64encode
from collections.abc import Callable, Iterable
from datetime import timedelta
from decimal import Decimal
from functools import partial
from io import BytesIO
from typing import Any
from uuid import UUID

import fastavro
import numpy as np
import orjson
from fastavro.read import LOGICAL_READERS

from epical.events.decimals import json_number

_POSTGRES_INFINITIES = {9_223_372_036_825_200_000: "infinity", -9_223_372_036_832_400_000: "-infinity"}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}


def avro_decoder(schema: str, references: Iterable[str]) -> Callable[[BytesIO], bytes]:
    """Each of the `references` comes after those that it uses itself."""
    named: dict[str, Any] = {}
    for text in [*references, schema]:
        own = json.loads(text, object_hook=_with_own_reader)
        parsed = fastavro.parse_schema(own, named, _ignore_default_error=True)

    def decode(body: BytesIO) -> bytes:
        value = fastavro.schemaless_reader(body, parsed)
        if body.read(1):
            raise ValueError("bytes are left over")
        return orjson.dumps(value, _as_json)

    return decode


def _as_json(value: Decimal | timedelta | bytes) -> int | float | str:
    if isinstance(value, timedelta):
        return value.total_seconds()
    return json_number(value) if isinstance(value, Decimal) else b64encode(value).decode()


def _timestamp(unit: str, zone: str, count: int) -> str:
    """Python's own dates end at the years 1 and 9999, and at microseconds."""
    if unit != "ns" and count in _POSTGRES_INFINITIES:
        return _POSTGRES_INFINITIES[count]
    seconds, _, fraction = str(np.datetime64(count, unit)).partition(".")  # type: ignore[call-overload]
    return seconds + _fraction(fraction) + zone


def _time_of_day(digits: int, count: int) -> str:
    """PostgreSQL also has 24:00:00."""
    seconds, fraction = divmod(count, 10**digits)
    return (
        f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{_fraction(f'{fraction:0{digits}}')}"
    )


def _fraction(digits: str) -> str:
    """Of a second: none, six digits or nine."""
    digits = digits.rstrip("0")
    return digits and "." + digits.ljust(6 if len(digits) <= 6 else 9, "0")


def _uuid(value: str | bytes) -> str:
    try:
        return str(UUID(value) if isinstance(value, str) else UUID(bytes=value))
    except ValueError:  # Few writers check it.
        return value if isinstance(value, str) else b64encode(value).decode()


_READERS: dict[tuple[str, str], Callable[[Any], str]] = {
    ("int", "date"): lambda days: str(np.datetime64(days, "D")),
    ("int", "time-millis"): partial(_time_of_day, 3),
    ("long", "time-micros"): partial(_time_of_day, 6),
    ("string", "uuid"): _uuid,
    ("fixed", "uuid"): _uuid,
    **{
        ("long", f"{local}timestamp-{name}"): partial(_timestamp, unit, zone)
        for name, unit in _UNITS.items()
        for local, zone in (("", "Z"), ("local-", ""))
    },
}
# fastavro has one table for the whole process, so these go by names that no other schema has.
LOGICAL_READERS.update(
    (f"{kind}-epical-{name}", lambda value, *_, read=read: read(value))
    for (kind, name), read in _READERS.items()
)


def _with_own_reader(schema: dict[str, Any]) -> dict[str, Any]:
    match schema:
        case {"type": str(kind), "logicalType": str(name)} if (kind, name) in _READERS:
            return schema | {"logicalType": f"epical-{name}"}
    return schema
