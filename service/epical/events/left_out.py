"""Debezium's placeholders for a long value, which PostgreSQL leaves out of an update that keeps it."""

import re
from base64 import b64encode
from hashlib import md5
from typing import Any
from uuid import UUID

import orjson

_TEXT = "__debezium_unavailable_value"
_BYTES = b64encode(_TEXT.encode()).decode()
_UUID = str(UUID(bytes=md5(_TEXT.encode(), usedforsecurity=False).digest(), version=3))
_HSTORE = {_TEXT: _TEXT}
_PLACEHOLDERS = (
    *(_TEXT, _BYTES),
    *([_TEXT], [_BYTES], [_UUID], list(_TEXT.encode())),  # arrays of text, bytes, UUIDs and integers
    *(_HSTORE, orjson.dumps(_HSTORE).decode()),
)

QUOTED_MARKS = (_TEXT, _BYTES, _UUID)
NUMBERS_MARK = re.compile(rb"\[95, ?95,")
"""JSON holds a placeholder only if it has this, or a quotation mark followed by one of `QUOTED_MARKS`."""


def left_out(row: dict[str, Any]) -> list[str]:
    """The columns that hold a placeholder."""
    return [name for name, value in row.items() if value in _PLACEHOLDERS]
