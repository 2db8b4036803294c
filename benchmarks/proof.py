"""How often is a pool `confirmed` although the error of its rest is just over the target?

python -m benchmarks.proof [--runs 1000] [--kind single|tags|questions] [--broken]

The oracle is built to fool the service. While the model learns it is always right, so that the labels are
frozen at once. Each time that they are, it picks rows of the rest on which it will disagree: one more than
the target allows. Nearly half of its first answers slip, which hides a mistake for good. It abstains now and
then, and the process is restarted from its state at random moments. When a proof goes badly, a row is added
to the file, which starts another attempt. A run is given up when half of its rows have been asked about.

With tags, each such row differs in one of two, so there are twice as many, and a slip falls on either.
With questions, it has the wrong answer to one of two. For both, a rule stands in for the slow kernel model.

A model of risk that saw those mistakes would give the proof up, so this one always expects few.
With --broken, the proof does not make up for the slips.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import typer

from epical.arrays import Floats
from epical.control.bound import slip_loss
from epical.control.risk import BINS, Curve
from epical.engine.engine import Engine
from epical.engine.host import Host
from epical.engine.messages import EndOfInput
from epical.engine.pool.survey import Place, Survey
from epical.events.event import Message
from epical.features.build import build_reader
from epical.features.reader import EventBatch
from epical.features.views import Views
from epical.label_space import key_of, label_of, number_array
from epical.models.batch import BatchTrainer, Untrained
from epical.state.database import Database
from epical.state.parts import PartStore
from epical.task.schema import Task
from epical.transport.pool_table import PoolTable
from oracle_adapters import Answer, Label, Query

ROWS, TARGET = 800, 0.2
SLIPPING, ABSTAINING, RESTARTING = 0.45, 0.003, 0.03
SPARE_ROWS, DISCOURAGING_MISTAKES = 1, 25
LEVELS = ["low", "high"]


class Kind(NamedTuple):
    keys: dict[str, Any]
    labels: list[Label]
    """Each bit of a label's place is the sign of a field."""
    flip: int
    """This bit of a label's place leads to the label with which the oracle disagrees,"""
    loss: float = 1.0
    """by so much."""

    @property
    def task(self) -> Task:
        learner = {"target_error": TARGET, "guard": False, "default_recall": 0}
        learner |= {"replay": 0} if self.labels == LEVELS else {}  # the quickest model
        return Task.model_validate(
            {"name": "proof", **self.keys, "learner": learner, "oracles": [{"kind": "human"}]}
        )


KINDS = {
    "single": Kind({"labels": LEVELS}, [*LEVELS], 1),
    "tags": Kind(
        {"labels": [*LEVELS, "odd"], "multiple": True},
        [["low"], ["high"], ["low", "odd"], ["high", "odd"]],
        flip=2,
        loss=0.5,
    ),
    "questions": Kind(
        {"questions": [{"name": "level", "labels": LEVELS}, {"name": "odd", "labels": ["no", "yes"]}]},
        [{"level": level, "odd": odd} for odd in ("no", "yes") for level in LEVELS],
        flip=2,
    ),
}
SINGLE, TASK = KINDS["single"], KINDS["single"].task


_HOPEFUL = Curve(np.full(BINS, 0.6 * TARGET), np.zeros((BINS, 1)))


@contextmanager
def hopeful(*, broken: bool) -> Iterator[None]:
    with (
        patch("epical.control.risk.Risk.curves", lambda *_: (_HOPEFUL, _HOPEFUL)),
        patch("epical.control.proof.slip_loss", np.zeros_like if broken else slip_loss),
    ):
        yield


class Signs(Untrained):
    """It is sure of each event's honest label."""

    def __init__(self, kind: Kind):
        super().__init__((labels := kind.task.label_space).coding)
        self._marks = labels.coding.marks(number_array([labels.number(key_of(each)) for each in kind.labels]))

    def logits(self, views: Views) -> Floats:
        return np.where(self._marks[[_honest(json.loads(each.payload)) for each in views.events]], 5.0, -5.0)


def _honest(event: dict[str, Any]) -> int:
    return sum((event.get(f"x{bit}", 0) > 0) << bit for bit in range(2))


