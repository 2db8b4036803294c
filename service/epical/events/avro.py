"""Avro bodies as JSON. This needs the `registry` extra."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from decimal import Decimal
from io import BytesIO
from typing import Any

import fastavro
import orjson

from epical.events.decimals import json_number


def avro_decoder(schema: str, references: Iterable[str]) -> Callable[[BytesIO], bytes]:
    """Each of the `references` comes after those that it uses itself."""
    named: dict[str, Any] = {}
    for text in [*references, schema]:
        parsed = fastavro.parse_schema(orjson.loads(text), named, _ignore_default_error=True)

    def decode(body: BytesIO) -> bytes:
        value = fastavro.schemaless_reader(body, parsed)
        if body.read(1):
            raise ValueError("bytes are left over")
        return orjson.dumps(value, _as_json, orjson.OPT_UTC_Z)

    return decode


def _as_json(value: Decimal | bytes) -> int | float | str:
    """orjson itself writes dates, times and UUIDs."""
    return json_number(value) if isinstance(value, Decimal) else b64encode(value).decode()
