"""One peer's pass over MNIST, under the rules of `epical reproduce mnist`."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from epical.experiments.digits import load_mnist
from epical.experiments.error_check import ErrorCheck

CHECK_EVERY = 10
TEST_ERROR = 0.04
UNKNOWN_DIGIT = 3


class Data:
    """Pixels over 255, in the form that each library takes. A label is -1 or +1."""

    def __init__(self, path: Path):
        train, test = load_mnist(path)
        self.pixels = train.images / 255
        self.labels = np.where(train.digits == 5, 1, -1).tolist()
        self.unknown = (train.digits == UNKNOWN_DIGIT).tolist()
        self.test_pixels = test.images / np.float32(255)
        self.test_fives = test.digits == 5
        self.mapping = cache(self._mapping)
        self.vw_line = cache(self._vw_line)

    def _mapping(self, row: int) -> dict[int, float]:
        lit = np.flatnonzero(self.pixels[row])
        return dict(zip(lit.tolist(), self.pixels[row, lit].tolist(), strict=True))

    def _vw_line(self, row: int) -> str:
        return "| " + " ".join(f"{pixel}:{value:.4g}" for pixel, value in self._mapping(row).items())


load_data = cache(Data)


class Oracle:
    """Abstains on the first `wait` threes that it is asked about. The next brings on the epiphany."""

    def __init__(self, data: Data, wait: int):
        self._data = data
        self._wait = wait
        self.abstentions = 0

    def would_abstain(self, row: int) -> bool:
        return self.abstentions < self._wait and self._data.unknown[row]

    def ask(self, row: int) -> int | None:
        if self.would_abstain(row):
            self.abstentions += 1
            return None
        return self._data.labels[row]


class Peer(Protocol):
    def queries(self, rows: list[int], oracle: Oracle) -> Iterator[None]:
        """Go through the stream, and yield after each query has been answered and learned."""

    def weights(self) -> tuple[np.ndarray, float]:
        """The linear model: a weight for each pixel, and the intercept."""


class Outcome(NamedTuple):
    queries: int | None
    abstentions: int


def run_trial(build: Callable[[Data, int], Peer], data: Data, seed: int, wait: int, budget: int) -> Outcome:
    peer, oracle = build(data, seed), Oracle(data, wait)
    check = ErrorCheck(data.test_pixels, data.test_fives, TEST_ERROR)
    rows = np.random.default_rng(seed).permutation(len(data.labels)).tolist()
    for queries, _ in enumerate(peer.queries(rows, oracle), 1):
        if queries % CHECK_EVERY == 0 and check.reached_by(_classifier(*peer.weights())):
            return Outcome(queries, oracle.abstentions)
        if queries >= budget:
            break
    return Outcome(None, oracle.abstentions)


def _classifier(weights: np.ndarray, intercept: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda pixels: pixels @ weights.astype(np.float32) + intercept > 0


def warm_up(rows: Iterator[int], oracle: Oracle, each: int) -> Iterator[tuple[int, int | None]]:
    """Ask about every event until each label has been seen `each` times."""
    seen = {-1: 0, 1: 0, None: 0}
    while min(seen[-1], seen[1]) < each:
        row = next(rows)
        label = oracle.ask(row)
        seen[label] += 1
        yield row, label
