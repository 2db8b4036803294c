"""From format 2 to format 3. Records have only gained fields that have defaults."""

import orjson

from epical.compact_json import pack
from epical.state.migrations.format_1_position import converted_position
from epical.task.schema import Task


def migrate(values: dict[str, bytes], task: Task) -> dict[str, bytes]:
    """Of the answers that came from the shelf, only a decision's can be told."""
    values = values | converted_position(values, task)
    answers = ((key, orjson.loads(value)) for key, value in values.items() if key.startswith("answer/"))
    return values | {key: pack(each | {"was_shelved": True}) for key, each in answers if each["decision_id"]}
