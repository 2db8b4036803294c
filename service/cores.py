"""The cores that this process may use."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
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
