"""A cell is a stream, taken in one form under one condition. A run is a cell with a seed."""

import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product
from multiprocessing import get_context
from random import Random
from typing import NamedTuple

from benchmarks.conditions.conditions import CONDITIONS, FOR_ANY_LABELS
from benchmarks.conditions.measures import Figures
from benchmarks.conditions.play import play
from benchmarks.conditions.streams import STREAMS
from benchmarks.conditions.trial import Trial

POOL, IN_ORDER = FORMS = ("pool", "in-order")


class Cell(NamedTuple):
    stream: str
    condition: str
    form: str

    def __str__(self) -> str:
        return " ".join(self)

    @property
    def applies(self) -> bool:
        condition, stream = CONDITIONS[self.condition], STREAMS[self.stream]
        suits_labels = stream.has_single_labels or self.condition in FOR_ANY_LABELS
        return bool(suits_labels and condition.suits(stream)) and (condition.suits_pool or self.form != POOL)

    def trial(self, seed: int) -> Trial:
        stream = STREAMS[self.stream]
        perfect = stream.trial(seed, in_order=self.form == IN_ORDER)
        return CONDITIONS[self.condition].change(perfect, stream, Random(f"condition {seed}"))


class Run(NamedTuple):
    cell: Cell
    seed: int

    def play(self) -> Figures:
        """A crash or a stall is a result too: it must neither end the other runs nor be forgotten."""
        trial, started = self.cell.trial(self.seed), time.process_time()
        try:
            figures = play(trial)
        except Exception as error:
            traceback.print_exc()
            figures = {"failure": f"{type(error).__name__}: {error}"}
        return figures | {"seconds": round(time.process_time() - started, 1)}


def as_they_end(runs: list[Run], jobs: int) -> Iterator[tuple[Run, Figures]]:
    if jobs == 1:
        yield from ((run, run.play()) for run in runs)
        return
    # Vowpal Wabbit does not survive a fork.
    pool = ProcessPoolExecutor(jobs, mp_context=get_context("spawn"))
    try:
        started = {pool.submit(run.play): run for run in runs}
        yield from ((started[ended], ended.result()) for ended in as_completed(started))
    finally:
        pool.shutdown(cancel_futures=True)


def _cells(stream: str, conditions: str, *forms: str) -> list[Cell]:
    return [Cell(stream, condition, form) for condition in conditions.split() for form in forms or FORMS]


ALL = [cell for cell in map(Cell._make, product(STREAMS, CONDITIONS, FORMS)) if cell.applies]
QUICK = {
    *_cells("clinc", "perfect team slips-1 slips-5 abstentions undecided budget-300 rare-label"),
    *_cells("clinc", "budget-100 rows-300 rows-1000 rows-3000 rows-5000 old-labels old-labels-same", POOL),
    *_cells("clinc", "drift sorted late-subject", IN_ORDER),
    *_cells("readings", "perfect gaps glitches"),
    *_cells("headlines", "perfect votes llm"),
    *_cells("banking", "perfect votes llm llm-quick-expert", POOL),
}
