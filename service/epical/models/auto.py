"""`model = "auto"`: uses one family, and compares it with the others as the answers grow.

Each is fitted without the newest answers, and then scored on them. Those answers lie where the family in use
was unsure, which would flatter any other, so each counts for all the events that its audit stands for.
Answers from the shelf test no family. They come all at once, on a subject that no earlier answer could teach,
so they would only reward the family that is least sure of itself.
"""

from collections.abc import Callable
from copy import copy
from functools import cache, partial
from typing import NamedTuple, Self

import orjson

from epical.arrays import Floats
from epical.compact_json import pack
from epical.errors import UsageError
from epical.features.views import Views
from epical.models.batch import Mark
from epical.models.boundary import (
    History,
    ModelSettings,
    Parts,
    Predictor,
    Scores,
    Stream,
    Trainer,
    TrainingExample,
    prefixed,
    within,
)
from epical.models.calibration import calibrate, significance
from epical.models.registry import trainer_class
from epical.models.sample import Sample
from epical.parameters import BATCH, CHOICE

_FIRST = "kernel"


class Choice(NamedTuple):
    family: str = _FIRST
    factor: float = 1.0
    """From its logits to log-odds. Only the linear family does not calibrate itself."""


class ChosenPredictor(Predictor):
    """A family's predictor, on the scale that all share, so that a threshold outlasts a change of family."""

    def __init__(self, choice: Choice, predictor: Predictor):
        self._choice, self._predictor = choice, predictor

    def logits(self, views: Views) -> Floats:
        return self._choice.factor * self._predictor.logits(views)

    def score(self, views: Views) -> Scores:
        return self._predictor.score(views) if self._choice.factor == 1 else super().score(views)

    def parts(self) -> Parts:
        return {"choice": pack([*self._choice]), **prefixed(self._choice.family, self._predictor.parts())}


