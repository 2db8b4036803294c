"""The lead's changes of the labels. Some are made in the task file, and the others on the page."""

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from random import Random
from typing import Any

from benchmarks.simulated_faults.ledger import Ledger, require
from benchmarks.simulated_faults.people import People
from epical.runtime.labels import Request
from epical.runtime.session import Session
from epical.task.labels_in_force import LabelEdit

PROBABILITY = 0.02
"""Of a rename in one step. That of the other changes goes with it."""


@dataclass(slots=True)
class _OnPage:
    edit: LabelEdit
    tell: Callable[[], None]
    """Tells the people and the ledger."""
    durable: Future[None] | None = None
    is_committed: bool = False


class LabelChanges:
    """Labels are known here by their first names."""

    def __init__(self, random: Random, people: People, ledger: Ledger, group: str, tally: Counter[str]):
        """The events of the `group` have no label at first."""
        self._random, self._people, self._ledger = random, people, ledger
        self._group, self._tally, self._first = group, tally, list(people.names)
        self._flat = people.asking.flat
        self._in_file = dict(people.names)
        self._retired_in_file: dict[str, str | None] = {}
        self._has_retired = False
        self._on_page: _OnPage | None = None

    @property
    def file_keys(self) -> dict[str, Any]:
        """The task file knows nothing of what was done on the page."""
        names = self._in_file
        renames = {old: new for old, new in names.items() if old != new}
        renames |= {old: names[new] if new else "" for old, new in self._retired_in_file.items()}
        flat = {self._flat(old): new and self._flat(new) for old, new in renames.items()}
        return self._people.asking.task_keys(list(names.values())) | {"renamed_labels": flat}

    @property
    def flat_names(self) -> list[str]:
        """Of the labels that should be in force."""
        return self._people.asking.flat_names(list(self._people.names.values()))

    @property
    def is_waiting(self) -> bool:
        return self._on_page is not None

    def consider(self) -> bool:
        """Perhaps make one. Return whether the task file has changed."""
        random, before = self._random, self.file_keys
        if self._on_page:
            return False
        if random.random() < PROBABILITY:
            self._rename(random.choice(self._first), on_page=random.random() < 0.7)
        elif self._group in self._people.names and random.random() < 2 * PROBABILITY:
            self._retire(on_page=self._group not in self._in_file or random.random() < 0.5)
        elif (
            self._group not in self._people.names
            and not self._has_retired
            and random.random() < 0.75 * PROBABILITY
        ):
            self._add(on_page=random.random() < 0.7)
        return self.file_keys != before

    def begin_run(self) -> None:
        for old, new in self._retired_in_file.items():
            self._enter_retirement(old, new)

    def send(self, session: Session) -> None:
        """Like the page, it sends a change again until it hears that it is saved."""
        if not (change := self._on_page):
            return
        if change.is_committed:
            self._on_page = None
            return
        require(not change.durable or change.durable.exception(0), f"{change.edit} was acknowledged and lost")
        self._tally["changes of the labels sent again after a crash"] += bool(change.durable)
        change.durable = session.ask_for(Request(change.edit, "lead", session.labels.version))

    def notice(self, records: Mapping[str, bytes | None]) -> None:
        """These have just become durable."""
        if any(
            "label_changes/" in key and b'"by":"lead"' in (value or b"") for key, value in records.items()
        ):
            require(self._on_page and not self._on_page.is_committed, "a change of the labels was made twice")
            assert self._on_page
            self._on_page.is_committed = True
            self._on_page.tell()

    def check(self, in_force: list[str]) -> None:
        wanted = self.flat_names
        require(sorted(in_force) == sorted(wanted), f"the labels are {in_force}, and not {wanted}")

    def _rename(self, label: str, *, on_page: bool) -> None:
        def tell() -> None:
            self._people.names[label] = label.upper()
            self._ledger.first_names[self._flat(label.upper())] = self._flat(label)

        if self._people.names[label] == label:
            self._make("renamed", LabelEdit("rename", label, label.upper()), tell, on_page=on_page)
            if not on_page:
                self._in_file[label] = label.upper()

    def _add(self, *, on_page: bool) -> None:
        def tell() -> None:
            self._people.names[group] = self._people.rulings[group] = group

        self._make("added", LabelEdit("add", group := self._group), tell, on_page=on_page)
        if not on_page:
            self._in_file[group] = group

    def _retire(self, *, on_page: bool) -> None:
        def tell() -> None:
            del names[group]
            self._people.rulings[group], self._has_retired = heir, True
            if on_page:  # A task file takes effect only with the next run.
                self._enter_retirement(group, heir)

        names, group, heir = self._people.names, self._group, self._random.choice([*self._first, None, None])
        edit = LabelEdit("merge", group, names[heir]) if heir else LabelEdit("retire", group)
        self._make("merged or dropped", edit, tell, on_page=on_page)
        if not on_page:
            del self._in_file[group]
            self._retired_in_file[group] = heir

    def _enter_retirement(self, old: str, heir: str | None) -> None:
        self._ledger.retire_label(self._flat(old), self._flat(heir) if heir else "")

    def _make(self, what: str, edit: LabelEdit, tell: Callable[[], None], *, on_page: bool) -> None:
        self._tally[f"labels {what} {'on the page' if on_page else 'in the task file'}"] += 1
        if on_page:
            self._on_page = _OnPage(
                LabelEdit(edit.kind, self._flat(edit.label), edit.to and self._flat(edit.to)), tell
            )
        else:
            tell()
