"""Sets keys of the task from the environment: EPICAL_ORACLES__0__BETA is `beta` of the first oracle.

pydantic-settings finds each key's field and decodes its value. It is given one variable at a time, because
by itself it cannot index a list, ignores a mistyped table, and does not say which variable is wrong.
"""

from typing import Any, get_args, get_origin

import orjson
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource

from epical.task.keys import Key, is_table, model_in, spelled
from epical.task.schema import Task


class _Source(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
        """As well as JSON, a list may be its items with commas between them."""
        if value.lstrip().startswith(("[", "{")):
            return orjson.loads(value)
        members = (field.annotation,) if get_origin(field.annotation) is list else get_args(field.annotation)
        is_list = any(get_origin(member) is list for member in members) and str not in members
        return [item.strip() for item in value.split(",")] if is_list else value


def apply_variable(document: dict[str, Any], names: list[str], text: str) -> Key:
    """Change `document` in place, and return the key that was set. Raises ValueError."""
    source, key = _Source(BaseSettings), Key()
    parent: Any = document
    annotation: Any = Task
    for name, next_name in zip(names, [*names[1:], None], strict=True):
        table = model_in(annotation, parent) if is_table(annotation) else annotation
        found: Any = source.next_field(table, name.lower())
        step: Any = name  # An entry of a dict, such as a label, keeps its case.
        if found is None and name.isdecimal():
            step, found = int(name), model_in(annotation) if get_origin(annotation) else None
        elif found is None or isinstance(found, FieldInfo):
            step, found = name.lower(), found and found.annotation
        _make_room(parent, key, step)
        key, annotation = (*key, step), found
        if next_name is None:
            parent[step] = source.prepare_field_value(name, FieldInfo(annotation=found or str), text, False)
        elif parent[step] is None:
            parent[step] = [] if next_name.isdecimal() and get_origin(found) is not dict else {}
        parent = parent[step]
    return key


def _make_room(parent: Any, key: Key, step: str | int) -> None:
    if isinstance(step, str) and isinstance(parent, dict):
        parent.setdefault(step, None)
    elif isinstance(step, str):
        hint = "; put an index, from 0, after it" if isinstance(parent, list) else ""
        raise ValueError(f"{spelled(key)} is not a table{hint}")
    elif not isinstance(parent, list):
        raise ValueError(f"{spelled(key) or 'the task'} is not a list")
    elif step > len(parent):
        raise ValueError(f"{spelled(key)} has {len(parent)} entries, numbered from 0")
    elif step == len(parent):
        parent.append(None)
