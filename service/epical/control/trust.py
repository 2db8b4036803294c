"""Where another oracle than the reference can be believed. Its label, called a *vote*, is evidence.

A logistic regression gives the chance that the reference would agree with a vote, from the model's own
log-odds for that label, from the label, and from the oracle's confidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from epical.arrays import Floats, Indices, sigmoid
from epical.parameters import TRUST

_SHARED_WEIGHTS = 3
_LEAST_CHANCE = 1e-6


@dataclass(slots=True)
class Vote:
    oracle: str
    label: int
    confidence: float | None
    by: str | None = None
    query_id: str | None = None
    odds: float = 0.0
    """The model's log-odds for the label, before it had learned anything about the event."""


class Votes(NamedTuple):
    labels: Indices
    confidences: Floats
    """NaN where the oracle gave none."""

    @classmethod
    def of(cls, votes: Sequence[Vote]) -> Self:
        labels = np.array([vote.label for vote in votes], np.intp)
        return cls(labels, np.array([vote.confidence for vote in votes], np.float64))

    def odds(self, probabilities: Floats) -> Floats:
        """The model's log-odds for each vote's label."""
        return _log_odds(probabilities[np.arange(len(self.labels)), self.labels], _LEAST_CHANCE)


@dataclass(slots=True)
class Trust:
    weights: Floats
    """Of the model's log-odds, of the confidence, of 1, and then of each label."""
    comparisons: int = 0
    """Its votes on events that the reference has answered too."""
    fitted: int = 0
    information: float = TRUST.first_information
    """How much its recent votes have changed the model's beliefs, in nats."""

    @classmethod
    def new(cls, label_count: int) -> Self:
        """It leaves the model's beliefs as they are."""
        return cls(np.eye(_SHARED_WEIGHTS + label_count)[0])

    @property
    def is_mature(self) -> bool:
        return self.fitted >= TRUST.mature_comparisons

    @property
    def adds_nothing(self) -> bool:
        return self.information < TRUST.min_information

    @property
    def wants_fit(self) -> bool:
        return self.comparisons - self.fitted >= min(
            TRUST.max_unfitted, ceil(TRUST.fit_growth * self.fitted + 3)
        )

    def fit(self, votes: Votes, odds: Floats, agreed: Floats) -> None:
        """Newton's method, with a Gaussian prior around the weights of a new one."""
        rows, label_count = self._rows(votes, odds), len(self.weights) - _SHARED_WEIGHTS
        prior = weights = self.new(label_count).weights
        precisions = np.array([*TRUST.spreads, *[TRUST.label_spread] * label_count]) ** -2.0
        for _ in range(TRUST.newton_steps):
            chances = sigmoid(rows @ weights)
            slope = rows.T @ (agreed - chances) - precisions * (weights - prior)
            curvature = (rows.T * (chances * (1 - chances))) @ rows + np.diag(precisions)
            step = np.linalg.solve(curvature, slope)
            weights = weights + step / max(1.0, float(np.abs(step).max()))
        self.weights, self.fitted = weights, self.comparisons

    def weigh(self, votes: Votes, probabilities: Floats) -> Floats:
        """Each label's chance, given the vote. The other labels keep their proportions."""
        chances = self._chances(votes, votes.odds(probabilities))
        others, voted = probabilities + _LEAST_CHANCE**2, (np.arange(len(chances)), votes.labels)
        others[voted] = 0
        others *= ((1 - chances) / others.sum(axis=1))[:, None]
        others[voted] = chances
        return others

    def note(self, votes: Votes, odds: Floats) -> None:
        """Count a new vote's information, once the fit can tell."""
        if self.is_mature:
            after, before = self._chances(votes, odds), _clipped(sigmoid(self.weights[0] * odds))
            gain = after * np.log(after / before) + (1 - after) * np.log((1 - after) / (1 - before))
            self.information += (float(gain.mean()) - self.information) / TRUST.memory_votes

    def _chances(self, votes: Votes, odds: Floats) -> Floats:
        return _clipped(sigmoid((self._rows(votes, odds) * self.weights).sum(axis=1)))

    def _rows(self, votes: Votes, odds: Floats) -> Floats:
        confidences = np.nan_to_num(_log_odds(votes.confidences, TRUST.least_doubt) - TRUST.usual_confidence)
        labels = np.eye(len(self.weights) - _SHARED_WEIGHTS)[votes.labels]
        return np.column_stack([odds, confidences, np.ones(len(odds)), labels])


def _clipped(chances: Floats, least: float = _LEAST_CHANCE) -> Floats:
    return np.asarray(np.clip(chances, least, 1 - least))


def _log_odds(chances: Floats, least: float) -> Floats:
    chances = _clipped(chances, least)
    return np.asarray(np.log(chances / (1 - chances)))
