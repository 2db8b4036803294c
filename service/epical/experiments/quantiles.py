"""Sums up how many queries the trials of one setting needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

PERCENTS = (25, 50, 75, 85, 95)

Queries = int | None
"""Queries until the goal was reached, or None if it never was."""


@dataclass(frozen=True, slots=True)
class Spread:
    trials: int
    failures: int
    quantiles: dict[int, Queries]
    """By percent. A failed trial counts as more than any number."""
    worst: Queries

    @classmethod
    def of(cls, trials: Sequence[Queries]) -> "Spread":
        reached = sorted(queries for queries in trials if queries is not None)
        failures = len(trials) - len(reached)
        ranked: list[Queries] = [*reached, *[None] * failures]
        quantiles = {percent: ranked[ceil(percent * len(ranked) / 100) - 1] for percent in PERCENTS}
        return cls(len(trials), failures, quantiles, ranked[-1])

    @property
    def median(self) -> Queries:
        return self.quantiles[50]


def shown(queries: Queries) -> str:
    return "never" if queries is None else f"{queries:,}"
