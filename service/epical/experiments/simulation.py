"""What a task would have cost on labelled history, and how wrong it would have been."""

from collections import Counter
from dataclasses import dataclass
from math import ceil
from statistics import fmean
from typing import get_args

import numpy as np

from epical.engine.engine import Engine
from epical.engine.host import Host
from epical.engine.messages import Erasure, LabelRecord, Source
from epical.experiments.costs import Cost, measure, trials
from epical.experiments.history import LabelledEvents
from epical.experiments.playback import EVENTS_AT_ONCE, Rows, Track, play, shuffled
from epical.task.learner import BudgetSettings, LearnerSettings
from epical.task.schema import Task

HELD_OUT_SHARE = 0.2
MAX_HELD_OUT = 5000
CHECK_GROWTH = 1.05
SOURCES = get_args(Source)


@dataclass(frozen=True, slots=True)
class Point:
    queries: int
    test_error: float


@dataclass(frozen=True, slots=True)
class Simulation:
    events: int
    """Streamed: neither rejected nor held out."""
    held_out: int
    rejected: int
    asked_events: int
    queries: int
    audits: int
    abstentions: int
    cost: float
    sources: dict[str, int]
    """Events by the source of their last label record."""
    wrong: dict[str, float]
    """Those of them whose label is not the true one. With some of its tags wrong, an event counts in part."""
    imputed_error: float | None
    imputed_error_bound: float
    """What the service would have reported."""
    target_error: float | None
    model: str
    model_losses: dict[str, float]
    test_error: float
    passive_queries: int | None
    """Queries that passive labelling needs for the same test error; None if it never gets there."""
    curve: list[Point]
    passive_curve: list[Point]
    targets: list[Cost]


class MeasuredRun:
    """An engine whose error on held-out events is measured whenever the queries have grown by a twentieth."""

    def __init__(self, task: Task, history: LabelledEvents, seed: int, held_out: Rows):
        self._views, self._truth = history.batch.views[held_out], history.truth[held_out]
        self._coding, self._due = task.label_space.coding, 10
        self.points: list[Point] = []
        self.engine = Engine(task, history.reader, seed, host=Host(on_query=self._measure_if_due))

    def _measure_if_due(self, queries: int) -> None:
        if queries >= self._due:
            self.measure(queries)

    def measure(self, queries: int) -> None:
        if self.points and self.points[-1].queries == queries:
            self.points.pop()
        coding, logits = self._coding, self.engine.learner.predictor.logits(self._views)
        labels, _ = coding.decide(coding.probabilities(logits))
        self.points.append(Point(queries, fmean(map(coding.error, labels.tolist(), self._truth.tolist()))))
        self._due = max(queries + 10, ceil(queries * CHECK_GROWTH))

    def queries_to(self, error: float) -> int | None:
        return next((point.queries for point in self.points if point.test_error <= error), None)


def simulate_history(
    task: Task, history: LabelledEvents, seed: int, track: Track, targets: list[float]
) -> Simulation:
    """Hold out a random part, and stream the rest in order. Passive labelling asks about a random sample."""
    rows = shuffled(history.batch.events, seed)
    held_out, streamed = np.split(rows, [min(int(len(rows) * HELD_OUT_SHARE), MAX_HELD_OUT)])

    active = MeasuredRun(_timeless(task), history, seed, held_out)
    records: dict[str, LabelRecord] = {}
    steps = play(active.engine, history.batch, np.sort(streamed))
    for effects in track(steps, ceil(len(streamed) / EVENTS_AT_ONCE) + 1):
        records.update((record["id"], record) for record in effects.labels if not isinstance(record, Erasure))
    status = active.engine.status()
    active.measure(status.queries)
    final = active.points[-1]

    passive = MeasuredRun(_passive(task), history, seed, held_out)
    for _ in play(passive.engine, history.batch, streamed):
        if passive.queries_to(final.test_error) and passive.points[-1].queries >= final.queries:
            break
    passive.measure(passive.engine.status().queries)

    sources = Counter(record["source"] for record in records.values())
    wrong, digits = dict.fromkeys(SOURCES, 0.0), None if task.label_space.coding.is_all_or_nothing else 2
    for record, error in zip(records.values(), history.errors(task, records.values()), strict=True):
        wrong[record["source"]] += error
    others = list(trials(_timeless(task), targets))
    return Simulation(
        events=len(streamed),
        held_out=len(held_out),
        rejected=len(history.batch.rejections),
        asked_events=status.asked_events,
        queries=status.queries,
        audits=status.audits,
        abstentions=status.abstentions,
        cost=sum(oracle.cost for oracle in status.oracles.values()),
        sources={source: sources[source] for source in SOURCES},
        wrong={source: round(wrong[source], digits) for source in SOURCES},
        imputed_error=wrong["imputed"] / sources["imputed"] if sources["imputed"] else None,
        imputed_error_bound=status.imputed_error.bound,
        target_error=task.learner.target.of_unchecked if task.learner.target else None,
        model=status.model,
        model_losses=status.model_losses,
        test_error=final.test_error,
        passive_queries=passive.queries_to(final.test_error),
        curve=active.points,
        passive_curve=passive.points,
        targets=[
            measure(each, history, np.sort(streamed), seed, as_pool=as_pool)
            for each, as_pool in track(others, len(others))
        ],
    )


def _timeless(task: Task) -> Task:
    """No time passes in a simulation, so a rate of queries would run out once and for all."""
    return task.model_copy(update={"budget": task.budget.model_copy(update={"rate": None})})


def _passive(task: Task) -> Task:
    """It has the task's model and replay, so that the two differ only in what they ask about."""
    rule = task.learner.rule
    learner = LearnerSettings(passive=True, replay=rule.replay).model_copy(update={"model": rule.model})
    return task.model_copy(update={"learner": learner, "budget": BudgetSettings()})
