"""From the values of a table to JSON, by the row or by the batch of columns."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import repeat
from os import PathLike, fspath
from typing import Any

import orjson

from epical.events.columns import Columns
from epical.events.decimals import json_number
from epical.events.event import Message, Rejection
from epical.events.table import Row

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATETIME
_MISSING_IN_PANDAS = ("NAType", "NaTType")
_RANGES_IN_PANDAS = ("Interval", "Period")


def as_dicts(
    columns: Mapping[str, Sequence[Any]], count: int, *, keeps_none: bool = False
) -> list[dict[str, Any]]:
    """The `count` rows of a batch of columns.

    >>> as_dicts({"text": ["hi", "bye"], "age": [None, 7]}, 2)
    [{'text': 'hi'}, {'text': 'bye', 'age': 7}]
    """
    # Copies of one dict are filled more quickly than new ones, which would have to grow.
    rows = list(map(dict.copy, repeat(dict.fromkeys(columns), count)))
    for name, values in columns.items():
        for row, value in zip(rows, values, strict=True):
            if value is not None or keeps_none:
                row[name] = value
            else:
                del row[name]
    return rows


def as_messages(rows: Sequence[Mapping[Any, Any]], first: int = 1) -> Sequence[Row]:
    """`as_message` for many rows, numbered from `first`. They stay in columns unless one is odd."""
    origins = list(map(str, range(first, first + len(rows))))
    # To allow keys that are no strings would take half as long again, and they are rare.
    dumped = map(orjson.dumps, rows, repeat(json_value), repeat(orjson.OPT_PASSTHROUGH_DATETIME))
    try:
        return Columns(Message, [bytes(memoryview(each)) for each in dumped], origins)
    except orjson.JSONEncodeError:
        return list(map(as_message, rows, origins))


def as_message(fields: Mapping[Any, Any], origin: str) -> Row:
    try:
        # Copied, since what orjson returns holds on to 4 KB.
        return Message(bytes(memoryview(orjson.dumps(fields, json_value, _OPTIONS))), origin)
    except orjson.JSONEncodeError as error:
        original = ascii(fields)[:1000].encode()
        return Rejection(origin, "bad_row", f"a value has no form in JSON: {error}", original)


def json_value(value: Any) -> Any:
    """For a value that JSON has no type for.

    >>> [json_value(each) for each in (date(2025, 1, 2), Decimal("7.0"), Decimal("1.5"), b"caf\\xc3\\xa9")]
    ['2025-01-02', 7, 1.5, 'café']
    """
    match value:
        case _ if type(value).__name__ in _MISSING_IN_PANDAS:
            return None
        case _ if type(value).__name__ in _RANGES_IN_PANDAS:
            return str(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case Decimal() if value.is_finite():
            return json_number(value)
        case Decimal() | float():
            return float(value)
        case PathLike():
            return fspath(value)
        case bytes():
            return (
                value.decode()
                if value.decode(errors="ignore").encode() == value
                else b64encode(value).decode()
            )
        case Mapping():
            return dict(value)
        case tuple():
            return list(value)
        case set() | frozenset():
            return sorted(value, key=repr)
        case _ if hasattr(value, "tolist"):  # numpy's arrays and numbers
            return value.tolist()
    raise TypeError
