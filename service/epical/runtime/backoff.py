"""How long to wait before trying again."""

import logging
import time
from collections.abc import Callable
from random import Random

from epical.monitoring.vitals import Vitals

FIRST_SECONDS = 0.25
LONGEST_RESTORE_SECONDS = 5

_random = Random()
"""Its own, as a program that calls the package may have seeded the shared one."""

log = logging.getLogger(__name__)


def backoff_seconds(failures_in_a_row: int, longest_seconds: float) -> float:
    """Doubles with each failure. The jitter keeps replicas from retrying in step."""
    doubled = FIRST_SECONDS * 2.0 ** min(failures_in_a_row - 1, 20)
    return min(doubled, longest_seconds) * _random.uniform(0.75, 1)


class Retries:
    """Paces the restores of a stream, and shows why it is not moving."""

    def __init__(self, vitals: Vitals, stopping: Callable[[], bool]):
        self._vitals, self._stopping = vitals, stopping
        self.failures_in_a_row = 0

    def succeeded(self) -> None:
        self._vitals.problem, self.failures_in_a_row = None, 0

    def back_off(self, error: Exception) -> None:
        if self._stopping():
            return
        self.failures_in_a_row += 1
        self._vitals.problem = str(error)
        seconds = backoff_seconds(self.failures_in_a_row, LONGEST_RESTORE_SECONDS)
        log.warning("%s. Trying again in %.1f s", error, seconds)
        deadline = time.monotonic() + seconds
        while not self._stopping() and time.monotonic() < deadline:
            time.sleep(0.05)