class AutoTrainer(Trainer):
    def __init__(self, settings: ModelSettings, parts: Parts | None = None):
        super().__init__(settings)
        self._choice, self._compared = Choice(), Mark()
        self._losses: dict[str, float] = {}
        self._rests: dict[str, int] = {}
        if parts:
            choice, compared, self._losses, self._rests = orjson.loads(parts["comparison"])
            self._choice, self._compared = Choice(*choice), Mark(*compared)
        self.family = self._choice.family
        self._trainer = trainer_class(self.family)(settings, within(self.family, parts or {}))
        self.loss = self._trainer.loss

    @classmethod
    def load_predictor(cls, settings: ModelSettings, parts: Parts) -> Predictor:
        choice = Choice(*orjson.loads(parts["choice"]))
        own = within(choice.family, parts)
        return ChosenPredictor(choice, trainer_class(choice.family).load_predictor(settings, own))

    @property
    def predictor(self) -> Predictor:
        return ChosenPredictor(self._choice, self._trainer.predictor)

    def comparison(self) -> dict[str, float]:
        return self._losses

    def parts(self) -> Parts:
        comparison = pack([[*self._choice], [*self._compared], self._losses, self._rests])
        return {"comparison": comparison, **prefixed(self.family, self._trainer.parts())}

    def observe(self, history: History, place: int) -> bool:
        self._compared = self._compared.after(history, place)
        changed = self._trainer.observe(history, place)
        self.loss = self._trainer.loss
        return changed

    def wants_fit(self, history: History) -> bool:
        """A comparison waits for the next fit. The linear family learns as it goes, and has none."""
        is_online = self.family == "linear"
        return self._wants_comparison(history) if is_online else self._trainer.wants_fit(history)

    def prepare_fit(self, history: History) -> Callable[[], Self]:
        job = self._trainer.prepare_fit(self._for(self.family, history, self.settings.replay_limit))
        return partial(copy(self)._refit, job, history if self._wants_comparison(history) else None)

    def _wants_comparison(self, history: History) -> bool:
        since_drift = len(history.examples) - history.drift_start
        return (
            self.settings.coding.is_single  # only the kernel takes tags and questions
            and since_drift >= CHOICE.min_answers
            and self._compared.is_outgrown(history, BATCH.tuning_growth, CHOICE.min_answers)
        )

    def _refit(self, job: Callable[[], Trainer], to_compare: History | None) -> Self:
        if to_compare:
            self._compare(to_compare)
            if self._choice.family != self.family:
                self.family = self._choice.family
                job = partial(self._fit_anew, self.family, to_compare, self.settings.replay_limit)
        self._trainer = job()
        self.loss = self._trainer.loss
        return self

    def _compare(self, history: History) -> None:
        rests = self._rests if history.drift_start == self._compared.drift_start else {}
        self._rests = {family: left - 1 for family, left in rests.items() if left > 1}
        self._compared = Mark.of(history)
        if not (tests := _newest_tests(history)):
            return
        earlier = history._replace(stream=Stream()).without(tests.keys())
        held_out = Sample.of(History(list(tests.values())), self.settings.coding)
        weights = 1 / held_out.probabilities
        families = [family for family in self._candidates(held_out.views) if family not in rests]
        if set(families) <= {self.family}:
            return
        losses, choices = {}, {}
        for family in dict.fromkeys([self.family, *families]):
            trainer = self._fit_anew(family, earlier, CHOICE.linear_answers)
            logits = trainer.predictor.logits(held_out.views)
            factor, losses[family] = calibrate(logits, held_out.labels, 1.0, weights / weights.mean())
            choices[family] = Choice(family) if trainer.is_calibrated else Choice(family, factor)
        means = {family: float(own @ weights / weights.sum()) for family, own in losses.items()}
        leads = {family: significance(losses[self.family] - own, weights) for family, own in losses.items()}
        # Another family may have won by luck, so the kernel is always tried, and any lead brings it back.
        needed = dict.fromkeys(losses, BATCH.standard_errors) | {_FIRST: 0}
        ahead = [family for family in losses if leads[family] > needed[family]]
        self._choice = choices[min(ahead or [self.family], key=means.__getitem__)]
        self._losses = self._losses | {family: max(0.0, mean) for family, mean in means.items()}
        # The more clearly a family has lost, the more answers it needs before it can win.
        chosen = losses[self._choice.family]
        for family, own in losses.items():
            lag = int(significance(own - chosen, weights) / BATCH.standard_errors)
            if lag > 0 and family != _FIRST:
                self._rests[family] = lag

    def _candidates(self, views: Views) -> list[str]:
        """Without columns, trees could only repeat what the kernel says of the text."""
        wanted = {
            "kernel": True,
            "trees": views.table.nnz > 0 and _trees_can_load(),
            "linear": self.settings.label_count <= CHOICE.max_linear_labels,
        }
        return [family for family, is_wanted in wanted.items() if is_wanted]

    def _fit_anew(self, family: str, history: History, linear_answers: int) -> Trainer:
        return trainer_class(family)(self.settings).prepare_fit(self._for(family, history, linear_answers))()

    @staticmethod
    def _for(family: str, history: History, linear_answers: int) -> History:
        """The other families bound the cost of a fit themselves."""
        if family != "linear":
            return history
        first = max(0, len(history.examples) - linear_answers)
        return History(history.examples[first:], max(0, history.drift_start - first))


def _newest_tests(history: History) -> dict[int, TrainingExample]:
    """By place: the newest share of the answers that did not come from the shelf."""
    end = len(history.examples)
    since_drift = end - history.drift_start
    places = range(end - len(history.newest_events(min(CHOICE.max_held_out, since_drift))), end)
    examples = zip(places, history.take(places), strict=True)
    tests = [
        (place, example) for place, example in examples if not (example.was_shelved or example.is_outdated)
    ]
    count = int(CHOICE.held_out_share * (since_drift - len(places) + len(tests)))
    return dict(tests[max(0, len(tests) - count) :])


@cache
def _trees_can_load() -> bool:
    """LightGBM needs the system's OpenMP library, which a Mac or a slim image may lack."""
    try:
        trainer_class("trees")
    except UsageError:
        return False
    return True
