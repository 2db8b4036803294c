"""The answer log: every label that was ever given. Each model can be rebuilt from it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from service.errors import UsageError
from service.features.views import KeptEvent
from service.models.boundary import TrainingExample
from service.state import schemas
from service.state.codec import Changes, Stored, decode, encode, under

_PREFIX = "answer/"


@dataclass(slots=True, eq=False)
class LogEntry:
    label: str
    oracle: str
    by: str | None = None
    query_id: str | None = None
    decision_id: str | None = None
    serial: int = 0
    case: int = 0
    event_id: str = ""
    at: float = 0.0
    trusted: bool = True
    """It is the reference oracle's, or a label that the user or one of their people chose to give."""
    probability: float = 1.0
    retracted: bool = False
    """It was undone, reversed, dropped with its label, or replaced by a later entry."""


class AnswerLog:
    def __init__(
        self,
        labels: Sequence[str],
        stored: Stored,
        events: Mapping[int, KeptEvent],
        renames: Mapping[str, str],
    ):
        """`events` are by case number. `renames` are applied to what was stored."""
        self.label_numbers = {label: number for number, label in enumerate(labels)}
        self.in_force: list[LogEntry] = []
        self.examples: list[TrainingExample] = []
        """One for each entry in force."""
        self.counts: Counter[str] = Counter()
        self.trusted_counts: Counter[str] = Counter()
        self._by_event_id: dict[str, list[LogEntry]] = {}
        self._changed: dict[int, LogEntry | None] = {}
        entries = [decode(schemas.Answer, LogEntry, packed) for packed in under(_PREFIX, stored).values()]
        for entry in entries:
            if entry.label in renames:
                entry.retracted |= not renames[entry.label]
                entry.label = renames[entry.label] or entry.label
                self._changed[entry.serial] = entry
        _require_labels(Counter(entry.label for entry in entries if not entry.retracted), labels)
        for entry in entries:
            self._by_event_id.setdefault(entry.event_id, []).append(entry)
            if not entry.retracted:
                self._enforce(entry, events[entry.case])

    def __len__(self) -> int:
        return len(self.in_force)

    def entries_of(self, event_id: str) -> list[LogEntry]:
        return self._by_event_id.get(event_id, [])

    def append(self, entry: LogEntry, event: KeptEvent) -> None:
        self._by_event_id.setdefault(entry.event_id, []).append(entry)
        self._enforce(entry, event)
        self._changed[entry.serial] = entry

    def retract(self, entry: LogEntry) -> None:
        place = self.place_of(entry.serial)
        del self.in_force[place], self.examples[place]
        self._count(entry, -1)
        entry.retracted = True
        self._changed[entry.serial] = entry

    def erase(self, event_id: str) -> bool:
        """Delete an event's entries, which have been retracted. Return whether it had any."""
        entries = self._by_event_id.pop(event_id, [])
        self._changed |= dict.fromkeys(entry.serial for entry in entries)
        return bool(entries)

    def change_reference(self, reference: str) -> None:
        for entry in self.in_force:
            self._count(entry, -1)
            entry.trusted = entry.query_id is None or entry.oracle == reference
            self._count(entry, 1)
            self._changed[entry.serial] = entry

    def place_of(self, serial: int) -> int:
        """That of the first entry in force whose serial is at least this one."""
        return bisect_left(self.in_force, serial, key=lambda entry: entry.serial)

    def changes(self) -> Changes:
        changed, self._changed = self._changed, {}
        return {
            f"{_PREFIX}{at}": encode(schemas.Answer, each) if each else None for at, each in changed.items()
        }

    def _enforce(self, entry: LogEntry, event: KeptEvent) -> None:
        self.in_force.append(entry)
        self.examples.append(TrainingExample(event, self.label_numbers[entry.label], entry.probability))
        self._count(entry, 1)

    def _count(self, entry: LogEntry, sign: int) -> None:
        self.counts[entry.label] += sign
        self.trusted_counts[entry.label] += sign * entry.trusted


def _require_labels(answers: Counter[str], labels: Sequence[str]) -> None:
    if missing := [f"{count:,} for {label!r}" for label, count in answers.items() if label not in labels]:
        raise UsageError(
            f"the state holds answers for labels that the task no longer has: {', '.join(missing)}. "
            'Put the labels back, or add a table [renamed_labels] with a line for each: old = "new" '
            'renames or merges a label, and old = "" drops its answers.'
        )
