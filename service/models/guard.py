"""The undecided-region guard: a second model, which learns where the oracle abstains."""

from collections.abc import Sequence

from service.features.vectors import Vector
from service.models.linear.workspaces import TrainingExample

ABSTAINS, ANSWERS = 0, 1

UNDECIDED = 1.0
"""Above this margin an event is in an undecided region."""
DOUBTFUL = -0.7
"""From here to there the guard is unsure, and learns most from a query."""

_EXPLORATION_EVENTS = 250


def explore_probability(shelved: int) -> float:
    """Only queries bring an epiphany on, so they never stop. They grow as the root of the region's events."""
    return min(1.0, _EXPLORATION_EVENTS / max(shelved, 1))


def guard_lessons(abstained: Sequence[Vector], answered: Sequence[Vector]) -> list[TrainingExample]:
    return [TrainingExample(vector, ABSTAINS) for vector in abstained] + [
        TrainingExample(vector, ANSWERS) for vector in answered
    ]
