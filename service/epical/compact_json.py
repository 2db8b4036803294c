"""JSON that is kept in memory."""

from typing import Any

import orjson


def pack(value: Any) -> bytes:
    """A copy, since what orjson returns holds on to 4 KB however short it is."""
    return bytes(memoryview(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)))
