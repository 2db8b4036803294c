"""A file's position as format 1 wrote it: one input's count of rows, and their digest.

Format 2 left it so until that input was read again, at most putting it first in its list of inputs.
"""

from typing import Any

import orjson

from epical.compact_json import pack
from epical.task.schema import Task
from oracle_adapters.field_paths import find

_KEY = "transport/position"


def converted_position(values: dict[str, bytes], task: Task) -> dict[str, bytes]:
    """The record that replaces it, or none. Kafka's position has neither rows nor inputs."""
    saved = orjson.loads(values.get(_KEY, b"{}"))
    position: dict[str, Any] = {"inputs": [saved]} if "rows" in saved else saved
    for each in position.get("inputs", ()):
        if not each.get("prefix"):
            each["is_inherited"] = True
            if _had_no_ids(values, each["rows"], task):
                position["numbers"] = position.get("numbers", {}) | {"last": each["rows"]}
            return {_KEY: pack(position)}
    return {}


def _had_no_ids(values: dict[str, bytes], rows: int, task: Task) -> bool:
    """Format 1 did not note it, but the cases that are named by a number show it."""
    cases = (value.partition(b"\n") for key, value in values.items() if key.startswith("case/"))
    given = [
        find(orjson.loads(payload), task.input.id)
        for header, _, payload in cases
        if payload and (name := orjson.loads(header)["event_id"]).isdecimal() and int(name) <= rows
    ]
    return bool(given) and all(each in (None, "") for each in given)
