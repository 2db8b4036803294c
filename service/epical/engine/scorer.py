"""Scores events, in columns. The scorer learns nothing and decides nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, Protocol, Self

import numpy as np

from epical.arrays import Floats, Indices, Mask
from epical.control.novelty import Surge
from epical.control.policy import Policy, Signs
from epical.control.trust import Trust, Votes, weigh_votes
from epical.events.sizes import chunks
from epical.features.views import KeptEvent, Views
from epical.label_space import LabelSpace, number_array
from epical.models.boundary import Predictor, Scores
from epical.models.guard import abstention_margins
from epical.parameters import GUARD
from epical.randomness import RandomStream

_UNGUARDED = _UNSUSPECTED = -1e9
MAX_ROWS_AT_ONCE = 1000


class Score(NamedTuple):
    label: int
    confidence: float
    reverting_weight: float
    sensitivity: float
    guard_margin: float
    """Positive where the oracle is expected to abstain."""
    novelty: float = 0.0
    suspicion: float = _UNSUSPECTED
    """Of having one of the labels that are sought."""

    @property
    def is_undecided(self) -> bool:
        return self.guard_margin > GUARD.undecided_margin


@dataclass(slots=True)
class ScoreColumns:
    """The scores of many rows, with an array for each field of `Score`."""

    labels: Indices
    confidences: Floats
    reverting_weights: Floats
    sensitivities: Floats
    guard_margins: Floats
    novelties: Floats
    suspicions: Floats

    @classmethod
    def of(cls, scores: Sequence[tuple[float, ...]]) -> Self:
        others = np.array([score[1:] for score in scores], np.float64).reshape(-1, len(Score._fields) - 1).T
        return cls(number_array([int(score[0]) for score in scores]), *others)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*map(_columns, parts), strict=True)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Mask) -> Self:
        return type(self)(*[column[rows] for column in _columns(self)])

    def row(self, row: int) -> Score:
        return Score(*[column.item(row) for column in _columns(self)])

    def rows(self) -> list[Score]:
        return list(map(Score, *(column.tolist() for column in _columns(self))))

    @property
    def signs(self) -> Signs:
        return Signs(self.reverting_weights, self.guard_margins, self.novelties, self.suspicions)

    @property
    def are_undecided(self) -> Mask:
        return self.guard_margins > GUARD.undecided_margin


_columns = attrgetter(*ScoreColumns.__slots__)


@dataclass(slots=True)
class Tally:
    """What the scorer has seen since the controller last looked."""

    imputed: Floats
    """By label, all under the policy's present audit probability."""
    reverting_weights: list[float] = field(default_factory=list)
    sensitivities: list[float] = field(default_factory=list)
    novelties: list[float] = field(default_factory=list)
    suspicions: list[float] = field(default_factory=list)
    """Of the events over the threshold, while labels are sought."""
    replaced: list[float] = field(default_factory=list)
    """The reverting weights that events had before a vote gave them others."""

    def add(self, reverting_weight: float, sensitivity: float) -> None:
        self.reverting_weights.append(reverting_weight)
        self.sensitivities.append(sensitivity)


@dataclass(slots=True)
class Scoring:
    policy: Policy
    tally: Tally
    random: RandomStream
    surge: Surge = field(default_factory=Surge)
    trusts: dict[str, Trust] = field(default_factory=dict)
    """By oracle."""


class Models(Protocol):
    """The learner, or a scorer's copy of what it has published."""

    generation: int

    @property
    def predictor(self) -> Predictor: ...

    @property
    def guard(self) -> Predictor | None: ...

    @property
    def version(self) -> int: ...


ScoreBlocks = Callable[[Models, Sequence[Views]], Iterator[Scores]]


def score_in_turn(models: Models, blocks: Sequence[Views]) -> Iterator[Scores]:
    return (models.predictor.score(block) for block in blocks)


