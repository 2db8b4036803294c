"""Looks up a key of the task file, given as a path such as ("oracles", 0, "beta"), in the task's schema."""

from collections.abc import Iterator, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from oracle_adapters import OracleSettings
from oracle_adapters.registry import settings_class
from service.task.schema import Task

Key = tuple[str | int, ...]


def types_at(document: dict[str, Any], key: Key) -> list[Any]:
    """The types that the key may have; none, if there is no such key. An oracle's depend on its `kind`."""
    types: list[Any] = [Task]
    value: Any = document
    for step in key:
        value = _child(value, step)
        inner = [found for outer in types for found in _inner_types(outer, step)]
        types = [_of_kind(value) if found is OracleSettings else found for found in inner]
    return types


def keys_at(document: dict[str, Any], key: Key) -> list[str]:
    """The keys that the table at `key` may hold."""
    return [name for table in types_at(document, key) if is_table(table) for name in table.model_fields]


def is_table(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def spelled(key: Sequence[str | int]) -> str:
    """
    >>> spelled(("oracles", 0, "beta"))
    'oracles[0].beta'
    """
    steps = (f"[{step}]" if isinstance(step, int) else "." + repr(step)[1:-1] for step in key)
    return "".join(steps).removeprefix(".")


def _child(value: Any, step: str | int) -> Any:
    if isinstance(value, list):
        return value[step] if isinstance(step, int) and step < len(value) else None
    return value.get(step) if isinstance(value, dict) else None


def _inner_types(outer: Any, step: str | int) -> Iterator[Any]:
    if is_table(outer) and step in outer.model_fields:
        yield from _alternatives(outer.model_fields[step].annotation)
    elif get_origin(outer) is (list if isinstance(step, int) else dict):
        yield from _alternatives(get_args(outer)[-1])


def _alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from _alternatives(member)
    elif annotation is not NoneType:
        yield annotation


def _of_kind(table: Any) -> type[BaseModel]:
    try:
        return settings_class(table["kind"])
    except (KeyError, TypeError, ValueError):
        return OracleSettings  # the check of the task says what is wrong with the kind
