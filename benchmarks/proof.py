"""How often is a pool `confirmed` although the error of its rest is just over the target?

python -m benchmarks.proof [--runs 1000] [--broken]

The oracle is built to fool the service. While the model learns it is always right, so that the labels are
frozen at once. Each time that they are, it picks rows of the rest on which it will disagree: one more than
the target allows. Nearly half of its first answers slip, which hides a mistake for good. It abstains now and
then, and the process is restarted from its state at random moments. When a proof goes badly, a row is added
to the file, which starts another attempt. A run is given up when half of its rows have been asked about.

A model of risk that saw those mistakes would give the proof up, so this one always expects few.
With --broken, the proof does not make up for the slips.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from unittest.mock import patch

import numpy as np
import typer

from epical.control.bound import slip_loss
from epical.control.risk import BINS, Curve
from epical.engine.engine import Engine
from epical.engine.host import Host
from epical.engine.messages import EndOfInput
from epical.engine.pool.survey import Place, Survey
from epical.events.event import Message
from epical.features.build import build_reader
from epical.features.reader import EventBatch
from epical.state.database import Database
from epical.state.parts import PartStore
from epical.task.schema import Task
from epical.transport.pool_table import PoolTable
from oracle_adapters import Answer, Query

ROWS, TARGET = 800, 0.2
SLIPPING, ABSTAINING, RESTARTING = 0.45, 0.003, 0.03
SPARE_ROWS, DISCOURAGING_MISTAKES = 1, 25
TASK = Task.model_validate(
    {
        "name": "proof",
        "labels": ["low", "high"],
        "learner": {"target_error": TARGET, "replay": 0, "guard": False, "default_recall": 0},
        "oracles": [{"kind": "human"}],
    }
)


_HOPEFUL = Curve(np.full(BINS, 0.6 * TARGET), np.zeros((BINS, 1)))


@contextmanager
def hopeful(*, broken: bool) -> Iterator[None]:
    with (
        patch("epical.control.risk.Risk.curves", lambda *_: (_HOPEFUL, _HOPEFUL)),
        patch("epical.control.proof.slip_loss", np.zeros_like if broken else slip_loss),
    ):
        yield


def plain_values(random: Random, count: int, prefix: str = "e") -> dict[str, float]:
    """By id. The sign tells the label."""
    return {f"{prefix}{row}": random.choice([-1, 1]) * random.uniform(0.5, 2) for row in range(count)}


def erratic_answer(random: Random, query: Query, label: int, slipping: float) -> Answer:
    slips = slipping > 0 and not query.avoid and random.random() < slipping
    said = None if random.random() < ABSTAINING else TASK.labels[label ^ slips]
    return Answer(query.id, said, by="oracle")


def trial(seed: int, *, broken: bool = False) -> tuple[bool, int]:
    """Whether it was confirmed, and the attempts that it made."""
    with hopeful(broken=broken):
        return _trial(seed)


def _trial(seed: int) -> tuple[bool, int]:
    random, reader = Random(seed), build_reader(TASK.input, ())
    values = plain_values(random, ROWS)
    batch = reader.read([Message(json.dumps({"id": key, "x": x}).encode(), key) for key, x in values.items()])
    honest = {key: int(x > 0) for key, x in values.items()}
    rows, attempts = PoolTable(Database(":memory:")), 0
    engine = Engine(TASK, reader, seed, host=Host(pool_rows=rows))
    size, wrong = ROWS - SPARE_ROWS, set[str]()
    engine.step([EventBatch(batch.views[:size])], 0.0)
    mistakes, truth = 0, honest

    def reply(query: Query) -> Answer:
        return erratic_answer(random, query, truth[query.event_id], SLIPPING if wrong else 0)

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
                Survey.load(seed, TASK.label_space.coding, PartStore("pool", engine.table).parts),
            )
            entries = survey.find([event.digest for event in batch.events[:size]])
            rest = np.flatnonzero(survey.places[entries] == Place.REST).tolist()
            frozen = {f"e{row}": int(survey.frozen_labels[entries[row]]) for row in rest}
            wrong, mistakes = set(random.sample(list(frozen), int(TARGET * len(rest)) + 1)), 0
            truth = honest | {key: label ^ (key in wrong) for key, label in frozen.items()}
        elif not progress.is_frozen:
            truth, wrong = honest, set()
        if is_restarted:
            engine = Engine(TASK, reader, seed, engine.table, host=Host(pool_rows=rows))
        asked = [query for query in engine.open_queries() if random.random() < 0.8]
        engine.step(list(map(reply, asked)), 0.0)
        mistakes += sum(query.event_id in wrong and not query.avoid for query in asked)
        if mistakes >= DISCOURAGING_MISTAKES and size < ROWS and engine.state.pool.phase == "proving":
            size, mistakes = size + 1, 0
            engine.step([EventBatch(batch.views[size - 1 : size])], 0.0)
    return progress.phase == "publishing" and not progress.obstacle, attempts


def main(runs: int = 1000, broken: bool = False) -> None:
    confirmed, attempts = np.array([trial(seed, broken=broken) for seed in range(runs)]).T
    print(f"{confirmed.sum()} of {runs} runs were confirmed.", end=" ")
    print(f"{(attempts > 0).sum()} froze their labels, and {(attempts > 1).sum()} did so more than once.")


if __name__ == "__main__":
    typer.run(main)
