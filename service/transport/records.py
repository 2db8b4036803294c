"""The JSON that leaves the service, the same for files and topics."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import orjson

from service.features.events import Rejection

_LINE_BREAK = orjson.Fragment(b"\n")


def json_lines(records: Sequence[object]) -> bytes:
    """One call writes them all, as an array with a line break after each. JSON has no other raw one."""
    items: list[object] = [_LINE_BREAK] * (2 * len(records))
    items[::2] = records
    return (orjson.dumps(items)[1:-1] + b",").replace(b",\n,", b"\n") if records else b""


def rejection_record(rejection: Rejection, most_bytes: int | None = None) -> dict[str, Any]:
    record: dict[str, Any] = {
        "origin": rejection.origin,
        "reason": rejection.reason,
        "detail": rejection.detail,
    }
    original = rejection.original[:most_bytes]
    try:
        record["original"] = original.decode()
    except UnicodeDecodeError:
        record["original_base64"] = b64encode(original).decode()
    if len(original) < len(rejection.original):
        record["truncated"] = True
    return record
