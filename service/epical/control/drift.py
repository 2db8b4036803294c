"""Two signs that the stream does not stand still: audits that turn bad, and mistakes that come in runs."""

from dataclasses import dataclass
from math import log

from epical.parameters import DRIFT


@dataclass(slots=True)
class Cusum:
    """The cumulative sum of the audits' evidence that the error is several times its target."""

    level: float = 0.0

    @property
    def is_alarming(self) -> bool:
        return self.level >= DRIFT.alarm_level

    def add(self, audits: int, mistakes: float, target: float) -> None:
        drifted = min(DRIFT.factor * target, (1 + target) / 2)
        if_wrong, if_right = log(drifted / target), log((1 - drifted) / (1 - target))
        self.level = max(0.0, self.level + mistakes * if_wrong + (audits - mistakes) * if_right)


@dataclass(slots=True)
class MistakeRuns:
    """How strongly one mistake foretells the next.

    Where it does, answers are worth less as evidence. They also flatter a model that they keep fixing.
    """

    answers: float = 0.0
    mistakes: float = 0.0
    pairs: float = 0.0
    last_was_wrong: bool = False

    @property
    def independence(self) -> float:
        """(1 - r) / (1 + r) for the correlation r of neighbours: 1 for a shuffled stream."""
        rate = self.mistakes / (self.answers + 1)
        correlation = (self.pairs - rate * self.mistakes) / (self.mistakes * (1 - rate) + 10)
        excess = max(0.0, correlation - DRIFT.chance_correlation)
        return (1 - excess) / (1 + excess)

    def add(self, wrong: bool) -> None:
        kept = 1 - 1 / DRIFT.memory_answers
        self.answers = kept * self.answers + 1
        self.mistakes = kept * self.mistakes + wrong
        self.pairs = kept * self.pairs + (wrong and self.last_was_wrong)
        self.last_was_wrong = wrong
