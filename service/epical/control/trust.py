"""The one way in for weaker evidence than the reference's answers.

A *source*, such as a cheaper oracle, casts *votes*: a label for a row, perhaps with a confidence. It has no
worth until the reference's answers give it some. A logistic regression gives the chance that the reference
would agree with a vote, from the model's own log-odds for that label, from the label and from the confidence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log
from typing import Self

import numpy as np

from epical.arrays import Floats, Indices, Mask, sigmoid
from epical.label_space import Coding, number_array
from epical.parameters import TRUST
from epical.regression import fit_logistic

NO_SOURCE = ""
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


@dataclass(slots=True)
class Votes:
    """In columns, with a place for each row."""

    sources: Indices
    """By name. NO_SOURCE where the row has no vote."""
    labels: Indices
    confidences: Floats
    """NaN where the source gave none."""
    coding: Coding

    @classmethod
    def of(cls, votes: Sequence[Vote | None], coding: Coding) -> Self:
        cast = [vote or Vote(NO_SOURCE, 0, None) for vote in votes]
        return cls(
            np.array([vote.oracle for vote in cast], np.str_),
            number_array([vote.label for vote in cast]),
            np.array([vote.confidence for vote in cast], np.float64),
            coding,
        )

    def __getitem__(self, rows: slice | Mask) -> Self:
        return type(self)(self.sources[rows], self.labels[rows], self.confidences[rows], self.coding)

    def odds(self, probabilities: Floats) -> Floats:
        """The model's log-odds for each vote's label."""
        return log_odds(self.coding.chances(probabilities, self.labels).prod(axis=1))


@dataclass(slots=True)
class Trust:
    """What one source's votes are worth."""

    weights: Floats
    """Of the model's log-odds, of the confidence, of 1, and then of each label."""
    comparisons: int = 0
    """Its votes on events that the reference has answered too."""
    fitted: int = 0
    information: float = log(2)
    """How much its recent votes have changed the model's beliefs, in nats. It starts with one bit."""

    @classmethod
    def new(cls, label_count: int) -> Self:
        """It leaves the model's beliefs as they are."""
        return cls(np.eye(1, _SHARED_WEIGHTS + label_count)[0])

    @property
    def is_mature(self) -> bool:
        return self.fitted >= TRUST.mature_comparisons

    @property
    def adds_nothing(self) -> bool:
        return self.information < TRUST.min_information

    @property
    def wants_fit(self) -> bool:
        return self.comparisons - self.fitted > TRUST.fit_growth * min(self.fitted, TRUST.max_answers) + 2

    def fit(self, votes: Votes, odds: Floats, agreed: Floats) -> None:
        """From votes that the reference has `agreed` with or not. The prior is centred on a new source."""
        label_count = len(self.weights) - _SHARED_WEIGHTS
        spreads = np.array([*TRUST.spreads, *[TRUST.label_spread] * label_count])
        fit = fit_logistic(self._rows(votes, odds) * spreads, odds, agreed)
        self.weights, self.fitted = self.new(label_count).weights + spreads * fit.weights, self.comparisons

    def weigh(self, votes: Votes, probabilities: Floats) -> Floats:
        """Each label's chance, given the vote. The other labels keep their proportions."""
        return votes.coding.given(
            probabilities, votes.labels, self._chances(votes, votes.odds(probabilities))
        )

    def note(self, votes: Votes, odds: Floats) -> None:
        """Count a new vote's information, once the fit can tell."""
        if self.is_mature:
            after, before = self._chances(votes, odds), _clipped(sigmoid(self.weights[0] * odds))
            gain = after * np.log(after / before) + (1 - after) * np.log((1 - after) / (1 - before))
            self.information += (float(gain.mean()) - self.information) / TRUST.mature_comparisons

    def _chances(self, votes: Votes, odds: Floats) -> Floats:
        return _clipped(sigmoid((self._rows(votes, odds) * self.weights).sum(axis=1)))

    def _rows(self, votes: Votes, odds: Floats) -> Floats:
        confidences = np.nan_to_num(log_odds(votes.confidences, TRUST.least_doubt) - TRUST.usual_confidence)
        return np.column_stack([odds, confidences, np.ones(len(odds)), votes.coding.marks(votes.labels)])


def weigh_votes(trusts: Mapping[str, Trust], votes: Votes, probabilities: Floats) -> Mask:
    """Move the model's `probabilities` by what each row's vote is worth. Return which rows had one."""
    are_weighed = np.zeros(len(probabilities), np.bool_)
    for source, trust in trusts.items():
        if (own := votes.sources == source).any():
            probabilities[own] = trust.weigh(votes[own], probabilities[own])
            are_weighed |= own
    return are_weighed


def _clipped(chances: Floats, least: float = _LEAST_CHANCE) -> Floats:
    return np.asarray(np.clip(chances, least, 1 - least))


def log_odds(chances: Floats, least: float = _LEAST_CHANCE) -> Floats:
    chances = _clipped(chances, least)
    return np.asarray(np.log(chances / (1 - chances)))
