"""The test for drift: Page's cumulative sum, over the answers about rows that the model was sure of.

A long stream has few audits, so signs that cost no answers can raise a suspicion for them to settle.
"""

from dataclasses import dataclass
from math import exp, log, sqrt

from epical.parameters import DRIFT


@dataclass(slots=True)
class Cusum:
    """The evidence, in log-odds, that the error has come to be several times its target."""

    level: float = 0.0

    @property
    def is_alarming(self) -> bool:
        return self.level >= DRIFT.alarm_level

    def add(self, audits: int, mistakes: float, target: float) -> None:
        drifted = min(DRIFT.factor * target, (1 + target) / 2)
        if_wrong, if_right = log(drifted / target), log((1 - drifted) / (1 - target))
        self.level = max(0.0, self.level + mistakes * if_wrong + (audits - mistakes) * if_right)

    def suspect(self) -> None:
        """As much as one mistake does."""
        self.level = max(self.level, log(DRIFT.factor))

    def audit_probability(self, usual: float) -> float:
        """Under suspicion it grows with the odds of a drift, however long the stream, to settle that soon."""
        suspicious = DRIFT.suspicious_audit_rate * exp(self.level) / DRIFT.factor if self.level else 0.0
        return max(usual, min(DRIFT.max_audit_rate, suspicious))


@dataclass(slots=True)
class CloseCalls:
    """The events of which the model is unsure. Their share jumps when the events change."""

    events: float = 0.0
    unsure: float = 0.0

    def add(self, events: int, unsure: int) -> bool:
        """Return whether these have clearly more than usual."""
        expected = events * self.unsure / self.events if self.events else unsure
        kept = exp(-events / DRIFT.memory_events)
        self.events, self.unsure = kept * self.events + events, kept * self.unsure + unsure
        return unsure > expected + DRIFT.standard_errors * sqrt(1 + expected)
