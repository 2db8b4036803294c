"""The guidelines and the labels' descriptions in force, with every earlier version.

Both the task file and people on the page write them. The text and each description are as whoever changed
them last has left them, so a task file that is only read again undoes no edit.

The page's part of the task's state holds `guidelines/NUMBER`, and under `task_file` what the file said when
it was last read. Until the first edit it holds neither. Descriptions that might not fit in the record of
KEY go on under `descriptions/KEY/NUMBER`.
"""

import logging
import threading
from collections.abc import Iterator, MutableMapping
from dataclasses import asdict, dataclass, field, replace
from itertools import count, takewhile
from typing import Any

from epical.task.descriptions import guideline_lines, under_present_names
from epical.task.labels_in_force import new_renames
from epical.task.schema import Task

_PREFIX, _FILE_KEY = "guidelines/", "task_file"
_DESCRIPTIONS_A_RECORD = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Version:
    text: str
    descriptions: dict[str, str] = field(default_factory=dict)
    by: str | None = None
    """None for the task file."""
    at: float | None = None


@dataclass(frozen=True, slots=True)
class _InFile:
    """What the task file said at some start."""

    text: str
    descriptions: dict[str, str]
    renamed_labels: dict[str, str]


class Guidelines:
    def __init__(self, task: Task, state: MutableMapping[str, Any]):
        self._task, self._state, self._lock = task, state, threading.Lock()
        self._file = _InFile(task.guidelines, task.descriptions, task.renamed_labels)
        number_stored = sum(key.startswith(_PREFIX) for key in state)
        stored = [Version(**self._load(f"{_PREFIX}{number}")) for number in range(number_stored)]
        self.versions = stored or [Version(task.guidelines, task.descriptions)]
        if stored:
            self._take_changes_of_file(self._file_as_last_read())
            self._say_what_is_overridden()

    @property
    def current(self) -> Version:
        """Its descriptions are under the labels' present names. A label may have none."""
        return self.versions[-1]

    def lines(self) -> list[str]:
        current = self.current
        return guideline_lines(current.text, current.descriptions)

    def edit(self, version: Version, based_on: int) -> bool:
        """Return False if it would overwrite a version that its author has not seen. A repeat counts once."""
        with self._lock:
            if self._is_in_force(version):
                return True
            if based_on != len(self.versions) - 1:
                return False
            self._store(_FILE_KEY, self._file)
            self._store(f"{_PREFIX}0", self.versions[0])
            self._add(version)
            return True

    def describe(self, label: str, text: str, by: str, at: float) -> None:
        described = under_present_names(self.current.descriptions | {label: text}, self._task.labels, {})
        self.edit(Version(self.current.text, described, by, at), len(self.versions) - 1)

    def _file_as_last_read(self) -> _InFile:
        if _FILE_KEY in self._state:
            return _InFile(**self._load(_FILE_KEY))
        # Before task files had descriptions, the newest version by nobody said all that there was to say.
        text = [version.text for version in self.versions if version.by is None][-1]
        return _InFile(text, {}, self._file.renamed_labels)

    def _take_changes_of_file(self, before: _InFile) -> None:
        now, labels = self._file, self._task.labels
        renames = new_renames(before.renamed_labels, now.renamed_labels, {*now.renamed_labels} - {*labels})
        was_in_file = under_present_names(before.descriptions, labels, renames)
        in_force = under_present_names(self.current.descriptions, labels, renames)

        def newest(what: str, old: str, standing: str, new: str) -> str:
            if new == old:
                return standing
            if standing.strip() not in (old.strip(), new.strip()):
                log.warning(
                    "The task file has changed %s. That replaces an edit on the page, which is still among "
                    "the versions under Review, Guidelines.",
                    what,
                )
            return new

        text, descriptions = newest("the guidelines", before.text, self.current.text, now.text), {}
        for label in labels:
            old, standing = was_in_file.get(label, ""), in_force.get(label, "")
            if new := now.descriptions.get(label):
                descriptions[label] = newest(f"the description of {label!r}", old, standing, new)
            elif standing != old:  # To take a line out of the file leaves the page's in force.
                descriptions[label] = standing
        version = Version(text, {label: said for label, said in descriptions.items() if said})
        if not self._is_in_force(version):
            self._add(version)
        self._store(_FILE_KEY, now)

    def _say_what_is_overridden(self) -> None:
        current, file = self.current, self._file
        overridden = ["the guidelines"] if file.text.strip() not in ("", current.text.strip()) else []
        overridden += [
            f"the description of {label!r}"
            for label, text in file.descriptions.items()
            if current.descriptions.get(label) != text
        ]
        if overridden:
            log.warning("An edit on the page overrides the task file in %s.", " and ".join(overridden))

    def _is_in_force(self, version: Version) -> bool:
        return (version.text, version.descriptions) == (self.current.text, self.current.descriptions)

    def _add(self, version: Version) -> None:
        self._store(f"{_PREFIX}{len(self.versions)}", version)
        self.versions.append(version)

    def _store(self, key: str, value: Version | _InFile) -> None:
        described, size = list(value.descriptions.items()), _DESCRIPTIONS_A_RECORD
        first, *more = (dict(described[at : at + size]) for at in range(0, len(described) or 1, size))
        records = {f"descriptions/{key}/{number}": part for number, part in enumerate(more)}
        for outdated in set(self._more_keys(key)) - records.keys():
            del self._state[outdated]
        for name, record in (records | {key: asdict(replace(value, descriptions=first))}).items():
            if self._state.get(name) != record:
                self._state[name] = record

    def _load(self, key: str) -> dict[str, Any]:
        fields = dict(self._state[key])
        for name in self._more_keys(key):
            fields["descriptions"] = fields["descriptions"] | self._state[name]
        return fields

    def _more_keys(self, key: str) -> Iterator[str]:
        return takewhile(self._state.__contains__, (f"descriptions/{key}/{number}" for number in count()))
