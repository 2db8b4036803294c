"""Figures 2 to 5 of the paper: 5 against the other digits, with an oracle that cannot label some of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from epical.events.event import Message
from epical.events.settings import InputSettings
from epical.experiments.digits import PIXELS, Digits, load_mnist
from epical.experiments.parallel import parallel_map
from epical.experiments.playback import Track
from epical.experiments.quantiles import Queries, Spread
from epical.experiments.query_count import DataSet, TrialResult, count_queries
from epical.features.reader import EventBatch, EventReader
from epical.task.schema import Task

TEST_ERROR = 0.04
BUDGET = 13_000
BETAS = (1.0, 0.1, 0.01, 0.001, 0.0001, 0.0)
UNKNOWN_REGIONS = ("3", "1", "8", "8+3", "8+3+6", "1+7", "1+7+4")
MELLOWNESS = 0.003
LEARNERS: dict[str, dict[str, Any]] = {
    "passive": {"passive": True},
    "paper": {"preset": "paper"},
    "epical": {"mellowness": MELLOWNESS},
}

INPUT = InputSettings(ignore=["digit", "truth", "inside"])


@dataclass(frozen=True, slots=True)
class MnistResult:
    unknown: str
    learner: str
    beta: float
    queries: Spread


def digit_events(digits: Digits, reader: EventReader) -> EventBatch:
    """Pixels over 255. `inside` says, for each of the paper's unknown regions, whether the digit is in it."""
    names = np.array([str(pixel) for pixel in range(PIXELS)], object)
    messages = []
    for row, (image, digit) in enumerate(zip(digits.images, map(str, digits.digits), strict=True)):
        lit = np.flatnonzero(image)
        event = {
            "pixels": dict(zip(names[lit], (image[lit] / 255).round(4).tolist(), strict=True)),
            "digit": digit,
            "truth": "five" if digit == "5" else "other",
            "inside": {region: digit in region for region in UNKNOWN_REGIONS},
        }
        messages.append(Message(orjson.dumps(event), str(row)))
    return reader.read(messages)


@cache
def five_against_the_rest(data: Path) -> tuple[DataSet, list[str]]:
    """The data set, and the digit of each of its events."""
    train, test = load_mnist(data)
    reader = EventReader(INPUT)
    test_set = digit_events(test, reader).views, (test.digits != 5).astype(np.intp)
    return DataSet(reader, digit_events(train, reader), *test_set), list(map(str, train.digits))


def digit_task(learner: dict[str, Any], unknown: str, beta: float) -> Task:
    oracle = {"kind": "simulated", "region": f"inside.{unknown}", "unknown": ["true"], "beta": beta}
    return Task.model_validate(
        {
            "name": "mnist",
            "labels": ["five", "other"],
            "input": INPUT,
            "learner": learner,
            "oracles": [oracle],
        }
    )


def trial(data: Path, learner: dict[str, Any], unknown: str, beta: float, seed: int) -> TrialResult:
    return count_queries(
        digit_task(learner, unknown, beta), five_against_the_rest(data)[0], seed, TEST_ERROR, BUDGET
    )


def trials_of_seed(
    data: Path, regions: Sequence[str], betas: Sequence[float], job: tuple[str, int]
) -> dict[tuple[str, float], Queries]:
    """One learner on one shuffle, for every region and beta. Runs that would be identical are made once.

    An event's draw is the same at every beta. So a run with no epiphany is also the run of any smaller
    beta, and a run with no abstention is also the run at beta = 1 of any region.
    """
    learner, seed = job
    digits = five_against_the_rest(data)[1]
    queries: dict[tuple[str, float], Queries] = {}
    perfect: TrialResult | None = None
    for region in regions:
        result: TrialResult | None = None
        for beta in sorted(betas, reverse=True):
            if beta == 1:
                result = perfect = perfect or trial(data, LEARNERS[learner], region, beta, seed)
            elif result is None or any(digits[int(event)] in region for event in result.answered):
                result = trial(data, LEARNERS[learner], region, beta, seed)
            queries[region, beta] = result.queries
    return queries


def reproduce_mnist(
    data: Path,
    regions: Sequence[str],
    betas: Sequence[float],
    learners: Sequence[str],
    seeds: range,
    jobs: int,
    track: Track,
) -> list[MnistResult]:
    work = list(product(learners, seeds))
    finished = track(parallel_map(partial(trials_of_seed, data, regions, betas), work, jobs), len(work))
    queries = dict(zip(work, finished, strict=True))
    return [
        MnistResult(
            region, learner, beta, Spread.of([queries[learner, seed][region, beta] for seed in seeds])
        )
        for region, beta, learner in product(regions, betas, learners)
    ]
