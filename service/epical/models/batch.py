"""What the kernel and the trees share: they are fitted anew whenever the answers have grown by a little."""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from functools import partial
from math import inf
from typing import Any, NamedTuple, Self

import numpy as np
import orjson

from epical.arrays import Floats
from epical.compact_json import pack
from epical.features.views import Views
from epical.label_space import Coding
from epical.models.boundary import (
    History,
    ModelSettings,
    Parts,
    Predictor,
    Scores,
    Stream,
    Trainer,
    scores_from,
)
from epical.models.calibration import label_losses
from epical.models.novelty import NoveltyPredictor
from epical.models.sample import Sample
from epical.parameters import BATCH, KERNEL, LONG_STREAM

Tuning = dict[str, Any]
"""A family's hyperparameters, as JSON. They hold nothing of any event."""


class Mark(NamedTuple):
    """Where the answer log stood when something was last done."""

    answers: int = 0
    drift_start: int = 0
    audits: int | None = None
    """Those since then, if the stream was long by then. Most only confirm what the model knows."""
    events: int = 0

    @classmethod
    def of(cls, history: History) -> Self:
        return cls(
            len(history.examples),
            history.drift_start,
            0 if history.stream.events > LONG_STREAM.events else None,
            history.stream.events,
        )

    def after(self, history: History, place: int) -> Self:
        """Once the example at `place` has come."""
        if self.audits is None or history.examples[place].probability == 1 or not history.stream.is_calm:
            return self
        return self._replace(audits=self.audits + 1)

    def is_outgrown(self, history: History, share: float, min_new: int = 1, max_new: float = inf) -> bool:
        """Whether the answers since the last drift have grown by `share`, or the stream has drifted again.

        The share rises once they are many, since a model then learns least from more and costs most to fit.
        """
        known = self.answers - self.drift_start
        wanted = min(max_new, max(min_new, share * known * max(1, known / BATCH.many_answers)))
        new = len(history.examples) - self.answers - (1 - LONG_STREAM.audit_worth) * (self.audits or 0)
        return history.drift_start != self.drift_start or new >= wanted


class Untrained(Predictor):
    def __init__(self, coding: Coding):
        self._coding = coding

    def logits(self, views: Views) -> Floats:
        return np.zeros((len(views), self._coding.columns))

    def score(self, views: Views) -> Scores:
        return scores_from(self.logits(views), np.ones(len(views)), self._coding)

    def parts(self) -> Parts:
        return {"untrained": b"1"}


class BatchTrainer(Trainer):
    def __init__(self, settings: ModelSettings, parts: Parts | None = None):
        super().__init__(settings)
        self._predictor: Predictor = Untrained(settings.coding)
        self._fitted = self._tuned = Mark()
        self._tuning: Tuning = {}
        if parts:
            self._predictor = self.load_predictor(settings, parts)
            self.loss, fitted, tuned, self._tuning = orjson.loads(parts["progress"])
            self._fitted, self._tuned = Mark(*fitted), Mark(*tuned)

    @staticmethod
    @abstractmethod
    def tune(sample: Sample) -> Tuning: ...

    @staticmethod
    @abstractmethod
    def fit(sample: Sample, tuning: Tuning, stream: Stream) -> Predictor:
        """What the `tuning` lacks has its default."""

    @staticmethod
    @abstractmethod
    def load(settings: ModelSettings, parts: Parts) -> Predictor: ...

    @classmethod
    def load_predictor(cls, settings: ModelSettings, parts: Parts) -> Predictor:
        if "untrained" in parts:
            return Untrained(settings.coding)
        return NoveltyPredictor.load(cls.load(settings, parts), settings.coding, parts)

    @property
    def predictor(self) -> Predictor:
        return self._predictor

    def parts(self) -> Parts:
        progress = pack([self.loss, [*self._fitted], [*self._tuned], self._tuning])
        return {**self._predictor.parts(), "progress": progress}

    def observe(self, history: History, place: int) -> bool:
        self._fitted, self._tuned = self._fitted.after(history, place), self._tuned.after(history, place)
        return False

    def wants_fit(self, history: History) -> bool:
        """A long stream has few answers, but the longer it is, the more a fit should spare its time."""
        fitted = self._fitted.events
        due = 2 * fitted if fitted > LONG_STREAM.events else LONG_STREAM.events
        if history.examples and history.stream.events > due:
            return True
        min_new = 1 + min(BATCH.max_old_answers, history.drift_start) // BATCH.old_answers_per_new
        return self._fitted.is_outgrown(history, BATCH.fit_growth, min_new, BATCH.max_answers)

    def prepare_fit(self, history: History) -> Callable[[], Self]:
        if not history.examples:
            return partial(type(self)(self.settings)._guess_from, history)
        sample, successor = Sample.of(history, self.settings.coding), copy(self)
        successor._fitted = Mark.of(history)
        # A fit that is not due follows an undo or an erasure, which must leave no trace in the tuning either.
        keeps_tuning = self._tuning and self.wants_fit(history)
        if not keeps_tuning or self._tuned.is_outgrown(history, BATCH.tuning_growth):
            successor._tuned, successor._tuning = Mark.of(history), {}
        return partial(successor._refit, sample, len(history.examples) - self._fitted.answers, history.stream)

    def _guess_from(self, history: History) -> Self:
        """Before the first answer. It counts as no fit, so that answer brings one."""
        lessons = [example for each in history.lessons for example in each.read()]
        if examples := [*history.hints, *lessons[: KERNEL.pilot]]:
            sample = Sample.of(History(examples), self.settings.coding)
            self._predictor = NoveltyPredictor(self.fit(sample, {}, Stream()), sample.coding, {})
        return self

    def _refit(self, sample: Sample, unfitted: int, stream: Stream) -> Self:
        if unfitted > 0:
            new = sample[np.arange(len(sample))[-unfitted:]]
            self.loss += float(
                label_losses(self._predictor.logits(new.views), new.labels, new.coding).clip(0).sum()
            )
        self._tuning = self._tuning or self.tune(sample)
        self._predictor = NoveltyPredictor.fit(self.fit(sample, self._tuning, stream), sample)
        return self
