"""Runs trials on several cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> Iterator[Result]:
    """`map` over `jobs` processes, in order.

    The function and the items must pickle, so pass a data set's path and load it through `functools.cache`.
    """
    if jobs == 1:
        yield from map(function, items)
        return
    # The processes fill the cores already, and numpy's own threads would only fight over them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Vowpal Wabbit does not survive a fork.
    pool = ProcessPoolExecutor(jobs, mp_context=get_context("spawn"))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
