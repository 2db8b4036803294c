"""Runs the core's second passes on the stream's thread, a slice at a time between commits.

A thread of its own would not do: it would hold Python's lock at every turn of a Kafka transaction.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from itertools import chain

from epical.engine.agenda import Pass
from epical.engine.engine import Engine
from epical.engine.messages import Effects, Erasure, Input, PassBegins, PassEnds, Reread
from epical.engine.scale_out.referrals import Referrals
from epical.parameters import RELABEL
from epical.runtime.sweep import sweep
from epical.transport.label_index import LabelIndex
from epical.transport.past import Past

SLICE_SECONDS = 0.012
"""On a topic. A rest of the same length follows."""
SHARE_OF_COMMIT = 0.5
"""Where commits are slow a slice grows with them, or a pass would fall ever further behind the stream."""
FILE_SLICE_SECONDS = 0.25
"""No slice of a topic is longer either."""
CHUNK_EVENTS = 500
"""A file's chunks all have this size, so that its seed fixes the run. A topic's are sized by time."""
MIN_CHUNK_EVENTS, MAX_CHUNK_EVENTS = 16, 2000

log = logging.getLogger(__name__)


class Rereading:
    def __init__(self, engine: Engine, past: Past, *, is_file: bool):
        self._engine, self._relabeller, self._past, self._is_file = engine, engine.relabeller, past, is_file
        self._running: Pass | None = None
        self._index: LabelIndex | None = None
        self._sweep: Iterator[Reread | PassEnds | None] = iter(())
        self._chunk_events = CHUNK_EVENTS
        self._is_revisiting, self._worked, self._rests_until = False, 0.0, 0.0
        self._slice_seconds = FILE_SLICE_SECONDS if is_file else SLICE_SECONDS
        self._sliced_at: float | None = None
        """When the slice in this commit ended, if it has one."""
        self._outcomes = self._relabeller.agenda.outcomes.copy()

    @property
    def has_work(self) -> bool:
        """Now, and not only once an oracle has answered or the budget has grown."""
        relabeller, running = self._relabeller, self._relabeller.agenda.running
        if self._is_file and not relabeller.has_ended:
            return False
        return not relabeller.must_wait(running) if running else relabeller.due is not None

    @property
    def rest_seconds(self) -> float:
        return max(0.0, self._rests_until - time.monotonic())

    def take(self) -> list[Input]:
        """Do a slice of the work. What it returns must be the first input of the next commit."""
        if self.rest_seconds:
            return []
        if not (running := self._relabeller.agenda.running):
            past, due = self._past, self._relabeller.due
            has_lost = due is not None and due.cause == "proof" and past.has_lost(past.starts(due.since))
            return [PassBegins(past.ends(), has_lost)]
        if running is not self._running:
            self._begin(running)
        started, given = time.monotonic(), None
        deadline = started + self._slice_seconds
        while given is None and time.monotonic() < deadline:
            given = next(self._sweep)
        self._worked = time.monotonic() - started
        self._is_revisiting |= isinstance(given, Reread)
        if not self._is_file:
            self._sliced_at = started + self._worked
            self._rests_until = self._sliced_at + self._worked
        return [given] if given else []

    def follow(
        self, taken: Sequence[Input], polled: Sequence[Input], effects: Effects, seconds: float
    ) -> None:
        """After each commit. The core spent so many seconds on what `take` had returned."""
        agenda = self._relabeller.agenda
        if self._running and self._running is not agenda.running:
            if any(isinstance(given, PassEnds) for given in taken):
                self._log_end(self._running)
            self.close()
        if self._index:
            own = (each.event_id if isinstance(each, Erasure) else each["id"] for each in effects.labels)
            referred = (given.event_ids() for given in polled if isinstance(given, Referrals))
            self._index.strike(chain(own, *referred))
        if self._sliced_at is not None:
            commit, self._sliced_at = time.monotonic() - self._sliced_at - seconds, None
            self._slice_seconds = min(FILE_SLICE_SECONDS, max(SLICE_SECONDS, SHARE_OF_COMMIT * commit))
        for given in taken:
            if isinstance(given, Reread) and not self._is_file:
                self._pace(len(given.records), self._worked + seconds)

    def close(self) -> None:
        if self._index:
            self._index.close()
        self._running, self._index, self._sweep = None, None, iter(())
        self._past.close()

    def _begin(self, running: Pass) -> None:
        self._running, self._index, self._is_revisiting = running, LabelIndex(), False
        self._outcomes = self._relabeller.agenda.outcomes.copy()
        self._sweep = sweep(running, self._engine, self._past, self._index, self._size)
        if not self._is_file:
            log.info("A second pass %s (%s)", "goes on" if running.done else "begins", running.cause)

    def _size(self) -> int:
        size = self._chunk_events if self._is_revisiting else CHUNK_EVENTS
        return size if self._running and self._running.search is None else min(size, RELABEL.probe_events)

    def _pace(self, events: int, seconds: float) -> None:
        fitting = int(self._chunk_events * self._slice_seconds / max(seconds, 1e-6))
        rate = self._engine.task.limits.relabel_rate
        self._chunk_events = max(
            MIN_CHUNK_EVENTS, min(fitting, 2 * self._chunk_events, rate, MAX_CHUNK_EVENTS)
        )
        self._rests_until += max(seconds - self._worked, events / rate - self._worked - seconds)

    def _log_end(self, ended: Pass) -> None:
        if not self._is_file and ended.search is None:
            outcomes = self._relabeller.agenda.outcomes - self._outcomes
            counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
            log.info("The second pass has ended: %s", counts or "no event to revisit")
            if ended.missed:
                log.warning("%d labels could not be revisited, as their events are gone", ended.missed)
