"""The guidelines and the labels' descriptions as people have edited them, with every earlier version.

The page's part of the task's state holds `guidelines/NUMBER`. Until the first edit it holds none.
"""

import threading
from collections.abc import MutableMapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from epical.task.schema import Task

_PREFIX = "guidelines/"


@dataclass(frozen=True, slots=True)
class Version:
    text: str
    descriptions: dict[str, str] = field(default_factory=dict)
    by: str | None = None
    """None for the task file."""
    at: float | None = None


class Guidelines:
    def __init__(self, task: Task, state: MutableMapping[str, Any]):
        """If the task file's guidelines have changed, they are the newest version."""
        self._task, self._state, self._lock = task, state, threading.Lock()
        count = sum(key.startswith(_PREFIX) for key in state)
        self.versions = [Version(**state[f"{_PREFIX}{number}"]) for number in range(count)]
        from_file = [version.text for version in self.versions if version.by is None]
        if from_file[-1:] != [task.guidelines]:
            self.versions.append(Version(task.guidelines, self.versions[-1].descriptions if count else {}))
            if count:
                self._store(count)

    @property
    def current(self) -> Version:
        """With its descriptions under the labels' present names."""
        newest, names = self.versions[-1], self._task.renamed_labels
        described = {names.get(label, label): text for label, text in newest.descriptions.items()}
        described |= newest.descriptions
        return replace(
            newest, descriptions={each: described[each] for each in self._task.labels if each in described}
        )

    def lines(self) -> list[str]:
        current = self.current
        described = [f"{label}: {text}" for label, text in current.descriptions.items()]
        return [current.text, *described] if current.text else described

    def edit(self, version: Version, based_on: int) -> bool:
        """Return False if it would overwrite a version that its author has not seen. A repeat counts once."""
        with self._lock:
            if (version.text, version.descriptions) == (self.current.text, self.current.descriptions):
                return True
            if based_on != len(self.versions) - 1:
                return False
            self.versions.append(version)
            self._store(0)
            self._store(based_on + 1)
            return True

    def _store(self, number: int) -> None:
        self._state[f"{_PREFIX}{number}"] = asdict(self.versions[number])
