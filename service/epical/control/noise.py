"""How often the reference oracle slips, and whether its people can agree at all.

Repeats that only a contradiction brings on would overstate that. So the rate comes from the *watched* first
answers, of which any slip would have been found.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import sqrt

from epical.control.target import Target
from epical.label_space import Coding
from epical.parameters import NOISE


@dataclass(slots=True)
class Noise:
    """The counts fade, as a team changes."""

    answers: float = 0.0
    slips: float = 0.0
    """First answers that were overturned."""
    watched: float = 0.0
    watched_slips: float = 0.0
    doubts: float = 0.0
    """The cases that were asked about again,"""
    splits: float = 0.0
    """those of them that got several labels,"""
    disputes: float = 0.0
    """and those in which two labels each came twice."""
    confusions: Counter[str] = field(default_factory=Counter)
    """The splits, by the columns that each of two labels has alone: `3 7`, or for tags `3,5 7`."""

    @property
    def slip_rate(self) -> float:
        return max(self.watched_slips / max(1.0, self.watched), self.slips / max(1.0, self.answers))

    @property
    def may_slip(self) -> bool:
        return self.watched < NOISE.prior_answers or self.slips > 0

    @property
    def unmended(self) -> float:
        """The share of its labels that are still slips."""
        return self.slip_rate - self.slips / max(1.0, self.answers)

    @property
    def repeats_per_answer(self) -> float:
        """A doubt takes one repeat. A slip takes two more, until the right label leads by two."""
        return (self.doubts + 2 * self.slips) / (NOISE.prior_answers + self.answers)

    @property
    def slip_share(self) -> float:
        """The chance that an answer which is doubted is a slip, and not the model's mistake."""
        return self.slips / (self.doubts + 1)

    @property
    def disagreement(self) -> float:
        """The share of right labels that even settled answers call wrong, as the same slip comes twice.

        Say that people give the rarer of two labels with the chance c, where they differ at all. After one
        of each, the next two differ with the chance 2c(1 - c). That is a dispute, so disputes give c.
        """
        disputed = min(0.5, max(0.0, self.disputes - NOISE.chance_disputes) / max(1.0, self.splits))
        chance = (1 - sqrt(1 - 2 * disputed)) / 2
        split_rate = self.watched_slips / max(1.0, self.watched) * self.splits / max(1.0, self.slips)
        return split_rate * chance / (1 - chance)

    def exceeds(self, target: Target) -> bool:
        return self.disagreement > target.strictest / 2

    @property
    def doubted_chance(self) -> float:
        """An answer is worth a repeat if the model gives it less than an even part of this chance."""
        prior = NOISE.usual_slip_rate * NOISE.prior_answers
        slip_rate = (prior + self.slip_rate * self.answers) / (NOISE.prior_answers + self.answers)
        return min(NOISE.max_doubted_chance, NOISE.repeats_per_slip * slip_rate)

    def confused(self) -> list[tuple[list[list[int]], int]]:
        """The columns of two labels, and their splits. The commonest come first."""
        return [
            ([[int(column) for column in side.split(",") if column] for side in pair.split(" ")], count)
            for pair, count in self.confusions.most_common(NOISE.named_pairs)
            if count > 1
        ]

    def add_answer(self, *, is_watched: bool) -> None:
        for name in ("answers", "slips", "watched", "watched_slips", "doubts", "splits", "disputes"):
            setattr(self, name, getattr(self, name) * (1 - 1 / NOISE.memory_answers))
        self.answers += 1
        self.watched += is_watched

    def add_doubt(self, labels: Sequence[int], coding: Coding, *, is_watched: bool) -> None:
        """All that was said of one case, once it has settled or been given up."""
        counts = Counter(labels)
        has_slipped = counts[labels[0]] < max(counts.values())
        self.doubts += 1
        self.slips += has_slipped
        self.watched_slips += has_slipped and is_watched
        self.splits += len(counts) > 1
        self.disputes += sum(count > 1 for count in counts.values()) > 1
        for pair in combinations(sorted(counts), 2):
            sides = (coding.lacking(other, one) for one, other in (pair, pair[::-1]))
            self.confusions[" ".join(",".join(map(str, side)) for side in sides)] += 1
