"""Grouping holds the stream up, and every open page asks for it. So all who see these fields share it."""

import threading
import time
from collections.abc import Callable

from epical.engine.browsing import ShelfGroup, Visible
from epical.engine.engine import Engine
from epical.runtime.runtime import Runtime

MAX_GROUPS = 100
HARMLESS_SECONDS = 0.2
REST_FACTOR = 20


class ShelfCache:
    """A large shelf shows new abstentions late, so that grouping takes a twentieth of the time at most."""

    def __init__(
        self,
        runtime: Runtime,
        visible: Visible,
        clock: Callable[[], float] = time.monotonic,
        *,
        finer: bool = False,
    ):
        self._runtime = runtime
        self._visible, self._finer = visible, finer
        self._clock = clock
        self._lock = threading.Lock()
        self._groups: list[ShelfGroup] = []
        self._seen: tuple[int, ...] | None = None
        self._erasures = 0
        self._rests_until = 0.0

    def groups(self) -> list[ShelfGroup]:
        with self._lock:
            self._runtime.inspect(self._refresh)
            return self._groups

    def forget(self) -> None:
        """A person has changed the shelf, and expects to see it."""
        with self._lock:
            self._seen = None

    def _refresh(self, engine: Engine) -> None:
        status, started = engine.status(), self._clock()
        state = (status.abstentions, status.shelved, status.current.get("abstained", 0))
        may_be_kept = self._seen is not None and status.erasures == self._erasures
        if may_be_kept and (state == self._seen or started < self._rests_until):
            return
        self._groups = engine.browser.shelf_groups(MAX_GROUPS, self._visible, finer=self._finer)
        self._seen, self._erasures = state, status.erasures
        seconds = self._clock() - started
        self._rests_until = started + REST_FACTOR * seconds if seconds > HARMLESS_SECONDS else 0.0
