"""What has happened so far, in numbers."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from epical.label_space.keys import COMPOUND, names_in


@dataclass(slots=True)
class OracleCounts:
    queries: int = 0
    answers: int = 0
    """Replies with a label."""
    abstentions: int = 0
    declines: int = 0
    timeouts: int = 0
    withdrawn: int = 0
    cost: float = 0.0
    latency_seconds: float = 0.0
    """Summed over answers and abstentions."""
    comparisons: int = 0
    """Its answers that were checked against the reference oracle's."""
    agreements: int = 0


@dataclass(slots=True)
class Counts:
    events: int = 0
    duplicates: int = 0
    erasures: int = 0
    asked_events: int = 0
    queries: int = 0
    audits: int = 0
    answers: int = 0
    abstentions: int = 0
    epiphanies: int = 0
    reversals: int = 0
    """Counted from the decisions, and not stored."""
    screenfuls: int = 0
    serial: int = 0
    ticked_events: int = 0
    """The events that had come when the last full epoch ended."""
    epoch_replies: int = 0
    """The replies that this epoch has had."""
    rejections: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    evictions: Counter[str] = field(default_factory=Counter)
    current: Counter[str] = field(default_factory=Counter)
    believed: int = 0
    """The events whose newest record is `queried`, but from another oracle than the reference."""
    era: int = 0
    """A new one begins with each period, and when "wrong" changes its meaning."""
    covered_era: int = 0
    """The one that began when it last did so, with the reference oracle or the set of labels."""
    by_era: dict[int, int] = field(default_factory=dict)
    """The open and the closed period's unchecked labels in force. An era counts those up to the next."""
    uncovered: int = 0
    """The unchecked labels from before `covered_era`. No audit speaks of them."""
    uncovered_believed: int = 0
    """Those of them that an oracle gave."""
    answered_bytes: int = 0
    """Of the events that have an answer."""
    records: dict[str, Counter[str]] = field(default_factory=dict)
    """By source, then label. The empty label stands for none, and for tags or several questions."""
    marks: Counter[str] = field(default_factory=Counter)
    """By flat name: the `imputed` and `queried` records that have it."""
    oracles: dict[str, OracleCounts] = field(default_factory=dict)

    @property
    def published(self) -> int:
        """Label records and tombstones."""
        return sum(by_label.total() for by_label in self.records.values()) + self.erasures

    @property
    def teaching_answers(self) -> int:
        """About how many answers have taught the model much. Audits seldom do."""
        return max(1, self.answers - self.audits)

    @property
    def labelled(self) -> int:
        """The labels now in force, without the guesses."""
        return self.current["imputed"] + self.current["queried"]

    @property
    def unchecked(self) -> int:
        """The labels now in force that the reference did not give."""
        return self.current["imputed"] + self.believed

    def add_records(self, source: str, by_key: Mapping[str, int]) -> None:
        """Combinations of tags have no end, so they are not counted as such."""
        counted = self.records.setdefault(source, Counter())
        for key, count in by_key.items():
            counted["" if key.startswith(COMPOUND) else key] += count
            for name in names_in(key) if key and source != "provisional" else ():
                self.marks[name] += count

    def count_in_era(self, era: int, labels: int) -> None:
        if begun := [each for each in self.by_era if each <= era]:
            self.by_era[max(begun)] = max(0, self.by_era[max(begun)] + labels)

    def uncover(self) -> None:
        self.covered_era = self.era = self.era + 1
        self.uncovered, self.uncovered_believed = self.unchecked, self.believed

    def next_serial(self) -> int:
        """One sequence numbers cases and puts their moves in order."""
        self.serial += 1
        return self.serial
