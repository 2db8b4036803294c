"""The test for drift: Page's cumulative sum, over the answers about rows that the model was sure of."""

from dataclasses import dataclass
from math import exp, log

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

    def audit_probability(self, usual: float) -> float:
        """Under suspicion it grows with the odds of a drift, however long the stream, to settle that soon."""
        suspicious = DRIFT.suspicious_audit_rate * exp(self.level) / DRIFT.factor if self.level else 0.0
        return max(usual, min(DRIFT.max_audit_rate, suspicious))
