"""Algorithm 1, EPICAL: the realisable case, where some h* in the class is never wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Generic, TypeVar

from epical.paper.hypotheses import VersionSpace

X = TypeVar("X")


@dataclass(frozen=True, slots=True)
class Outcome(Generic[X]):
    version_space: VersionSpace[X]
    """Every hypothesis left has an error of at most epsilon, so any may be returned."""
    queries: int
    abstentions: int


def epical(
    hypotheses: VersionSpace[X],
    oracle: Callable[[X], int | None],
    epsilon: float,
    random: Random,
    *,
    passive: bool = False,
) -> Outcome[X]:
    """Query until the disagreement region has a mass of at most `epsilon`.

    As in the paper, this never ends if that takes an epiphany and none comes.
    `passive` is section 5's baseline, which draws its queries from the whole input space.
    """
    version_space = hypotheses
    queries = abstentions = 0
    while version_space.disagreement_mass > epsilon:
        x = version_space.draw(random) if passive else version_space.draw_disagreement(random)
        label = oracle(x)
        queries += 1
        if label is None:
            abstentions += 1
        else:
            version_space = version_space.consistent_with(x, label)
    return Outcome(version_space, queries, abstentions)
