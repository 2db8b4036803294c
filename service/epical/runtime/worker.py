"""Drives one adapter on a thread of its own, so that a slow back end never stalls the stream."""

import logging
import threading
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from epical.monitoring.vitals import OracleVitals
from epical.runtime.backoff import backoff_seconds
from epical.runtime.inbox import UnavailableError
from oracle_adapters import Oracle, OracleError, Query, Reply

POLL_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 30
MAX_RETRY_AFTER_SECONDS = 3600
MAX_QUERIES_PER_CALL = 1000

log = logging.getLogger(__name__)


class Worker(threading.Thread):
    def __init__(
        self,
        name: str,
        adapter: Oracle,
        vitals: OracleVitals,
        commit: Callable[[Sequence[Reply]], None],
        pass_on: Callable[[str], None] | None,
    ):
        """`pass_on(reason)` moves this oracle's open queries on. The last oracle of the chain has none."""
        super().__init__(name=name, daemon=True)
        self.adapter = adapter
        self._vitals = vitals
        self._commit = commit
        self._pass_on = pass_on
        self._passed_all_on = False
        """With no query left nothing fails, so only a reply shows that the back end works again."""
        self._lock = threading.Lock()
        self._to_submit: dict[str, Query] = {}
        self._to_withdraw: list[str] = []
        self._priorities: Mapping[str, float] = {}
        self._offered: set[str] = set()
        """Those of `_to_submit` that the adapter may have already."""
        self.resubmitted = threading.Event()
        """Set once the adapter has been offered the queries that were open at the start."""
        self._woken = threading.Event()
        self._stopping = threading.Event()

    def hand_over(
        self,
        queries: Iterable[Query],
        withdrawn: Iterable[str] = (),
        priorities: Mapping[str, float] | None = None,
    ) -> None:
        with self._lock:
            self._priorities = priorities or self._priorities
            self._to_submit.update((query.id, query) for query in queries)
            for query_id in withdrawn:
                if self._to_submit.pop(query_id, None) is None or query_id in self._offered:
                    self._to_withdraw.append(query_id)
                self._offered.discard(query_id)
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()

    def run(self) -> None:
        failures_in_a_row = 0
        with suppress(UnavailableError):
            while not self._stopping.is_set():
                self._woken.clear()
                calls = self._withdraw, self._submit, self.resubmitted.set, self._reorder, self._poll
                if error := self._call_all(*calls):
                    failures_in_a_row += 1
                    self._back_off(error, failures_in_a_row)
                    continue
                if self._vitals.problem and not self._passed_all_on:
                    log.info("Oracle %s works again", self.name)
                    failures_in_a_row, self._vitals.problem, self._vitals.is_fatal = 0, None, False
                self._woken.wait(POLL_SECONDS)
            if not failures_in_a_row:
                self._call_all(self._withdraw, lambda: self._commit([]))
        with suppress(UnavailableError):
            self._call_all(self.adapter.close)

    def _call_all(self, *calls: Callable[[], None]) -> OracleError | None:
        """Make every call, since a query that cannot be submitted must not hold answers back."""
        failure = None
        for call in calls:
            try:
                call()
            except UnavailableError:
                raise
            except OracleError as error:
                if error.retry_after_seconds is not None or not error.retryable:
                    return error
                failure = error
            except Exception as error:
                # Only an OracleError promises that its message holds no secret.
                place = traceback.extract_tb(error.__traceback__)[-1]
                failure = OracleError(f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}")
        return failure

    def _withdraw(self) -> None:
        if query_ids := self._to_withdraw[:MAX_QUERIES_PER_CALL]:
            self.adapter.withdraw(query_ids)
            with self._lock:
                del self._to_withdraw[: len(query_ids)]
            self._woken.set()

    def _submit(self) -> None:
        with self._lock:
            # An adapter that polled before it knew all open queries would take the rest for settled.
            limit = MAX_QUERIES_PER_CALL if self.resubmitted.is_set() else None
            queries = list(islice(self._to_submit.values(), limit))
            self._offered = {query.id for query in queries}
        if queries:
            self.adapter.submit(queries)
            with self._lock:
                for query in queries:
                    self._to_submit.pop(query.id, None)
            self._woken.set()

    def _reorder(self) -> None:
        with self._lock:
            priorities, self._priorities = self._priorities, {}
        if priorities:
            self.adapter.reorder(priorities)

    def _poll(self) -> None:
        replies = self.adapter.poll()
        self._commit(replies)
        if replies:
            self._passed_all_on = False
            self._woken.set()

    def _back_off(self, error: OracleError, failures_in_a_row: int) -> None:
        seconds = backoff_seconds(failures_in_a_row, MAX_BACKOFF_SECONDS)
        seconds = max(seconds, min(error.retry_after_seconds or 0, MAX_RETRY_AFTER_SECONDS))
        log.warning("Oracle %s failed, next try in %.1f s: %s", self.name, seconds, error)
        self._vitals.failures += 1
        self._vitals.problem = str(error) or "failed"
        self._vitals.is_fatal = not error.retryable and self._pass_on is None
        if not error.retryable and self._pass_on:
            self._passed_all_on = True
            self._pass_on(self._vitals.problem)
        self._stopping.wait(seconds)
