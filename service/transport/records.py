"""The JSON that leaves the service, the same for files and topics."""

from base64 import b64encode
from collections.abc import Iterable
from typing import Any

import orjson

from service.features.events import Rejection


def json_to_keep(value: object) -> bytes:
    """A copy, since what orjson returns holds on to 4 KB however short it is."""
    return bytes(memoryview(orjson.dumps(value)))


def json_lines(records: Iterable[object]) -> bytes:
    # For the same reason, joining a list of orjson's results would be ten times as slow.
    lines = bytearray()
    for record in records:
        lines += orjson.dumps(record, None, orjson.OPT_APPEND_NEWLINE)
    return bytes(lines)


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
