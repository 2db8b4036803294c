"""Tells which past events are about a subject that has come off the shelf."""

from epical.engine.answers.learner import Learner
from epical.features.views import Views
from epical.models.boundary import Predictor
from epical.models.guard import Guard, abstention_margins
from epical.parameters import GUARD, RELABEL
from epical.randomness import RandomStream


class DecidedSubjects:
    """The guard forgets a subject once it is decided, so this is another one, of the answers alone."""

    def __init__(self, learner: Learner):
        self._learner = learner
        self._likeness: Predictor | None = None
        self._is_fitted = False

    def include(self, event: Views) -> bool:
        if not self._is_fitted:
            self._likeness, self._is_fitted = self._fit(), True
        return bool(self._likeness and abstention_margins(self._likeness, event)[0] > GUARD.doubtful_margin)

    def forget(self) -> None:
        self._likeness, self._is_fitted = None, False

    def _fit(self) -> Predictor | None:
        history = self._learner.history
        examples = history.examples[-len(history.newest_events(RELABEL.max_doubted)) :]
        decided, others = (
            [each.event for each in examples if each.was_shelved is wanted][-GUARD.examples :]
            for wanted in (True, False)
        )
        if not decided:
            return None
        as_many = decided * max(1, len(others) // len(decided))
        random = RandomStream(0, 0)  # not the core's, as a restart fits it again
        return Guard.fit(as_many, others, random, self._learner.uses_static).predictor
