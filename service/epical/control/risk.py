"""The model of risk: each row's chance of a wrong label, learned from the reference's answers.

A row's *strength* is its reverting weight, with any votes weighed in, scaled to be about log-odds. A logistic
regression on the strength gives the chance. Its curve may bend, so answers near the boundary say little about
sure rows, and those stay in doubt until audits speak for them. Novel rows have an offset of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import exp, log1p
from typing import NamedTuple

import numpy as np

from epical.arrays import Floats, Indices, Singles, sigmoid
from epical.parameters import RISK
from epical.regression import fit_logistic

BINS = 64
"""Of equal width in ln(1 + strength). Answers have so many for familiar rows, and as many for novel ones."""
_BIN_WIDTH = log1p(40) / BINS
_PLACES, _IS_NOVEL = np.tile((np.arange(BINS) + 0.5) * _BIN_WIDTH, 2), np.repeat([0, 1], BINS)
_FEATURES = np.column_stack(
    [
        np.ones(2 * BINS),
        RISK.slope_spread * (_PLACES - log1p(1)),
        RISK.bend_spread * (_PLACES[:, None] - np.arange(0.5, 3, 0.25)).clip(0),
        RISK.novel_odds / 2 * _IS_NOVEL,
    ]
)
"""For each bin: a level, a slope, a bend at each knot, and whether it is of novel rows."""


def _prior_odds(allowed_error: float) -> Floats:
    """Of a mistake, for each bin."""
    surest = RISK.surest_odds / max(1.0, allowed_error / RISK.loose_target)
    strengths = np.expm1(_PLACES)
    return np.asarray(RISK.novel_odds * _IS_NOVEL - strengths / (1 + strengths / surest))


PRIOR_CHANCES = sigmoid(_prior_odds(0.0)[:BINS])


def bins_of(strengths: Floats | float) -> Indices:
    return np.asarray(np.minimum(np.log1p(strengths) / _BIN_WIDTH, BINS - 1), np.intp)


def strength_at(cut: float) -> float:
    """Where that many bins end. It need not be a whole number."""
    return float(np.expm1(cut * _BIN_WIDTH))


class Curve(NamedTuple):
    chances: Floats
    """By bin, that a row's label is wrong."""
    deviations: Floats
    """By bin, how far that chance moves with each of some independent errors of the fit, of variance 1."""


@dataclass(slots=True)
class MistakeRuns:
    """How strongly one mistake foretells the next, as it does in a time series.

    Where it does, the answers flatter a model that they keep fixing: it will do worse once they stop.
    """

    answers: float = 0.0
    mistakes: float = 0.0
    pairs: float = 0.0
    last_was_wrong: bool = False

    @property
    def length(self) -> float:
        """(1 + r) / (1 - r) for the correlation r of neighbours: 1 for a shuffled stream."""
        rate = self.mistakes / (self.answers + 1)
        correlation = (self.pairs - rate * self.mistakes) / (self.mistakes * (1 - rate) + 10)
        excess = max(0.0, correlation - RISK.chance_correlation)
        return (1 + excess) / (1 - excess)

    def add(self, wrong: bool) -> None:
        kept = 1 - 1 / RISK.memory_answers
        self.answers = kept * self.answers + 1
        self.mistakes = kept * self.mistakes + wrong
        self.pairs = kept * self.pairs + (wrong and self.last_was_wrong)
        self.last_was_wrong = wrong


@dataclass(slots=True)
class Risk:
    """Counts by bin. They fade as the model changes, and so more slowly the more answers it has had."""

    events: Floats = field(default_factory=lambda: np.zeros(BINS))
    answers: Floats = field(default_factory=lambda: np.zeros(2 * BINS))
    mistakes: Floats = field(default_factory=lambda: np.zeros(2 * BINS))
    typical_sensitivity: float = 1.0
    age: int = 0
    """The answers since it last began anew."""
    mistake_size: float = 1.0
    """Tags are often only partly wrong, so the same error comes in more and smaller mistakes."""

    def strength(self, reverting_weight: float) -> float:
        return reverting_weight * self.typical_sensitivity

    def bins(self, reverting_weights: Floats | Singles) -> Indices:
        return bins_of(np.asarray(reverting_weights, np.float64) * self.typical_sensitivity)

    def add_events(
        self, reverting_weights: Floats, sensitivities: Floats, replaced: Sequence[float] = ()
    ) -> None:
        """Some of them may be events that were added before, with the weights that are `replaced`."""
        count = len(sensitivities)
        kept = exp(-count / min(RISK.memory_events, 2 * (1 + self.age))) * self.events
        share = count / (count + float(kept.sum()))
        self.typical_sensitivity **= 1 - share
        self.typical_sensitivity *= exp(share * float(np.log(sensitivities).mean()))
        added = np.bincount(self.bins(reverting_weights), minlength=BINS)
        self.events = (kept + added - np.bincount(self.bins(np.array(replaced)), minlength=BINS)).clip(0)

    def add_answer(self, strength: float, *, is_novel: bool = False) -> None:
        """Each answer counts in proportion to the age of the model that it was compared with.

        It also outdates the answers that were no surer. So the many close calls do not wear out the audits.
        """
        self.age += 1
        kept, place = exp(-1 / min(RISK.memory_answers, self.age)), int(bins_of(strength))
        for counts in (self.answers, self.mistakes):
            counts *= 1 - 1 / self.age
            counts.reshape(2, BINS)[:, : place + 1] *= kept
        self.answers[place + BINS * is_novel] += 1

    def add_mistake(self, strength: float, amount: float, *, is_novel: bool = False) -> None:
        """`amount` is under 1 when the oracle may have slipped, and negative to take a mistake back."""
        self.mistakes[bins_of(strength) + BINS * is_novel] += amount

    def note_size(self, error: float) -> None:
        """Each mistake counts by its size, as that is what tells the variance of a draw."""
        self.mistake_size += error * (error - self.mistake_size) / RISK.sized_mistakes

    def forget_answers(self) -> None:
        self.answers, self.mistakes, self.age = np.zeros(2 * BINS), np.zeros(2 * BINS), 0

    def is_in_surer_half(self, strength: float) -> bool:
        return bool(2 * self.events[: bins_of(strength) + 1].sum() >= self.events.sum())

    def curves(self, allowed_error: float = 0.0) -> tuple[Curve, Curve]:
        """For familiar rows, and for novel ones. Where no proof will test them, give the `allowed_error`."""
        offsets = _prior_odds(allowed_error)
        fit = fit_logistic(_FEATURES, offsets, self.mistakes.clip(0, self.answers), self.answers)
        chances = sigmoid(offsets + _FEATURES @ fit.weights)
        odds_deviations = _FEATURES @ np.linalg.cholesky(np.linalg.inv(fit.precision))
        deviations = (chances * (1 - chances))[:, None] * odds_deviations
        return Curve(chances[:BINS], deviations[:BINS]), Curve(chances[BINS:], deviations[BINS:])