def plain_values(random: Random, count: int, prefix: str = "e") -> dict[str, float]:
    """By id. The sign tells the label."""
    return {f"{prefix}{row}": random.choice([-1, 1]) * random.uniform(0.5, 2) for row in range(count)}


def erratic_answer(random: Random, query: Query, label: int, slipping: float, kind: Kind = SINGLE) -> Answer:
    if slipping > 0 and not query.avoid and random.random() < slipping:
        label ^= kind.flip if kind.loss == 1 or random.random() < kind.loss else 1
    said = None if random.random() < ABSTAINING else kind.labels[label]
    return Answer(query.id, said, by="oracle")


def trial(seed: int, kind: Kind = SINGLE, *, broken: bool = False) -> tuple[bool, int]:
    """Whether it was confirmed, and the attempts that it made."""
    untaught = {"predictor": Signs(kind), "prepare_fit": lambda trainer, _: lambda: trainer}
    with hopeful(broken=broken), patch.multiple(BatchTrainer, **untaught):
        return _trial(seed, kind)


def _trial(seed: int, kind: Kind) -> tuple[bool, int]:
    task = kind.task
    random, reader = Random(seed), build_reader(task.input, ())
    fields = [plain_values(random, ROWS) for _ in range(len(kind.labels) // 2)]
    events = {key: {f"x{bit}": each[key] for bit, each in enumerate(fields)} for key in fields[0]}
    batch = reader.read(
        [Message(json.dumps({"id": key, **own}).encode(), key) for key, own in events.items()]
    )
    honest = {key: _honest(own) for key, own in events.items()}
    rows, attempts = PoolTable(Database(":memory:")), 0
    engine = Engine(task, reader, seed, host=Host(pool_rows=rows))
    size, wrong = ROWS - SPARE_ROWS, set[str]()
    engine.step([EventBatch(batch.views[:size])], 0.0)
    mistakes, truth = 0, honest

    def reply(query: Query) -> Answer:
        return erratic_answer(random, query, truth[query.event_id], SLIPPING if wrong else 0, kind)

    while (progress := engine.state.pool).phase != "publishing" and engine.counts.asked_events < ROWS / 2:
        while engine.step([EndOfInput()], 0.0).has_more and progress.attempts == attempts:
            if progress.phase == "publishing":
                break
        is_frozen_anew, is_restarted = progress.attempts > attempts, random.random() < RESTARTING
        if is_frozen_anew or is_restarted:
            engine.save()
        if is_frozen_anew:
            attempts, survey = (
                progress.attempts,
                Survey.load(seed, task.label_space.coding, PartStore("pool", engine.table).parts),
            )
            entries = survey.find([event.digest for event in batch.events[:size]])
            rest = np.flatnonzero(survey.places[entries] == Place.REST).tolist()
            labels = (label_of(task.label_space[number]) for number in survey.frozen_labels[entries[rest]])
            frozen = {f"e{row}": kind.labels.index(label) for row, label in zip(rest, labels, strict=True)}
            wrong, mistakes = set(random.sample(list(frozen), int(TARGET * len(rest) / kind.loss) + 1)), 0
            truth = honest | {key: label ^ (kind.flip * (key in wrong)) for key, label in frozen.items()}
        elif not progress.is_frozen:
            truth, wrong = honest, set()
        if is_restarted:
            engine = Engine(task, reader, seed, engine.table, host=Host(pool_rows=rows))
        asked = [query for query in engine.open_queries() if random.random() < 0.8]
        engine.step(list(map(reply, asked)), 0.0)
        mistakes += kind.loss * sum(query.event_id in wrong and not query.avoid for query in asked)
        if mistakes >= DISCOURAGING_MISTAKES and size < ROWS and engine.state.pool.phase == "proving":
            size, mistakes = size + 1, 0
            engine.step([EventBatch(batch.views[size - 1 : size])], 0.0)
    return progress.phase == "publishing" and not progress.obstacle, attempts


def main(runs: int = 1000, kind: str = "single", broken: bool = False) -> None:
    confirmed, attempts = np.array([trial(seed, KINDS[kind], broken=broken) for seed in range(runs)]).T
    print(f"{confirmed.sum()} of {runs} runs were confirmed.", end=" ")
    print(f"{(attempts > 0).sum()} froze their labels, and {(attempts > 1).sum()} did so more than once.")


if __name__ == "__main__":
    typer.run(main)
