"""Gives the host its switch interval back. A run shortens it once it has threads at work."""

import sys
import threading


class _KeptInterval:
    """Calls on several threads may overlap, so the first saves it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._calls, self._seconds = threading.Lock(), 0, 0.0

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._seconds = sys.getswitchinterval()
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                # Python rounds down to whole microseconds, which would lose one from some values.
                sys.setswitchinterval(self._seconds + 1e-7)


switch_interval_kept = _KeptInterval()
