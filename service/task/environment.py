"""Sets keys of the task from the environment: EPICAL_ORACLES__0__BETA is `beta` of the first oracle."""

from collections.abc import Mapping
from typing import Any, get_origin

import orjson

from service.errors import UsageError
from service.task.keys import Key, is_table, spelled, types_at
from service.task.schema import Task

PREFIX = "EPICAL_"


def overlay(document: dict[str, Any], environ: Mapping[str, str]) -> dict[Key, str]:
    """Change `document` in place, and return the variable that set each key.

    An empty variable counts as unset, because that is what Compose passes for one that is.
    """
    steps = {
        variable: variable.removeprefix(PREFIX).split("__")
        for variable, text in environ.items()
        if variable.startswith(PREFIX) and text
    }
    variables = {}
    for variable in sorted(steps, key=lambda variable: _order(steps[variable])):
        # Other programs share the prefix: Kubernetes sets EPICAL_PORT for a service of that name.
        if len(steps[variable]) == 1 and steps[variable][0].lower() not in Task.model_fields:
            continue
        try:
            key = _key(document, steps[variable])
            _assign(document, key, _value(environ[variable], types_at(document, key)))
        except ValueError as error:
            raise UsageError(f"{variable}: {error}") from None
        variables[key] = variable
    return variables


def _order(steps: list[str]) -> list[str]:
    """A table before its keys, oracles by rising index, and `kind` first: the other keys depend on it."""
    return ["" if step == "KIND" else step.zfill(9) if step.isdecimal() else step for step in steps]


def _key(document: dict[str, Any], steps: list[str]) -> Key:
    key: Key = ()
    for step in steps:
        if any(get_origin(found) is dict for found in types_at(document, key)):
            key += (step,)  # the user's own name, such as a label, keeps its case
        else:
            key += (int(step) if step.isdecimal() else step.lower(),)
    return key


def _value(text: str, types: list[Any]) -> Any:
    """A scalar stays text for pydantic to convert, so that a password such as 007 is kept as it is."""
    is_list = any(get_origin(found) is list for found in types)
    is_compound = is_list or any(is_table(found) or get_origin(found) is dict for found in types)
    if is_compound and text.lstrip().startswith(("[", "{")):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError as error:
            raise ValueError(f"not JSON: {error}") from None
    return [item.strip() for item in text.split(",")] if is_list and str not in types else text


def _assign(document: dict[str, Any], key: Key, value: Any) -> None:
    parent: Any = document
    for depth, step in enumerate(key):
        fits = isinstance(parent, list if isinstance(step, int) else dict)
        if not fits:
            wanted = "a list" if isinstance(step, int) else "a table"
            hint = "; put an index, from 0, after it" if isinstance(parent, list) else ""
            raise ValueError(f"{spelled(key[:depth]) or 'the task'} is not {wanted}{hint}")
        if isinstance(step, int):
            if step > len(parent):
                raise ValueError(f"{spelled(key[:depth])} has {len(parent)} entries, numbered from 0")
            parent.extend([None] * (step == len(parent)))
        if depth == len(key) - 1:
            parent[step] = value
        elif (parent[step] if isinstance(step, int) else parent.get(step)) is None:
            parent[step] = [] if isinstance(key[depth + 1], int) else {}
        parent = parent[step]
