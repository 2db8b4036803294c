"""The guard: a second model, which learns where the oracle abstains."""

from collections.abc import Sequence
from typing import Self

from epical.arrays import Floats
from epical.events.sizes import newest
from epical.features.views import KeptEvent, Views
from epical.models.boundary import Parts, Predictor
from epical.models.linear.regression import Regression, Update, updates
from epical.models.linear.weights import LinearPredictor, Weights, features
from epical.parameters import GUARD, LINEAR, MEMORY
from epical.randomness import RandomStream

_ABSTAINS, _ANSWERS = 0, 1
_STATIC = "static"


class GuardPredictor(Predictor):
    def __init__(self, linear: LinearPredictor, with_static: bool):
        self._linear, self._with_static = linear, with_static

    def logits(self, views: Views) -> Floats:
        return self._linear.logits_of(features(views, self._with_static))

    def parts(self) -> Parts:
        return {**self._linear.parts(), **_flag(self._with_static)}


class Guard:
    """It is linear, as it must learn each abstention at once. `with_static` adds the static embedding."""

    def __init__(self, parts: Parts | None = None, with_static: bool = False):
        self._regression = Regression(2, LINEAR.damping, parts)
        self._with_static = _STATIC in parts if parts else with_static

    @classmethod
    def fit(
        cls,
        abstained: Sequence[KeptEvent],
        answered: Sequence[KeptEvent],
        random: RandomStream,
        with_static: bool = False,
    ) -> Self:
        """Of large events it takes only the last."""
        abstained, answered = (
            newest(events, KeptEvent.size, len(events), MEMORY.examples_bytes)
            for events in (abstained, answered)
        )
        guard = cls(None, with_static)
        guard._regression.learn(random.shuffled(guard._updates(abstained, answered) * GUARD.passes))
        return guard

    @staticmethod
    def load_predictor(parts: Parts) -> Predictor:
        weights = Weights.load(2, {name: part for name, part in parts.items() if name != _STATIC})
        return GuardPredictor(LinearPredictor(weights), _STATIC in parts)

    @property
    def predictor(self) -> Predictor:
        return GuardPredictor(self._regression.predictor, self._with_static)

    def learn(self, abstained: Sequence[KeptEvent], answered: Sequence[KeptEvent]) -> None:
        self._regression.learn(self._updates(abstained, answered))

    def parts(self) -> Parts:
        return {**self._regression.parts(), **_flag(self._with_static)}

    def _updates(self, abstained: Sequence[KeptEvent], answered: Sequence[KeptEvent]) -> list[Update]:
        labels = [_ABSTAINS] * len(abstained) + [_ANSWERS] * len(answered)
        return updates(features(Views.stack([*abstained, *answered]), self._with_static), enumerate(labels))


def abstention_margins(guard: Predictor, views: Views) -> Floats:
    """The log-odds that the oracle abstains on each event."""
    logits = guard.logits(views)
    return logits[:, _ABSTAINS] - logits[:, _ANSWERS]


def explore_probability(shelved: int) -> float:
    """Only queries bring an epiphany on, so they never stop. They grow as the root of the region's events."""
    return min(1.0, GUARD.exploration_events / max(shelved, 1))


def _flag(with_static: bool) -> Parts:
    return {_STATIC: b"1"} if with_static else {}
