"""Finds the model of each table in the task file. A key is a path, such as ("oracles", 0, "beta")."""

from contextlib import suppress
from typing import Any, get_args

from pydantic import BaseModel

from oracle_adapters import OracleSettings
from oracle_adapters.registry import settings_class

Key = tuple[str | int, ...]


def types_in(annotation: Any) -> list[Any]:
    """
    >>> [found.__name__ for found in types_in(list[int] | None)]
    ['int', 'NoneType']
    """
    return [found for inner in get_args(annotation) for found in types_in(inner)] or [annotation]


def model_in(annotation: Any, table: Any = None) -> type[BaseModel] | None:
    """The model of the table or tables that `annotation` describes. An oracle's depends on its `kind`."""
    model = next(filter(is_table, types_in(annotation)), None)
    with suppress(KeyError, TypeError, ValueError):  # the check of the task says what is wrong with a kind
        return settings_class(table["kind"]) if model is OracleSettings else model
    return model


def annotation_of(model: type[BaseModel] | None, name: str | int) -> Any:
    field = model.model_fields.get(str(name)) if model else None
    return field.annotation if field else None


def is_table(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def spelled(key: Key) -> str:
    """
    >>> spelled(("oracles", 0, "beta"))
    'oracles[0].beta'
    """
    steps = (f"[{step}]" if isinstance(step, int) else "." + repr(step)[1:-1] for step in key)
    return "".join(steps).removeprefix(".")
