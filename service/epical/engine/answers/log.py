"""The answer log: every label that was ever given. Each model can be rebuilt from it.

Memory holds the serial of each entry in force, which takes eight bytes. All else is bounded.
"""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain

import numpy as np

from epical.engine.answers.entries import Entries, LogEntry
from epical.errors import UsageError
from epical.features.views import KeptEvent
from epical.label_space import LabelSpace, names_in, renamed
from epical.models.boundary import TrainingExample
from epical.models.examples import ExampleCache, Examples
from epical.state.index import By
from epical.state.table import StateTable

__all__ = ["AnswerLog", "LogEntry"]


class AnswerLog:
    def __init__(
        self,
        labels: LabelSpace,
        table: StateTable,
        entries: Entries,
        event_of: Callable[[int], KeptEvent | None],
        cache: ExampleCache,
    ):
        """`event_of` takes a case's number."""
        self.labels = labels
        self.entries, self._table, self._event_of = entries, table, event_of
        self.counts: Counter[str] = Counter()
        """Of the entries in force, by flat name."""
        self.trusted_counts: Counter[str] = Counter()
        self.trusted = 0
        self._serials, self._cache = array("q"), cache
        self.examples = Examples(self._serials, self._cache, partial(self._example, {}))
        """One for each entry in force."""
        self._left_snapshot: dict[int, TrainingExample] | None = None
        """By serial, those that have been retracted since the snapshot was taken."""

    def restore(self, renames: Mapping[str, str], new_reference: str | None) -> None:
        """From the index alone, unless a change of the task concerns some entries."""
        table, in_force = self._table, (By.TRUSTED_LABEL, By.BELIEVED_LABEL)
        groups = (table.group(by).items() for by in (*in_force, By.RETRACTED_LABEL) if renames)
        concerned = [serials.tolist() for key, serials in chain(*groups) if renamed(str(key), renames) != key]
        concerned += [table.find_all(by).tolist() for by in in_force if new_reference]
        for entry in filter(None, map(self.entries.get, sorted(set().union(*concerned)))):
            label = renamed(entry.label, renames)
            entry.label, entry.retracted = label or entry.label, entry.retracted or not label
            if new_reference and not entry.retracted:
                entry.trusted = not entry.was_asked_for or entry.oracle == new_reference
            self.entries.put(entry)
            self.entries.spill()
        self.entries.save()
        for by in in_force:
            for key, serials in table.group(by).items():
                self._serials.frombytes(serials.tobytes())
                self._count(str(key), len(serials), is_trusted=by is By.TRUSTED_LABEL)
        np.frombuffer(self._serials, np.int64).sort()
        _require_labels(self.counts, self.labels)

    def __len__(self) -> int:
        return len(self._serials)

    @property
    def newest_serial(self) -> int:
        return self._serials[-1] if self._serials else 0

    def in_force(self, places: slice = slice(None)) -> Iterator[LogEntry]:
        """The oldest first. The log may change meanwhile."""
        return filter(None, map(self.entries.in_force, self._serials[places]))

    def believed(self) -> Iterator[LogEntry]:
        """Those in force that are not trusted, the oldest first. The log may change meanwhile."""
        self.entries.save()
        return filter(
            None, map(self.entries.in_force, sorted(self._table.find_all(By.BELIEVED_LABEL).tolist()))
        )

    def append(self, entry: LogEntry, event: KeptEvent) -> None:
        self.entries.put(entry)
        self._serials.append(entry.serial)
        self._count(entry.label, 1, is_trusted=entry.trusted)
        self._cache.put(entry.serial, self._example_of(entry, event))

    def retract(self, entry: LogEntry) -> None:
        place = self.place_of(entry.serial)
        if self._left_snapshot is not None:
            self._left_snapshot[entry.serial] = self.examples[place]
        del self._serials[place]
        self._cache.discard(entry.serial)
        self._count(entry.label, -1, is_trusted=entry.trusted)
        entry.retracted = True
        self.entries.put(entry)

    def snapshot(self) -> Examples:
        """The examples as they are now, for any thread to read until `drop_snapshot`."""
        self._left_snapshot = {}
        return Examples(self._serials[:], self._cache, partial(self._example, self._left_snapshot))

    def drop_snapshot(self) -> None:
        for serial in self._left_snapshot or ():
            self._cache.discard(serial)
        self._left_snapshot = None

    def place_of(self, serial: int) -> int:
        """That of the first entry in force whose serial is at least this one."""
        return bisect_left(self._serials, serial) if serial else 0

    def _example(self, retracted: Mapping[int, TrainingExample], serial: int) -> TrainingExample:
        entry = self.entries.get(serial)
        event = self._event_of(entry.case) if entry else None
        return self._example_of(entry, event) if entry and event else retracted[serial]

    def _example_of(self, entry: LogEntry, event: KeptEvent) -> TrainingExample:
        return TrainingExample(
            event, self.labels.number(entry.label), entry.probability, entry.was_shelved, entry.is_outdated
        )

    def _count(self, label: str, change: int, *, is_trusted: bool) -> None:
        self.trusted += change * is_trusted
        for name in names_in(label):
            self.counts[name] += change
            self.trusted_counts[name] += change * is_trusted


def _require_labels(answers: Counter[str], labels: LabelSpace) -> None:
    if missing := [
        f"{count:,} for {label!r}" for label, count in answers.items() if label not in labels.columns
    ]:
        raise UsageError(
            f"the state holds answers for labels that the task no longer has: {', '.join(missing)}. "
            'Put the labels back, or add a table [renamed_labels] with a line for each: old = "new" '
            'renames or merges a label, and old = "" drops its answers.'
        )
