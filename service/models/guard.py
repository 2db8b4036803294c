"""The guard: a second model, which learns where the oracle abstains."""

from collections.abc import Sequence
from typing import Self

from service.arrays import Floats
from service.features.views import KeptEvent, Views
from service.models.boundary import Parts, Predictor
from service.models.linear.regression import Regression, Update, updates
from service.models.linear.weights import LinearPredictor, Weights, features
from service.parameters import GUARD, LINEAR
from service.randomness import RandomStream

_ABSTAINS, _ANSWERS = 0, 1


class Guard:
    def __init__(self, parts: Parts | None = None):
        self._regression = Regression(2, LINEAR.damping, parts)

    @classmethod
    def fit(cls, abstained: Sequence[KeptEvent], answered: Sequence[KeptEvent], random: RandomStream) -> Self:
        guard = cls()
        guard._regression.learn(random.shuffled(_updates(abstained, answered) * GUARD.passes))
        return guard

    @staticmethod
    def load_predictor(parts: Parts) -> Predictor:
        return LinearPredictor(Weights.load(2, parts))

    @property
    def predictor(self) -> Predictor:
        return self._regression.predictor

    def learn(self, abstained: Sequence[KeptEvent], answered: Sequence[KeptEvent]) -> None:
        self._regression.learn(_updates(abstained, answered))

    def parts(self) -> Parts:
        return self._regression.parts()


def abstention_margins(guard: Predictor, views: Views) -> Floats:
    """The log-odds that the oracle abstains on each event."""
    logits = guard.logits(views)
    return logits[:, _ABSTAINS] - logits[:, _ANSWERS]


def explore_probability(shelved: int) -> float:
    """Only queries bring an epiphany on, so they never stop. They grow as the root of the region's events."""
    return min(1.0, GUARD.exploration_events / max(shelved, 1))


def _updates(abstained: Sequence[KeptEvent], answered: Sequence[KeptEvent]) -> list[Update]:
    labels = [_ABSTAINS] * len(abstained) + [_ANSWERS] * len(answered)
    return updates(features(Views.stack([*abstained, *answered])), enumerate(labels))