class Scorer:
    def __init__(
        self, labels: LabelSpace, models: Models, state: Scoring, score_blocks: ScoreBlocks = score_in_turn
    ):
        self.coding = labels.coding
        self.models, self.state, self._score_blocks = models, state, score_blocks
        self._coming: Iterator[ScoreColumns] = iter(())
        """The blocks after the one that is scored, once the model has lasted for a whole one."""
        self._scored: tuple[Views | None, int, list[int]] = None, 0, []
        self._first_row = 0
        self._ahead = ScoreColumns.of([])
        self._lookahead = 16

    def score(self, events: Iterable[KeptEvent], votes: Votes | None = None) -> list[Score]:
        scores: list[Score] = []
        for block in map(Views.stack, chunks(events, KeptEvent.size, MAX_ROWS_AT_ONCE)):
            own_votes = votes and votes[len(scores) :]
            scores += self._completed(block, self.models.predictor.score(block), own_votes).rows()
        return scores

    def columns(self, blocks: Sequence[Views], votes: Votes | None = None) -> Iterator[ScoreColumns]:
        """The scores of each block. The votes run through all the blocks."""
        for block, scores in zip(blocks, self._score_blocks(self.models, blocks), strict=True):
            yield self._completed(block, scores, votes)
            votes = votes and votes[len(block) :]

    def chances(self, event: KeptEvent, label: int) -> Floats:
        """Of each part of the label, by the model alone."""
        probabilities = self.coding.probabilities(self.models.predictor.logits(Views.stack([event])))
        return np.asarray(self.coding.chances(probabilities, number_array([label]))[0])

    def count_imputed(self, labels: Indices | Sequence[int]) -> None:
        self.state.tally.imputed += self.coding.counts(labels)

    def ahead(self, views: Views, row: int, limit: int) -> ScoreColumns:
        """The scores from `row` on. It works about as far ahead as the model has lately lasted."""
        used = row - self._first_row
        scoring = views, self.models.generation, self.state.policy.sought_labels
        if scoring != self._scored or not 0 <= used < len(self._ahead):
            if views is self._scored[0] and used > 0:
                self._lookahead = min(MAX_ROWS_AT_ONCE, 4 + self._lookahead // 3 + used)
            is_next_block = scoring == self._scored and used == len(self._ahead) == MAX_ROWS_AT_ONCE
            if not is_next_block:
                end = len(views) if self._lookahead == MAX_ROWS_AT_ONCE else row + 1
                firsts = range(row, end, self._lookahead)
                self._coming = self.columns([views[first : first + self._lookahead] for first in firsts])
            self._scored, self._first_row, used = scoring, row, 0
            self._ahead = next(self._coming)
        return self._ahead[used : used + limit]

    def in_surge(self, scores: ScoreColumns) -> Mask:
        """Whether each of these new events would be a novel one in a surge, once `note` has come to it."""
        is_novel = (scores.novelties > self.state.policy.novel_distance) & ~scores.are_undecided
        return copy(self.state.surge).follow(is_novel)

    def note(self, scores: ScoreColumns) -> None:
        """Tally new events for error control. It has no say in those of an undecided region."""
        tally, policy = self.state.tally, self.state.policy
        is_novel = scores.novelties > policy.novel_distance
        if self.models.guard:
            is_decided = ~scores.are_undecided
            scores, is_novel = scores[is_decided], is_novel & is_decided
        self.state.surge.follow(is_novel)
        tally.reverting_weights += scores.reverting_weights.tolist()
        tally.sensitivities += scores.sensitivities.tolist()
        tally.novelties += scores.novelties.tolist()
        if policy.sought_labels:
            tally.suspicions += scores.suspicions[scores.reverting_weights > policy.threshold].tolist()

    def _completed(self, views: Views, scores: Scores, votes: Votes | None) -> ScoreColumns:
        """With what the votes, the guard and the search for rare labels have to say."""
        probabilities, reverting_weights, sensitivities, novelties = scores
        if votes and (rows := weigh_votes(self.state.trusts, votes[: len(views)], probabilities)).any():
            reverting_weights[rows] = (
                self.coding.margins(self.coding.logits(probabilities[rows])) / sensitivities[rows]
            )
        reverting_weights[views.unreadable_rows] = 0  # under every threshold, so they are asked about
        guard = self.models.guard
        guarded = abstention_margins(guard, views) if guard else np.full(len(views), _UNGUARDED)
        labels, confidences = self.coding.decide(probabilities)
        suspicions = self._suspicions(probabilities, labels)
        return ScoreColumns(
            labels, confidences, reverting_weights, sensitivities, guarded, novelties, suspicions
        )

    def _suspicions(self, probabilities: Floats, labels: Indices) -> Floats:
        """How far the likeliest of the sought labels, other than the guess, stands out from all labels."""
        if not (sought := self.state.policy.sought_labels):
            return np.full(len(probabilities), _UNSUSPECTED)
        logs = np.log(probabilities.clip(1e-300))
        leads = logs[:, sought] - logs.mean(axis=1, keepdims=True)
        leads[self.coding.marks(labels)[:, sought]] = _UNSUSPECTED
        return np.asarray(leads.max(axis=1))
