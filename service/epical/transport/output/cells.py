"""A table's cells on their way into another format."""

import json
import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from epical.events.lines import as_bytes
from epical.events.values import json_value

LARGEST_EXACT_FLOAT = 2**53


def cell_text(value: Any) -> str | None:
    r"""For a column that holds only text. A byte that is not UTF-8 is spelled out.

    >>> [cell_text(each) for each in ("caf\udce9", 1.5, True, {"a": [1]}, date(2025, 1, 2), None)]
    ['caf\\xe9', '1.5', 'true', '{"a": [1]}', '2025-01-02', None]
    """
    if isinstance(value, date | time | bytes):
        value = json_value(value)
    if value is None:
        return None
    if isinstance(value, dict | list):
        with suppress(RecursionError):  # only JSON nests so deeply
            value = valid_json(value)
    text = str(value) if isinstance(value, str | Decimal | UUID) else as_json(value)
    try:
        return as_bytes(text).decode(errors="backslashreplace")
    except UnicodeEncodeError:  # half a surrogate pair
        return text.encode(errors="backslashreplace").decode()


def as_json(value: Any) -> str:
    """By the standard library, which writes whole numbers of any length."""
    return json.dumps(value, ensure_ascii=False, default=_exactly)


def valid_json(value: Any) -> Any:
    """JSON has no stray bytes, NaN or infinity, and its keys are text.

    >>> valid_json({date(2025, 1, 2): [math.nan, -math.inf]})
    {'2025-01-02': [None, '-Infinity']}
    """
    match value:
        case dict():
            return {cell_text(key): valid_json(each) for key, each in value.items()}
        case list():
            return list(map(valid_json, value))
        case float() if math.isnan(value):
            return None
        case float() if math.isinf(value):
            return as_json(value)
    return cell_text(value) if isinstance(value, str) else value


def column_types(columns: Iterable[str], rows: Iterable[dict[str, Any]]) -> dict[str, set[type]]:
    """Every column in the order of its first cell, with the types of its values."""
    types: dict[str, set[type]] = {name: set() for name in columns}
    for row in rows:
        for name, value in row.items():
            types.setdefault(name, set()).update(_types(value))
    return types


def _types(value: Any) -> list[type]:
    """A whole number also counts by what it is too large for."""
    if type(value) is int and abs(value) > LARGEST_EXACT_FLOAT:
        return [LongInt if abs(value) < 2**63 else str]
    return [] if value is None else [type(value)]


class LongInt(int):
    """Too long for a float."""


def _exactly(value: Any) -> Any:
    return str(value) if isinstance(value, Decimal | UUID) else json_value(value)
