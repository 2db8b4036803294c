"""The cores that this process may use."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 8


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_every_core(call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For a call that lets go of Python's lock."""
    with ThreadPoolExecutor(min(_MAX_THREADS, core_count())) as threads:
        return list(threads.map(call, items))


def one_blas_thread() -> AbstractContextManager[object]:
    """For a process that has loaded numpy already. More threads would spin, and change the results."""
    from scipy import linalg  # noqa: F401 - it has a library of its own, which must be loaded to be limited
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limits
