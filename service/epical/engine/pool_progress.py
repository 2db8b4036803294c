"""Where a pool stands."""

from dataclasses import dataclass, field

import numpy as np

from epical.arrays import Floats
from epical.engine.status import Obstacle, Phase
from epical.randomness import RandomStream


@dataclass(slots=True)
class Question:
    """One that was put to the reference oracle after the labels were frozen."""

    case: int
    label: int
    copies: int
    weight: float = 0.0
    """One over the chance with which its row was drawn; 0 if it was chosen."""
    stake: float = 0.0
    span: float = 0.0
    """In a period: the time by its clocks since the draw before."""


@dataclass(slots=True)
class Spare:
    event_id: str
    digest: int
    payload: str
    label: int


@dataclass(slots=True)
class Reserve:
    """What it takes to go on with the proof of the largest finished pool."""

    proof: list[Question]
    risk: float
    rows: int
    """Those that it covers, less the spares that have been drawn."""
    spares: list[Spare]
    """A random sample of those rows, in random order."""
    wrong: int = 0
    """Its part of the account's bound."""


@dataclass(slots=True)
class PoolProgress:
    random: RandomStream
    phase: Phase = "closed"
    has_new_rows: bool = False
    has_stale_digests: bool = False
    is_renewal: bool = False
    """Every label of the earlier pools has come back, so this proof takes the place of theirs."""
    last_row: int = 0
    """The number of the last row that is in the survey,"""
    published_row: int = 0
    """and of the last that has been published."""
    attempts: int = 0
    sought: int = 0
    """The questions that have served the search for rare labels."""
    last_find: tuple[int, int] = (0, 0)
    """The answers that those labels have had, and `sought` when that last changed."""
    is_frozen: bool = False
    proof: list[Question] = field(default_factory=list)
    surveyed_version: int = -1
    surveyed_replies: int = 0
    guessed_replies: int = -1
    """The replies that there had been when the rest was last published as provisional."""
    obstacle: Obstacle | None = None
    covered: Floats = field(default_factory=lambda: np.zeros(0))
    """By label: the published labels that the proof speaks of."""
    rows: int = 0
    """All that it held when it was last opened."""
    unsettled: int = 0
    expected_error: float | None = None
    error_range: tuple[float, float] | None = None
    answers_to_confirm: int | None = None
    answers_range: tuple[float, float] | None = None
    """As multiples of `answers_to_confirm`."""
    foreseen: float = 0.0
    """The answers that it should take in all."""
    halving_target: float | None = None
    past_errors: list[tuple[int, float]] = field(default_factory=list)
    """As the answers grew: their number, and the model's expected error on the whole pool."""
