"""The JSON that leaves the service, the same for files and topics."""

from base64 import b64encode
from collections.abc import Iterable
from io import BytesIO
from itertools import repeat
from typing import Any

import orjson

from epical.events.event import Rejection


def json_lines(records: Iterable[object]) -> bytes:
    """Each line is dropped once it is written, since orjson gives it 4 KB."""
    lines = BytesIO()
    lines.writelines(map(orjson.dumps, records, repeat(None), repeat(orjson.OPT_APPEND_NEWLINE)))
    return lines.getvalue()


def rejection_record(rejection: Rejection, max_bytes: int | None = None) -> dict[str, Any]:
    record = rejection._asdict()
    original = record.pop("original")[:max_bytes]
    try:
        record["original"] = original.decode()
    except UnicodeDecodeError:
        record["original_base64"] = b64encode(original).decode()
    if len(original) < len(rejection.original):
        record["truncated"] = True
    return record
