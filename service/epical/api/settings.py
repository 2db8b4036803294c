"""The task that a call describes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from epical.api.arguments import as_path, require_count
from epical.api.rows import column_name
from epical.errors import UsageError
from epical.task.file import load_task, web_from_environment
from epical.task.keys import Key, spelled
from epical.task.schema import Task
from oracle_adapters import OracleSettings

_COLUMN_LISTS = ("text", "images", "ignore", "show_only")
_KEYS: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in ("labels", "question", "guidelines", "multiple", "questions")},
    **{name: ("input", name) for name in (*_COLUMN_LISTS, "id", "embeddings", "image_root")},
    "target_error": ("learner", "target_error"),
    "budget": ("budget", "answers"),
    "image_origins": ("web", "image_origins"),
}
"""The key of the task file that each keyword stands for."""


@dataclass(frozen=True)
class Description:
    task_file: Path | None
    keywords: dict[str, Any]

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        keywords = {name: value for name, value in arguments.items() if name in _KEYS and value is not None}
        if arguments["task"] is None:
            return cls(None, keywords)
        if keywords:
            raise UsageError(f"with task=, set {' and '.join(keywords)} in the task file")
        return cls(as_path("task", arguments["task"]), keywords)

    @property
    def has_labels(self) -> bool:
        return "labels" in self.keywords or "questions" in self.keywords

    def task(self, chain: Sequence[OracleSettings]) -> Task:
        if self.task_file:
            return _with_chain(load_task(self.task_file), chain)
        if not (chain and self.has_labels):
            raise UsageError("give labels= and oracle=, or task=")
        document: dict[str, Any] = {"name": "python", "oracles": list(chain), "web": web_from_environment()}
        for name, value in self.keywords.items():
            *table, key = _KEYS[name]
            (document.setdefault(table[0], {}) if table else document)[key] = _value(name, value)
        if "images" in self.keywords:
            document["input"].setdefault("image_root", Path.cwd())
        try:
            task = Task.model_validate(_described(document))
        except ValidationError as invalid:
            raise UsageError("\n".join(self._mistakes(invalid))) from None
        task.model_fields_set.discard("web")  # In a task file, that table asks for a page.
        return task

    def _mistakes(self, invalid: ValidationError) -> list[str]:
        causes = [
            (self._place(each["loc"]), each["msg"].removeprefix("Value error, ")) for each in invalid.errors()
        ]
        return [f"{place}: {cause}" for place, cause in dict(causes).items() if place] or [causes[0][1]]

    def _place(self, key: Key) -> str | None:
        """Where in the call a key of the task was given."""
        if key[:1] == ("descriptions",):
            return f"labels[{key[1]!r}]" if key[1:] else "labels"
        for name in self.keywords:
            if key[: len(_KEYS[name])] == _KEYS[name]:
                return spelled(key) if name == "questions" else name
        return None


def _with_chain(task: Task, chain: Sequence[OracleSettings]) -> Task:
    if not chain:
        return task
    *others, last = chain
    field = last.known_field or task.reference_oracle.known_field
    return task.with_oracles([*others, last.model_copy(update={"known_field": field})])


def _value(keyword: str, given: Any) -> Any:
    match keyword:
        case "id":
            return _column(keyword, given)
        case "embeddings" if isinstance(given, PathLike):
            return fspath(given)
        case "image_root":
            return as_path(keyword, given).absolute()
        case "budget":
            require_count(keyword, given)
            return int(given)
        case "image_origins":
            return _as_list(given)
        case "questions" if isinstance(given, list | tuple):
            return [_described(each) if isinstance(each, Mapping) else each for each in given]
        case _ if keyword in _COLUMN_LISTS:
            return [_column(keyword, each) for each in _as_list(given)]
    return given


def _described(table: Mapping[str, Any]) -> dict[str, Any]:
    """Its `labels` may be a dict that describes them."""
    if not isinstance(labels := table.get("labels"), Mapping):
        return dict(table)
    descriptions = {label: text for label, text in labels.items() if text is not None}
    return {"descriptions": descriptions, **table, "labels": list(labels)}


def _column(keyword: str, given: object) -> str:
    try:
        return column_name(given)
    except UsageError as error:
        raise UsageError(f"{keyword}: {error}") from None


def _as_list(given: object) -> list[object]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
