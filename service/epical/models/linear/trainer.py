"""The linear family. It learns each answer at once, with a few past ones from near the boundary."""

from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Self
from zipfile import ZipFile

import numpy as np
import orjson

from epical.compact_json import pack
from epical.events.sizes import chunks
from epical.features.hashing import MAX_ROWS
from epical.features.views import Views
from epical.label_space.coding import lead, margins
from epical.models.boundary import History, ModelSettings, Parts, Predictor, Trainer
from epical.models.linear.regression import Regression, updates
from epical.models.linear.weights import LinearPredictor, Weights, features
from epical.parameters import LINEAR
from epical.randomness import RandomStream

_MAX_LOSS = 50.0


class LinearTrainer(Trainer):
    family = "linear"
    is_calibrated = reads_static_embedding = weighs_lessons = False

    def __init__(self, settings: ModelSettings, parts: Parts | None = None):
        super().__init__(settings)
        self._regression = Regression(settings.label_count, LINEAR.damping if settings.replay else 0.0, parts)
        self._random, self._label_counts = RandomStream(settings.seed, 0), [0] * settings.label_count
        if parts:
            self.loss, self._random.drawn, self._label_counts = orjson.loads(parts["counters"])

    @classmethod
    def load_predictor(cls, settings: ModelSettings, parts: Parts) -> Predictor:
        return LinearPredictor(Weights.load(settings.label_count, parts))

    @classmethod
    def fit(cls, settings: ModelSettings, history: History) -> Self:
        """Vowpal Wabbit cannot unlearn, so it starts again. Lessons come first, for answers to overrule."""
        lessons = [example for each in history.lessons if each.are_old_labels for example in each.read()]
        trainer = cls.fit(settings, History(lessons)) if lessons else cls(settings)
        examples = history.examples
        for places in chunks(range(len(examples)), lambda place: examples[place].event.size(), MAX_ROWS):
            features(Views.stack([each.event for each in history.take(places)]))  # each keeps its row
            for place in places:
                trainer.observe(history, place)
        return trainer

    @property
    def predictor(self) -> Predictor:
        return self._regression.predictor

    def parts(self) -> Parts:
        return {
            **self._regression.parts(),
            "counters": pack([self.loss, self._random.drawn, self._label_counts]),
        }

    def prepare_fit(self, history: History) -> Callable[[], Self]:
        return partial(self.fit, self.settings, history)

    def observe(self, history: History, place: int) -> bool:
        """It replays those of a random sample that are nearest the boundary. Clear mistakes may be slips."""
        examples = history.take([place, *self._replay_candidates(history, place + 1)])
        if examples[0].is_outdated:
            return False
        examples = [example for example in examples if not example.is_outdated]
        matrix = features(Views.stack([example.event for example in examples]))
        logits = self._regression.weights.logits(matrix)
        nearest = 1 + margins(logits[1:]).argsort(kind="stable")[: self._replay_count(place + 1)]
        self._add_loss(float(lead(logits[:1], examples[0].label)[0]))
        labels = [(row, examples[row].label) for row in (0, *nearest.tolist())]
        new, *replays = updates(matrix, labels)
        self._label_counts[new.label] += 1
        self._regression.learn([new._replace(weight=self._weight(new.label)), *replays])
        return True

    def learn_imputed(self, views: Views, label: int, weight: float) -> None:
        matrix = features(views)
        self._add_loss(float(margins(self._regression.weights.logits(matrix))[0]))
        self._regression.learn([updates(matrix, [(0, label)])[0]._replace(weight=weight)])

    def export(self) -> bytes:
        """A Vowpal Wabbit model. For more than two labels, a zip of one for each, numbered in their order."""
        models = self._regression.models()
        if len(models) == 1:
            return models[0]
        with ZipFile(file := BytesIO(), "w") as archive:
            for number, model in enumerate(models):
                archive.writestr(f"{number}.vw", model)
        return file.getvalue()

    def _replay_count(self, answers: int) -> int:
        factor = min(LINEAR.max_young_replay_factor, max(1, LINEAR.young_answers / answers))
        return int(self.settings.replay * (factor if self.settings.quick_start else 1))

    def _replay_candidates(self, history: History, end: int) -> list[int]:
        start = max(end - self.settings.replay_limit, history.drift_start if history.drift_start < end else 0)
        count = self.settings.replay * LINEAR.candidates_per_replay
        return list(dict.fromkeys(self._random.pick(range(start, end), count)))

    def _weight(self, label: int) -> float:
        """Replay would drown the first answers of a label that turns up late or seldom."""
        if not self.settings.replay:
            return 1.0
        even_share = sum(self._label_counts) / len(self._label_counts)
        return min(LINEAR.max_weight, max(1.0, LINEAR.rare_share * even_share / self._label_counts[label]))

    def _add_loss(self, label_lead: float) -> None:
        self.loss += min(_MAX_LOSS, float(np.logaddexp(0, -label_lead)))


def vowpal_wabbit_model(trainer: Trainer, history: History, *, afresh: bool) -> bytes:
    if afresh or not isinstance(trainer, LinearTrainer):
        trainer = LinearTrainer.fit(trainer.settings, history)
    return trainer.export()
