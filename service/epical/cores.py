"""The cores that this process may use."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from math import ceil
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 8
_QUOTA_FILES = {
    "": ("sys/fs/cgroup", ["cpu.max"]),
    "cpu": ("sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]),
}
"""By controller. Version 2 of cgroups names none."""


def core_count(root: Path = Path("/")) -> int:
    """A container's quota, such as Docker's `--cpus`, does not show in the affinity mask."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *map(ceil, _quotas(root))])


def _quotas(root: Path) -> Iterator[float]:
    """In cores, of this process's cgroup and each above it. A container may see its own as the topmost."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for mount, files in (
                _QUOTA_FILES[each] for each in controllers.split(",") if each in _QUOTA_FILES
            ):
                for folder in (group, *group.parents):
                    yield from _quota([root / mount / folder / name for name in files])


def _quota(files: list[Path]) -> Iterator[float]:
    with suppress(OSError):
        quota, period = " ".join(file.read_text() for file in files).split()
        if quota.isdecimal():  # "max" and -1 mean that there is none
            yield int(quota) / int(period)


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
