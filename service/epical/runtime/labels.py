"""The labels in force, with a list of their changes.

Both the task file and people on the page change them. From the first edit on the page, its part of the state
holds `labels/FIELD` for each field of `LabelsInForce`, and `label_changes/NUMBER`. Until then the file rules.
"""

import logging
from collections.abc import MutableMapping, Sequence
from dataclasses import asdict, dataclass, fields
from textwrap import shorten
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from epical.errors import UsageError
from epical.task.labels_in_force import LabelEdit, LabelsInForce
from epical.task.schema import Task
from oracle_adapters import OracleError

_PREFIX, _CHANGES = "labels/", "label_changes/"
_NAMES_IN_WORDS = 400

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Request:
    edit: LabelEdit
    by: str
    based_on: str
    """The version that its author has seen."""
    description: str = ""
    """Of an added label."""


@dataclass(frozen=True, slots=True)
class Change:
    what: str
    by: str | None
    """None for the task file."""
    at: float


class Labels:
    def __init__(
        self, file: Task, state: MutableMapping[str, Any], now: float, request: Request | None = None
    ):
        """Take up what has changed in the file, and then the request."""
        self._file, self._state = file, state
        count = sum(key.startswith(_CHANGES) for key in state)
        self.changes = [Change(**state[f"{_CHANGES}{number}"]) for number in range(count)]
        self._in_force = LabelsInForce.of(file)
        if count:
            stored = LabelsInForce(
                **{each.name: state[_PREFIX + each.name] for each in fields(LabelsInForce)}
            )
            self._in_force = stored.following(file)
            if what := _difference(stored.names, self._in_force.names):
                self._note(Change(what, None, now))
        if request:
            self._in_force = self._in_force.edited(request.edit, self._in_force.task(file))
            self._note(Change(str(request.edit), request.by, now))
        self.task = self._in_force.task(file) if self.changes else file
        self.version = xxh3_64_hexdigest(orjson.dumps([self.task.labels, len(self.changes)]))
        for name, value in asdict(self._in_force).items() if self.changes else ():
            if state.get(_PREFIX + name) != value:
                state[_PREFIX + name] = value
        self._news = self.changes[count:]

    def report(self) -> None:
        """Log what this start has changed, and where the file no longer tells what is in force."""
        for change in self._news:
            log.info("Labels: %s %s", change.by or "the task file", change.what)
        what = _difference(self._file.labels, self.task.labels)
        if what and not any(change.by for change in self._news):
            log.warning("The labels in force differ from the task file's. The page has %s.", what)

    def is_news(self, request: Request) -> bool:
        """False for a repeat of the last change. Raises UsageError if the task could not go on with it."""
        if request.based_on != self.version:
            if [(each.what, each.by) for each in self.changes[-1:]] == [(str(request.edit), request.by)]:
                return False
            raise UsageError("the labels have changed meanwhile. Look at them, and try again")
        task = self.with_edit(request.edit)
        for oracle in task.oracles:
            try:
                task.try_building(oracle)
            except OracleError as error:
                raise UsageError(f"oracle {oracle.name} cannot go on with this change: {error}") from None
        return True

    def with_edit(self, edit: LabelEdit) -> Task:
        return self._in_force.edited(edit, self.task).task(self._file)

    def _note(self, change: Change) -> None:
        self._state[f"{_CHANGES}{len(self.changes)}"] = asdict(change)
        self.changes.append(change)


def _difference(before: Sequence[str], now: Sequence[str]) -> str:
    """
    >>> _difference(["a", "b"], ["b", "c", "d"])
    "removed 'a', and added 'c', 'd'"
    """
    parts = {"removed": sorted({*before} - {*now}), "added": sorted({*now} - {*before})}
    listed = {verb: ", ".join(map(repr, names)) for verb, names in parts.items() if names}
    return ", and ".join(f"{verb} {shorten(names, _NAMES_IN_WORDS)}" for verb, names in listed.items())
