"""Loads a task from its TOML file and the environment."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from oracle_adapters.registry import settings_class
from oracle_adapters.text import decode
from service.errors import UsageError
from service.events.settings import InputSettings
from service.task.environment import PREFIX, overlay
from service.task.keys import Key, keys_at, spelled, types_at
from service.task.schema import Task

_MAX_BYTES = 2**20


def load_task(path: Path | str, environ: Mapping[str, str] = os.environ) -> Task:
    """Raises UsageError with a line for each mistake: where it was made, the key and the cause."""
    document = _read(Path(path))
    _anchor_paths(document, document, (), Path(path).absolute().parent)
    variables = overlay(document, environ)
    _refuse(_mistakes(document), variables, str(path))
    return Task.model_validate(document)


def input_from_environment(environ: Mapping[str, str] = os.environ) -> InputSettings:
    """The `[input]` table, for a command that has no task file yet."""
    document: dict[str, Any] = {"input": {}}
    variables = overlay(
        document, {name: text for name, text in environ.items() if name.startswith(f"{PREFIX}INPUT__")}
    )
    _refuse(_checked(InputSettings, document["input"], ("input",), document), variables, "the environment")
    return InputSettings.model_validate(document["input"])


def _refuse(mistakes: Iterable[tuple[Key, str]], variables: dict[Key, str], source: str) -> None:
    lines = []
    for key, cause in mistakes:
        setters = (name for at, name in variables.items() if key and at[: len(key)] == key[: len(at)])
        lines.append(": ".join(filter(None, [next(setters, source), spelled(key), cause])))
    if lines:
        raise UsageError("\n".join(lines))


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise UsageError(f"{path}: over {_MAX_BYTES} bytes, which is too large for a task file")
        return tomllib.loads(decode(content))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8. Save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None


def _anchor_paths(document: dict[str, Any], value: Any, key: Key, folder: Path) -> Any:
    """A relative path in the file starts at the file's folder, wherever the command is run."""
    if isinstance(value, dict | list) and types_at(document, key):
        for step in list(value) if isinstance(value, dict) else range(len(value)):
            value[step] = _anchor_paths(document, value[step], (*key, step), folder)
    elif isinstance(value, str) and value:
        beside = folder / os.path.expanduser(value)  # noqa: PTH111 - pathlib raises for an unknown user
        is_model_folder = key == ("input", "embeddings") and os.path.isdir(beside)  # noqa: PTH112 - never raises
        if is_model_folder or Path in types_at(document, key):
            return str(beside)
    return value


def _mistakes(document: dict[str, Any]) -> list[tuple[Key, str]]:
    """Each oracle is checked alone first, so that its mistakes carry its index."""
    oracles = document.get("oracles")
    if not isinstance(oracles, list):
        return [(("oracles",), "name at least one oracle, each in a table headed [[oracles]]")]
    mistakes: list[tuple[Key, str]] = []
    for index, table in enumerate(oracles):
        try:
            if not isinstance(table, dict) or not isinstance(table.get("kind"), str):
                raise ValueError('each oracle needs a kind, such as kind = "human"')
            model = settings_class(table["kind"])
        except ValueError as error:
            mistakes.append((("oracles", index, "kind"), str(error)))
        else:
            mistakes += _checked(model, table, ("oracles", index), document)
    if not mistakes:
        return list(_checked(Task, document, (), document))
    others = _checked(Task, document | {"oracles": []}, (), document)
    return [(key, cause) for key, cause in others if key[:1] != ("oracles",)] + mistakes


def _checked(
    model: type[BaseModel], table: dict[str, Any], at: Key, document: dict[str, Any]
) -> Iterator[tuple[Key, str]]:
    try:
        model.model_validate(table)
    except ValidationError as invalid:
        for error in invalid.errors(include_input=False):  # the input may be a secret
            key = (*at, *error["loc"])
            match error["type"]:
                case "extra_forbidden":
                    yield key, _unknown(key, document)
                case "missing":
                    yield key, "this key is required"
                case "model_type":
                    yield key, "should be a table"
                case "string_type":
                    yield key, "should be a string, in quotes"
                case _:
                    yield key, error["msg"].removeprefix("Value error, ").removeprefix("Input ")


def _unknown(key: Key, document: dict[str, Any]) -> str:
    name, known = str(key[-1]).lower(), keys_at(document, key[:-1])
    if name not in known:
        # In TOML a key belongs to the last heading above it, so a good key in a wrong table is common.
        if name in Task.model_fields:
            return "unknown key here; it belongs at the top, above the first table"
        if homes := [table for table in Task.model_fields if name in keys_at(document, (table,))]:
            return "unknown key here; it belongs under " + " or ".join(f"[{table}]" for table in homes)
    if near := get_close_matches(name, known, 1):
        return f"unknown key; did you mean {near[0]!r}?"
    return f"unknown key; choose from {', '.join(known)}"
