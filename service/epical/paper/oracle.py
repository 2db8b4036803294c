"""The paper's oracle (section 2), for inputs of any type."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Generic, TypeVar

X = TypeVar("X")


class EpiphanyOracle(Generic[X]):
    """Answers -1 or +1, or None (the paper's ⊥) in an unknown region that has had no epiphany.

    Every call is a distinct event, as it is with probability one under a continuous distribution.
    """

    def __init__(
        self, label: Callable[[X], int], unknown: Sequence[Callable[[X], bool]], beta: float, random: Random
    ) -> None:
        self._label = label
        self._unknown = list(unknown)
        self._beta = beta
        self._random = random

    def __call__(self, x: X) -> int | None:
        for contains in self._unknown:
            if contains(x):
                if self._random.random() >= self._beta:
                    return None
                self._unknown.remove(contains)
                break
        return self._label(x)
