"""A token bucket for each caller."""

import time
from collections.abc import Callable, Hashable

BURST_SECONDS = 5
MAX_CALLERS = 10_000


class RateLimiter:
    def __init__(self, per_second: float, clock: Callable[[], float] = time.monotonic):
        self._per_second = per_second
        self._burst = max(1.0, per_second * BURST_SECONDS)
        self._clock = clock
        self._buckets: dict[Hashable, tuple[float, float]] = {}

    def wait_seconds(self, caller: Hashable) -> float:
        """Count a request and return 0, or say how long until one would be allowed."""
        now = self._clock()
        credit, then = self._buckets.pop(caller, (self._burst, now))
        credit = min(self._burst, credit + (now - then) * self._per_second)
        allowed = credit >= 1
        self._buckets[caller] = (credit - 1 if allowed else credit, now)
        if len(self._buckets) > MAX_CALLERS:
            del self._buckets[next(iter(self._buckets))]
        return 0.0 if allowed else (1 - credit) / self._per_second
