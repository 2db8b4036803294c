"""scikit-activeml's stream strategies, around a logistic regression refitted on every answer so far."""

import warnings
from collections.abc import Iterator

import numpy as np
from skactiveml import stream
from skactiveml.classifier import SklearnClassifier
from skactiveml.utils import call_func
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

from benchmarks.peers.trial import Data, Oracle, warm_up
from epical.experiments.digits import PIXELS

CLASSES = [-1, 1]

# These decide the same whether events come singly or many at once, and a call costs about a millisecond.
EVENTS_AT_ONCE = {"FixedUncertainty": 100, "StreamProbabilisticAL": 20}


class ActiveMl:
    def __init__(self, data: Data, seed: int, strategy: str, budget: float, c: float, warm: int):
        self._data = data
        self._warm = warm
        self._at_once = EVENTS_AT_ONCE.get(strategy, 1)
        self._strategy = call_func(
            getattr(stream, strategy), budget=budget, random_state=seed, classes=CLASSES, metric="rbf"
        )
        self._classifier = SklearnClassifier(
            LogisticRegression(C=c, solver="liblinear", random_state=seed), classes=CLASSES
        )
        self._answers: dict[int, int] = {}

    def queries(self, rows: list[int], oracle: Oracle) -> Iterator[None]:
        unseen = iter(rows)
        for row, label in warm_up(unseen, oracle, self._warm):
            yield self._learn(row, label)
        rows = list(unseen)
        position = 0
        while position < len(rows):
            some = rows[position : position + self._at_once]
            candidates = self._data.pixels[some]
            wanted, utilities = self._query(candidates)
            # An answer changes the model, so the events after it are considered again.
            end = next((index + 1 for index in wanted if not oracle.would_abstain(some[index])), len(some))
            wanted = [index for index in wanted if index < end]
            self._update(candidates[:end], wanted, utilities[:end])
            for index in wanted:
                yield self._learn(some[index], oracle.ask(some[index]))
            position += end

    def weights(self) -> tuple[np.ndarray, float]:
        if len(set(self._answers.values())) < len(CLASSES):
            return np.zeros(PIXELS), 0.0
        model = self._classifier.estimator_
        return model.coef_[0], model.intercept_[0]

    def _query(self, candidates: np.ndarray) -> tuple[list[int], np.ndarray]:
        needs_answers = isinstance(self._strategy, stream.StreamProbabilisticAL)
        answers = {"X": self._pixels, "y": self._labels} if needs_answers else {}
        return self._strategy.query(candidates, self._classifier, return_utilities=True, **answers)

    def _update(self, candidates: np.ndarray, wanted: list[int], utilities: np.ndarray) -> None:
        self._strategy.update(candidates, wanted, budget_manager_param_dict={"utilities": utilities})

    def _learn(self, row: int, label: int | None) -> None:
        if not label:
            return
        self._answers[row] = label
        self._pixels = self._data.pixels[list(self._answers)]
        self._labels = np.array(list(self._answers.values()))
        # It warns for as long as it has seen one class only.
        with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
            self._classifier.fit(self._pixels, self._labels)
