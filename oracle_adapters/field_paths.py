"""Dotted paths into an event: `user.plan` names {"user": {"plan": ...}} and {"user.plan": ...} alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """Every way to read `path` as a field's name and a path inside that field."""
    return ((path[:at], path[at + 1 :]) for at, character in enumerate(path) if character == ".")


def find(fields: Mapping[str, Any], path: str) -> Any:
    """The value at `path`, or None."""
    if path in fields:
        return fields[path]
    for name, rest in _splits(path):
        if isinstance(inner := fields.get(name), dict) and (found := find(inner, rest)) is not None:
            return found
    return None


def select(fields: Mapping[str, Any], paths: Sequence[str] | None) -> dict[str, Any]:
    """The parts of `fields` that `paths` name, nested as they were, in that order. None keeps all."""
    if paths is None:
        return dict(fields)
    selected = {}
    for path in paths:
        if path in fields:
            selected[path] = fields[path]
        for name, _ in _splits(path):
            inner_paths = [one.removeprefix(f"{name}.") for one in paths if one.startswith(f"{name}.")]
            if name not in paths and (inner := _select_inside(fields.get(name), inner_paths)):
                selected[name] = inner
    return selected


def _select_inside(value: Any, paths: Sequence[str]) -> Any:
    if isinstance(value, list):
        return [inner for item in value if (inner := _select_inside(item, paths))]
    return select(value, paths) if isinstance(value, dict) else None


def remove(value: Any, path: str) -> None:
    """Delete `path` in place, from each object of an array too, with any parent that is left empty."""
    if isinstance(value, list):
        for item in value:
            remove(item, path)
    elif isinstance(value, dict):
        value.pop(path, None)
        for name, rest in _splits(path):
            if name in value:
                remove(value[name], rest)
                if value[name] == {}:
                    del value[name]


def as_text(value: str | float | bool) -> str:
    """A scalar as a person would type it, so that 3, 3.0 and "3" agree."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
