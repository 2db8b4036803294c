"""Counts the queries that the engine needs to reach a test error, as section 5 of the paper does."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.engine.engine import Engine
from service.experiments.error_check import ErrorCheck
from service.experiments.playback import Playback, shuffled, take_vectors
from service.experiments.quantiles import Queries
from service.features.reader import EventBatch, EventReader
from service.features.vectors import Vectors
from service.task.schema import Task

CHECK_EVERY = 10


class SparseTestSet:
    """Held-out events, and the number of each one's true label."""

    def __init__(self, vectors: Vectors, truth: NDArray[np.intp]):
        self._inputs: Any = vectors
        self._truth = truth

    def check(self, error: float) -> ErrorCheck[Any]:
        return ErrorCheck(self._inputs, self._truth, take_vectors, error)

    def predict(self, engine: Engine, inputs: Any) -> NDArray[np.intp]:
        return np.asarray(engine.predict(inputs))


class DenseTestSet(SparseTestSet):
    """The same as a matrix, which is many times quicker to score where there are few features in all."""

    def __init__(self, vectors: Vectors, truth: NDArray[np.intp]):
        super().__init__(vectors, truth)
        self._features, columns = np.unique(vectors.indices, return_inverse=True)
        self._inputs = np.zeros((len(vectors), len(self._features)), np.float32)
        self._inputs[np.repeat(np.arange(len(vectors)), np.diff(vectors.offsets)), columns] = vectors.values

    def check(self, error: float) -> ErrorCheck[Any]:
        return ErrorCheck(self._inputs, self._truth, lambda matrix, rows: matrix[rows], error)

    def predict(self, engine: Engine, inputs: Any) -> NDArray[np.intp]:
        scores = inputs @ engine.weights()[self._features].astype(np.float32)
        return np.asarray(scores[:, 0] < 0 if scores.shape[1] == 1 else scores.argmax(axis=1), np.intp)


@dataclass(frozen=True, slots=True)
class Course:
    """A data set, read once for every trial."""

    reader: EventReader
    events: EventBatch
    test_set: SparseTestSet


@dataclass(slots=True)
class Finish:
    queries: Queries = None
    abstentions: int = 0
    """Until then."""
    answered: set[str] = field(default_factory=set)
    """Every event that the oracle labelled, perhaps with a few from after the finish."""


def race(task: Task, course: Course, seed: int, error: float, budget: int) -> Finish:
    """One pass over the shuffled events, which ends early at the test error or after `budget` queries."""
    finish, check = Finish(), course.test_set.check(error)
    checked = 0

    def on_query(engine: Engine, queries: int) -> None:
        nonlocal checked
        if finish.queries is None and checked + CHECK_EVERY <= queries <= budget:
            checked = queries
            if check.reached_by(lambda inputs: course.test_set.predict(engine, inputs)):
                finish.queries, finish.abstentions = queries, engine.status().abstentions

    playback = Playback(task, course.reader, seed, on_query)
    for effects in playback.steps(course.events, shuffled(course.events.events, seed)):
        finish.answered.update(
            record["id"]
            for record in effects.labels
            if isinstance(record, dict) and record["source"] == "queried"
        )
        if finish.queries is not None or checked + CHECK_EVERY > budget:
            break
    return finish
