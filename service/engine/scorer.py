"""The scorer: the disagreement test for each event. It learns nothing; the learner sets its policy."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from math import log
from typing import NamedTuple

import numpy as np

from service.features.vectors import Vectors
from service.learning.arrays import sigmoid
from service.learning.chance import Chance
from service.learning.guard import DOUBTFUL, UNDECIDED
from service.learning.weights import Weights

_CLEAR = -1e9
_MOST_LOOKAHEAD = 1024


class Score(NamedTuple):
    label: int
    confidence: float
    reverting_weight: float
    sensitivity: float
    guard_margin: float
    """Positive where the oracle is expected to abstain."""


_as_score = partial(tuple.__new__, Score)  # Score's own constructor is twice as slow


class Action(Enum):
    IMPUTE = auto()
    AUDIT = auto()
    ASK = auto()
    HOLD = auto()


@dataclass(slots=True)
class Policy:
    thresholds: list[float]
    """By guessed label: t Delta_t, less its term in ln(t)."""
    log_coefficient: float = 0.0
    audit_probability: float = 0.0
    explore_probability: float = 0.0
    """For an event in an undecided region."""


@dataclass(slots=True)
class Tally:
    """What the scorer has seen since it last told the learner."""

    imputed: list[int]
    """By label, all under the policy's present audit probability."""
    reverting_weights: list[float] = field(default_factory=list)
    sensitivities: list[float] = field(default_factory=list)


class Scorer:
    def __init__(self, weights: Weights, policy: Policy, tally: Tally, chance: Chance):
        self.weights = weights
        self.guard: Weights | None = None
        self.policy = policy
        self.tally = tally
        self.model_version = 0
        self._chance = chance
        self._scored: Vectors | None = None
        self._first_row = 0
        self._ahead: list[Score] = []
        self._stale = False
        self._lookahead = 16

    def weights_changed(self) -> None:
        self._stale = True

    def score(self, vectors: Vectors) -> list[Score]:
        labels, margins, sensitivities = self.weights.score(vectors)
        guarded = self.guard.predictions(vectors)[:, 0] if self.guard else np.full(len(vectors), _CLEAR)
        columns = labels, sigmoid(margins).round(4), margins / sensitivities, sensitivities, guarded
        return list(map(_as_score, zip(*(column.tolist() for column in columns), strict=True)))

    def score_row(self, vectors: Vectors, row: int) -> Score:
        """Rows are scored ahead in one pass, about as far as the model has lately lasted unchanged."""
        used = row - self._first_row
        if self._stale or vectors is not self._scored or used >= len(self._ahead):
            if vectors is self._scored:
                self._lookahead = min(_MOST_LOOKAHEAD, self._lookahead // 2 + used)
            self._scored, self._first_row, self._stale, used = vectors, row, False, 0
            self._ahead = self.score(vectors.rows(row, row + self._lookahead))
        return self._ahead[used]

    def in_disagreement(self, score: Score, events: int) -> bool:
        policy = self.policy
        threshold = policy.thresholds[score.label] + policy.log_coefficient * log(events)
        return score.reverting_weight <= threshold or score.guard_margin > DOUBTFUL

    def judge(self, score: Score, events: int) -> Action:
        """Decide a new event, the stream's `events`-th."""
        if score.guard_margin > UNDECIDED:
            return Action.ASK if self._chance.draw() < self.policy.explore_probability else Action.HOLD
        self.tally.reverting_weights.append(score.reverting_weight)
        self.tally.sensitivities.append(score.sensitivity)
        return Action.ASK if self.in_disagreement(score, events) else self.impute_or_audit(score)

    def impute_or_audit(self, score: Score) -> Action:
        probability = self.policy.audit_probability
        if probability and self._chance.draw() < probability:
            return Action.AUDIT
        self.tally.imputed[score.label] += 1
        return Action.IMPUTE
