"""Loads a task from its TOML file and the environment."""

import os
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from json import JSONDecodeError
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from epical.errors import UsageError
from epical.events.settings import AUTO, NONE, InputSettings
from epical.task.kafka import KafkaSettings
from epical.task.keys import Key, annotation_of, is_table, model_in, spelled, types_in
from epical.task.schema import Task
from epical.task.stack import Stack
from oracle_adapters.text import decode

PREFIX = "EPICAL_"
_MAX_BYTES = 2**20
_CAUSES = {
    "missing": "this key is required",
    "model_type": "should be a table",
    "string_type": "should be a string, in quotes",
}


def load_task(path: Path | str, environ: Mapping[str, str] = os.environ) -> Task:
    """Raises UsageError with a line for each mistake: where it was made, the key and the cause."""
    folder, document, stack = Path(path).absolute().parent, _read(Path(path)), Stack.of(environ)
    if stack:
        stack.adapt(document, folder)

    def located(name: str) -> str:
        start = stack.folder_of(name, folder) if stack else folder
        return str(start / os.path.expanduser(name))  # noqa: PTH111 - pathlib raises for an unknown user

    document = _anchor_paths(document, Task, located)
    for key in ("embeddings", "image_encoder"):  # A model is a path only if there is such a folder.
        model = table.get(key) if isinstance(table := document.get("input"), dict) else None
        if isinstance(model, str) and model not in ("", AUTO, NONE) and os.path.isdir(located(model)):  # noqa: PTH112
            document["input"][key] = located(model)
    variables = _apply_environment(document, environ)
    _refuse(_mistakes(document), variables, str(path))
    return Task.model_validate(document)


def input_from_environment(
    environ: Mapping[str, str] = os.environ, *, under: InputSettings | None = None
) -> InputSettings:
    """The `[input]` table, for a command that has no task file. The variables override what is `under`."""
    keys = under.model_dump() if under else {}
    return InputSettings.model_validate(_table_from_environment("input", keys, environ, {}))


def kafka_from_environment(options: Mapping[str, str | None]) -> KafkaSettings:
    """The same for `[kafka]`. The command's `options`, where they are given, replace variables."""
    return KafkaSettings.model_validate(_table_from_environment("kafka", {}, os.environ, options))


def web_from_environment() -> dict[str, Any]:
    """The keys of `[web]` that variables set."""
    return dict(_table_from_environment("web", {}, os.environ, {}))


def _table_from_environment(
    table: str, keys: dict[str, Any], environ: Mapping[str, str], options: Mapping[str, str | None]
) -> Any:
    document: dict[str, Any] = {table: keys}
    own = {name: text for name, text in environ.items() if name.startswith(f"{PREFIX}{table.upper()}__")}
    variables = _apply_environment(document, own)
    for key, value in options.items():
        if value is not None:
            document[table][key] = value
            variables[table, key] = "the command line"
    mistakes = [(key, cause) for key, cause in _mistakes(document) if key[0] == table]
    _refuse(mistakes, variables, "the environment")
    return document[table]


def _apply_environment(document: dict[str, Any], environ: Mapping[str, str]) -> dict[Key, str]:
    """Return the variable that set each key. An empty one counts as unset, as it does to Compose."""
    variables = {}
    # A table before its keys, oracles by rising index, and `kind` first: the other keys depend on it.
    for variable in sorted(environ, key=lambda name: [(n != "KIND", len(n), n) for n in name.split("__")]):
        names = variable.removeprefix(PREFIX).split("__")
        # Other programs share the prefix: Kubernetes sets EPICAL_PORT for a service of that name.
        is_ours = variable.startswith(PREFIX) and (names[1:] or names[0].lower() in Task.model_fields)
        if is_ours and environ[variable]:
            from epical.task.environment import apply_variable  # Its library is slow to load.

            try:
                variables[apply_variable(document, names, environ[variable])] = variable
            except ValueError as error:
                cause = "not JSON: " if isinstance(error, JSONDecodeError) else ""
                raise UsageError(f"{variable}: {cause}{error}") from None
    return variables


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


def _anchor_paths(value: Any, annotation: Any, located: Callable[[str], str]) -> Any:
    """A relative path in the file starts at the file's folder, wherever the command is run."""
    model, is_path = model_in(annotation, value), Path in types_in(annotation)
    if isinstance(value, list) and (model or is_path):
        return [_anchor_paths(item, annotation, located) for item in value]
    if isinstance(value, dict) and (model or is_path):
        entry = get_args(annotation)[-1] if get_origin(annotation) is dict else None
        return {k: _anchor_paths(v, entry or annotation_of(model, k), located) for k, v in value.items()}
    return located(value) if is_path and isinstance(value, str) and value else value


def _mistakes(document: dict[str, Any]) -> Iterator[tuple[Key, str]]:
    try:
        Task.model_validate(document)
    except ValidationError as invalid:
        for error in invalid.errors(include_input=False):  # the input may be a secret
            key, cause = error["loc"], error["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if error["type"] == "extra_forbidden":
                yield key, _unknown(key, document)
            elif key == ("oracles",) and error["type"] != "value_error":
                yield key, "name at least one oracle, each in a table headed [[oracles]]"
            elif error["type"] == "oracle_kind":
                yield (*key, "kind"), cause
            else:
                yield key, _CAUSES.get(error["type"], cause)


def _unknown(key: Key, document: Any) -> str:
    model: type[BaseModel] | None = Task
    for step in key[:-1]:
        with suppress(LookupError):  # a member of a union adds its own name to the key
            document = document[step]
        model = model_in(model if isinstance(step, int) else annotation_of(model, step), document)
    name, known = str(key[-1]).lower(), list(model.model_fields) if model else []
    if name not in known:
        # In TOML a key belongs to the last heading above it, so a good key in a wrong table is common.
        if name in Task.model_fields:
            return "unknown key here; it belongs at the top, above the first table"
        tables = [table for table in Task.model_fields if is_table(annotation_of(Task, table))]
        if homes := [f"[{table}]" for table in tables if annotation_of(annotation_of(Task, table), name)]:
            return "unknown key here; it belongs under " + " or ".join(homes)
    if near := get_close_matches(name, known, 1):
        return f"unknown key; did you mean {near[0]!r}?"
    return f"unknown key; choose from {', '.join(known)}"
