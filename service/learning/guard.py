"""The undecided-region guard: a second model, which learns where the oracle abstains."""

import os
from collections.abc import Sequence

from service.features.vectors import Vector
from service.learning.model import Lesson

ABSTAINS, ANSWERS = 0, 1

UNDECIDED = float(os.environ.get("GU", 1.0))
"""Above this margin an event is in an undecided region."""
DOUBTFUL = float(os.environ.get("GD", -1.0))
"""From here to there the guard is unsure, and learns most from a query."""

_MOST_EXPLORATION = float(os.environ.get("GM", 0.5))
_EXPLORATION_EVENTS = float(os.environ.get("GE", 100))


def explore_probability(shelved: int) -> float:
    """Only queries bring an epiphany on, so they never stop. They grow as the root of the region's events."""
    return min(_MOST_EXPLORATION, _EXPLORATION_EVENTS / max(shelved, 1))


def guard_lessons(abstained: Sequence[Vector], answered: Sequence[Vector]) -> list[Lesson]:
    return [Lesson(vector, ABSTAINS) for vector in abstained] + [
        Lesson(vector, ANSWERS) for vector in answered
    ]
