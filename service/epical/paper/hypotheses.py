"""Hypothesis classes, each with the distribution of its inputs, as version spaces for Algorithm 1."""

from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

X = TypeVar("X")


class VersionSpace(Protocol[X]):
    """The paper's V, with its disagreement region D and the marginal distribution μ."""

    @property
    def disagreement_mass(self) -> float:
        """μ(D)."""

    def draw(self, random: Random) -> X:
        """An input from μ."""

    def draw_disagreement(self, random: Random) -> X:
        """An input from μ restricted to D."""

    def consistent_with(self, x: X, label: int) -> Self:
        """{h in V : h(x) = label}."""


@dataclass(frozen=True, eq=False)
class FiniteClass:
    """Any finite class. An input is the number of a cell: inputs that no hypothesis tells apart."""

    predictions: NDArray[np.int8]
    """-1 or +1, with a row for each hypothesis and a column for each cell."""
    masses: NDArray[np.float64]
    """The probability of each cell."""

    @cached_property
    def _masses_in_disagreement(self) -> NDArray[np.float64]:
        return np.where((self.predictions != self.predictions[0]).any(axis=0), self.masses, 0.0)

    @property
    def disagreement_mass(self) -> float:
        return float(self._masses_in_disagreement.sum())

    def draw(self, random: Random) -> int:
        return random.choices(range(len(self.masses)), self.masses.tolist())[0]

    def draw_disagreement(self, random: Random) -> int:
        return random.choices(range(len(self.masses)), self._masses_in_disagreement.tolist())[0]

    def consistent_with(self, x: int, label: int) -> "FiniteClass":
        return FiniteClass(self.predictions[self.predictions[:, x] == label], self.masses)


@dataclass(frozen=True, slots=True)
class Thresholds:
    """Section 5's class: h_a(x) = +1 if x >= a, for a in (low, high], with x uniform on [0, 1]."""

    low: float = 0.0
    high: float = 1.0

    @property
    def disagreement_mass(self) -> float:
        return self.high - self.low

    def draw(self, random: Random) -> float:
        return random.random()

    def draw_disagreement(self, random: Random) -> float:
        return random.uniform(self.low, self.high)

    def consistent_with(self, x: float, label: int) -> "Thresholds":
        if not self.low < x < self.high:
            return self
        return Thresholds(self.low, x) if label > 0 else Thresholds(x, self.high)
