"""Counts the queries that the engine needs to reach a test error, as section 5 of the paper does."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from service.engine.engine import Engine
from service.experiments.error_check import ErrorCheck
from service.experiments.playback import Playback, shuffled
from service.experiments.quantiles import Queries
from service.features.reader import EventBatch, EventReader
from service.features.views import Views
from service.task.schema import Task

CHECK_EVERY = 10


@dataclass(frozen=True, slots=True)
class Course:
    """A data set, read once for every trial."""

    reader: EventReader
    events: EventBatch
    test_set: Views
    test_labels: NDArray[np.intp]


@dataclass(slots=True)
class Finish:
    queries: Queries = None
    abstentions: int = 0
    """Until then."""
    answered: set[str] = field(default_factory=set)
    """Every event that the oracle labelled, perhaps with a few from after the finish."""


def race(task: Task, course: Course, seed: int, error: float, budget: int) -> Finish:
    """One pass over the shuffled events, which ends early at the test error or after `budget` queries."""
    finish, check = Finish(), ErrorCheck(course.test_set, course.test_labels, Views.__getitem__, error)
    checked = 0

    def on_query(engine: Engine, queries: int) -> None:
        nonlocal checked
        if finish.queries is None and checked + CHECK_EVERY <= queries <= budget:
            checked = queries
            if check.reached_by(engine.learner.predictor.predict):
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
