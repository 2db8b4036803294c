"""The scorer: the disagreement test for each event. It learns nothing; the learner sets its policy."""

from dataclasses import dataclass, field
from enum import Enum, auto
from math import log
from typing import NamedTuple

import numpy as np

from service.arrays import Floats, sigmoid
from service.events.columns import Columns
from service.features.vectors import Vectors
from service.models.guard import DOUBTFUL, UNDECIDED
from service.models.linear.weights import Weights
from service.randomness import RandomStream

_CLEAR = -1e9
_MAX_FEATURES_AHEAD = 16_384
"""Few enough to be scored within the processor's cache."""


class Score(NamedTuple):
    label: int
    confidence: float
    reverting_weight: float
    sensitivity: float
    guard_margin: float
    """Positive where the oracle is expected to abstain."""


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
    def __init__(self, weights: Weights, policy: Policy, tally: Tally, chance: RandomStream):
        self.weights = weights
        self.guard: Weights | None = None
        self.policy = policy
        self.tally = tally
        self.model_version = 0
        self._chance = chance
        self._scored: Vectors | None = None
        self._first_row = 0
        self._ahead = Columns.of(Score, [])
        self._clearances = np.empty(0)
        self._stale = False
        self._lookahead = 16

    def weights_changed(self) -> None:
        self._stale = True

    def score(self, vectors: Vectors) -> list[Score]:
        return list(self._score(vectors)[0])

    def score_row(self, vectors: Vectors, row: int) -> Score:
        at = self._look_ahead(vectors, row)
        return self._ahead[at]

    def count_sure(self, vectors: Vectors, row: int, most: int, events: int) -> int:
        """How many rows from `row` on are clearly outside the disagreement region, after `events` events.

        The test is the strictest that any of them faces, so the row that ends the run may be outside too.
        """
        policy, at = self.policy, self._look_ahead(vectors, row)
        threshold = max(policy.thresholds) + policy.log_coefficient * log(events + most)
        is_sure = self._clearances[at : at + most] > threshold
        first_unsure = int(is_sure.argmin())
        return len(is_sure) if is_sure[first_unsure] else first_unsure

    def impute_run(self, row: int, most: int) -> Columns[Score]:
        """`judge` for rows that `count_sure` has just counted. It stops short of the first audit."""
        probability, at = self.policy.audit_probability, row - self._first_row
        end = at + (self._chance.spare(most, probability) if probability else most)
        run = self._ahead[at:end]
        labels, _, reverting_weights, sensitivities, _ = run.fields
        self.tally.reverting_weights += reverting_weights
        self.tally.sensitivities += sensitivities
        for label in set(labels):
            self.tally.imputed[label] += labels.count(label)
        return run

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

    def _look_ahead(self, vectors: Vectors, row: int) -> int:
        """The row's place among those scored ahead, about as far as the model has lately lasted."""
        used = row - self._first_row
        if self._stale or vectors is not self._scored or not 0 <= used < len(self._clearances):
            if vectors is self._scored and used > 0:
                fitting = 1 + _MAX_FEATURES_AHEAD * len(vectors) // len(vectors.indices)
                self._lookahead = min(fitting, self._lookahead // 2 + used)
            self._scored, self._first_row, self._stale, used = vectors, row, False, 0
            self._ahead, self._clearances = self._score(vectors.rows(row, row + self._lookahead))
        return used

    def _score(self, vectors: Vectors) -> tuple[Columns[Score], Floats]:
        """Also each row's clearance: its reverting weight, or minus infinity where the guard has doubts."""
        labels, margins, sensitivities = self.weights.score(vectors)
        clearances = reverting_weights = margins / sensitivities
        guard_margins = [_CLEAR] * len(vectors)
        if self.guard:
            guarded = self.guard.predictions(vectors)[:, 0]
            clearances, guard_margins = np.where(guarded > DOUBTFUL, -np.inf, clearances), guarded.tolist()
        fields = labels, sigmoid(margins).round(4), reverting_weights, sensitivities
        return Columns(Score, *[field.tolist() for field in fields], guard_margins), clearances
