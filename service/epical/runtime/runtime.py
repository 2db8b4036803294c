"""Moves the stream through the core, and restores after a failure."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from epical.engine.engine import Engine
from epical.engine.host import Host
from epical.engine.messages import Effects, EndOfInput, Input, Refusal
from epical.engine.scorer import score_in_turn
from epical.engine.status import Status
from epical.errors import EpicalError
from epical.events.absent import FirstEvents, absent_fields
from epical.events.images.failures import ImagesOutOfReachError
from epical.features.reader import EventBatch, EventReader
from epical.history.keeper import Keeper
from epical.monitoring.vitals import OracleVitals, Vitals
from epical.runtime.adapter_state import AdapterState
from epical.runtime.backoff import Retries
from epical.runtime.encoding import EncodingAhead
from epical.runtime.guidelines import Guidelines
from epical.runtime.inbox import Submission, UnavailableError
from epical.runtime.labels import Labels, Request
from epical.runtime.rereading import Rereading
from epical.runtime.session import Handover, Session
from epical.runtime.spare_cores import SpareCores
from epical.runtime.warm_start import WarmStart
from epical.state.table import StateTable
from epical.task.schema import Task
from epical.transport.contract import Transport, TransportError
from oracle_adapters import Oracle
from oracle_adapters.desk import Desk

_RESUBMIT_SECONDS = 5
_MAX_LAG_RECORDS = 2000
"""A second pass waits while more live events do."""

WAIT_SECONDS = 0.025
"""How long an answer may wait while the transport is polled."""
TICK_SECONDS = 0.5
"""How often an idle core is told the time."""

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class Runtime:
    """`run` blocks the stream's thread. The other methods are for any thread, and raise
    UnavailableError while the service is starting, restoring or stopped."""

    def __init__(
        self,
        task: Task,
        reader: EventReader,
        transport: Transport,
        vitals: Vitals | None = None,
        seed: int | None = 0,
        warm_starts: Sequence[WarmStart] = (),
        engine: type[Engine] = Engine,
    ):
        """With None for a `seed`, the audits are drawn from a secret, which the state keeps."""
        self.task_file = task
        self.task = task
        """With the labels in force, once the state has been read."""
        self.vitals = vitals or Vitals()
        self.vitals.oracles = {oracle.name: OracleVitals() for oracle in task.oracles}
        self.stopping = self.settled = False
        self.waits_for_shelf = False
        """Whether a file that is settled stays open while people could still decide shelved events."""
        self.stays_open = False
        """Whether it stays open in any case."""
        self._open_until = 0.0
        self.history: Keeper | None = None
        """Only a run with a labelling page has one."""
        self.spare_cores: SpareCores | None = None
        self.first_status: Status | None = None
        self.last_status: Status | None = None
        self.first_inputs: list[Input] = []
        """Committed once, when the state has been read."""
        self.on_restore: Callable[[AdapterState], None] = lambda _: None
        """Gets the labelling page's state after each restore. Changes to it join the next commit."""
        self.reader, self._transport, self._seed, self._warm_starts = reader, transport, seed, warm_starts
        self._session: Session | None = None
        self._engine, self._changing_labels = engine, threading.Lock()
        self.sample: FirstEvents | None = FirstEvents()
        """It shows fields that the task names in vain. A caller that has checked them sets it to None."""
        self._retries = Retries(self.vitals, lambda: self.stopping)

    def submit(self, inputs: Sequence[Input]) -> list[Refusal]:
        """Return once the inputs are durable, with those that changed nothing."""
        return self._current().inbox.submit(inputs)

    def save(self, oracle: str) -> None:
        """Return once this adapter's state and the page's are durable."""
        session = self._current()
        session.inbox.submit([], session.adapter_states[oracle].take_changes)

    def inspect(self, look: Callable[[Engine], Result]) -> Result:
        """Run `look` between two commits. It holds the stream up, so keep it short."""
        return self._current().inspect(look)

    @property
    def guidelines(self) -> Guidelines:
        return self._current().guidelines

    @property
    def labels(self) -> Labels:
        return self._current().labels

    @property
    def page_state(self) -> AdapterState:
        """Changes to it join the next commit. Each restore makes a new one, so don't keep it."""
        return self._current().page_state

    def change_labels(self, request: Request) -> None:
        """Return once the change is durable. Raises UsageError if it cannot be made."""
        with self._changing_labels:
            session = self._current()
            if session.labels.is_news(request):
                durable = session.ask_for(request)
                session.inbox.require_open()  # Otherwise nobody will see the request.
                with suppress(UnavailableError):  # The session may end for this very change meanwhile.
                    session.inbox.submit([])
                durable.result()

    def require_running(self) -> None:
        self._current()

    def adapters(self) -> dict[str, Oracle]:
        """By name, in the chain's order. Each restore builds new ones, so don't keep them."""
        workers = self._current().workers
        desks = [worker for worker in workers.values() if isinstance(worker.adapter, Desk)]
        if not all(desk.resubmitted.wait(_RESUBMIT_SECONDS) for desk in desks):
            raise UnavailableError
        return {name: worker.adapter for name, worker in workers.items()}

    def linger(self, seconds: float) -> None:
        """Keep a file that is settled open for so long from now."""
        self._open_until = time.monotonic() + seconds

    def stop(self) -> None:
        """Make `run` return after the commit in hand. Safe in a signal handler."""
        self.stopping = True

    def run(self, watch: Callable[[Status], None] = lambda _: None) -> Status | None:
        """Go on until the input is settled or `stop` is called. `watch` sees the status after each commit.

        Return the last status, or None if stopped before the state could be read.
        """
        while not self.stopping:
            try:
                return self._run_sessions(watch)
            except TransportError as error:
                self._retries.back_off(error)
            except ImagesOutOfReachError as error:  # The encoder fetches an image again that it has let go.
                if self._transport.finite:
                    raise
                self._retries.back_off(error)
        return None

    def _open_engine(self, task: Task, table: StateTable, encoding: EncodingAhead | None) -> Engine:
        transport = self._transport
        if self.spare_cores:
            self.spare_cores.adopt(task)
        host = Host(
            # With nobody to keep waiting, a file fits at once, so that its seed fixes the run.
            fits_at_once=transport.finite and all(oracle.pure for oracle in self.task.oracles),
            pool_rows=transport.pool_rows if transport.is_whole else None,
            keeps_all_ids=transport.keeps_all_ids,
            rereads=transport.can_reread,
            score_blocks=self.spare_cores.scores if self.spare_cores else score_in_turn,
        )
        if encoding:
            host = host._replace(attempt=encoding.attempt)
        return self._engine(task, self.reader, self._seed or 0, table, host)

    def _run_sessions(self, watch: Callable[[Status], None]) -> Status:
        """One, and another after each change of the labels."""
        taken_over = session = None
        try:
            while True:
                session = self._open_session(taken_over)
                self._begin(session, taken_over)
                self._stream(session, watch)
                session.wind_down()
                if self.stopping or not session.handover:
                    return session.status
                session.commit([], [])  # A run that keeps no state writes it to the table only now.
                self._close_session()
                taken_over, self.settled = session.handover, False
        finally:
            self.vitals.problem, self.vitals.status = "not running", None
            self._close_session()
            for handover in (taken_over, session.handover if session else None):
                if handover and not handover.durable.done():
                    handover.durable.set_exception(UnavailableError())
            self._transport.close()

    def _open_session(self, taken_over: Handover | None) -> Session:
        self.vitals.restoring_since = time.monotonic()
        parts = self.reader, self._transport, self.vitals, self._seed, self._open_engine, self.history
        session = Session(self.task_file, *parts, taken_over)
        self.task, self._session = session.labels.task, session
        self.vitals.restored()
        return session

    def _begin(self, session: Session, taken_over: Handover | None) -> None:
        self.on_restore(session.page_state)
        if taken_over:
            session.commit([], [])
            taken_over.durable.set_result(None)
        elif self._warm_starts:
            session.learn_once(self._warm_starts)
        self.first_status = self.first_status or session.status
        if self.first_inputs:
            session.commit([Submission(self.first_inputs, {})], [])
            self.first_inputs = []

    def _close_session(self) -> None:
        dropped, self._session = self._session, None
        if dropped:
            dropped.close()

    def _stream(self, session: Session, watch: Callable[[Status], None]) -> None:
        next_tick = committed_at = 0.0

        def is_wanted_back() -> bool:
            return self.stopping or time.monotonic() >= committed_at + TICK_SECONDS

        while not (self.stopping or session.handover):
            session.encode_waiting(is_wanted_back)
            limit = self._events_to_read(session)
            rereading = self._rereading_with_work(session)
            wait_seconds = min(WAIT_SECONDS, rereading.rest_seconds) if rereading else WAIT_SECONDS
            # Before the poll, so that no live event is held up by a slice that begins after it has come.
            reread = rereading.take() if rereading else []
            polled = self._transport.poll(limit, 0 if reread else wait_seconds) if limit else []
            session.encode_new(polled)  # Answers that come meanwhile join this commit.
            submissions = session.inbox.take(0 if limit or not next_tick else wait_seconds)
            # An empty poll may still have moved the position, which the next tick commits.
            is_due = session.fitter.is_done or time.monotonic() >= next_tick
            if not (polled or reread or submissions or is_due or (limit and self._ended)):
                continue
            effects = session.commit(submissions, [*polled, EndOfInput()] if self._ended else polled, reread)
            committed_at = time.monotonic()
            next_tick = 0.0 if self._ended and effects != Effects() else committed_at + TICK_SECONDS
            self._retries.succeeded()
            if session.workers or not self._transport.finite:  # A simulation's summary comes soon enough.
                self._name_absent_fields(polled)
            watch(session.status)
            was_settled = self.settled
            self.last_status = status = session.status
            is_busy = status.fitting or status.open_queries or effects.has_more
            self.settled = self._ended and not (is_busy or self._rereading_with_work(session))
            is_kept_open = self.stays_open or time.monotonic() < self._open_until
            if self.settled and not (is_kept_open or (self.waits_for_shelf and status.shelved)):
                return
            if self.settled and not was_settled and status.shelved:
                log.info(
                    "No question is left. Decide the shelf on the page, or press Ctrl-C to leave it for later"
                )

    def _rereading_with_work(self, session: Session) -> Rereading | None:
        lag, rereading = self.vitals.lag, session.rereading
        is_free = lag["events"] + lag["referrals"] <= _MAX_LAG_RECORDS
        return rereading if rereading and is_free and rereading.has_work else None

    def _name_absent_fields(self, polled: Sequence[Input]) -> None:
        """Once, when the sample is full or the stream first pauses."""
        if self.sample is None:
            return
        events = [event for batch in polled if isinstance(batch, EventBatch) for event in batch.events]
        self.sample.add(events)
        if self.sample.is_full or (self.sample.events and not events):
            for sentence in absent_fields(self.task.input, self.sample.events, self.task.oracles):
                log.warning("%s", sentence)
            self.sample = None

    @property
    def _ended(self) -> bool:
        return self._transport.exhausted

    def _events_to_read(self, session: Session) -> int:
        """A file waits for the oracles, and a topic never does."""
        if not self._transport.finite or not (session.workers or self._ended):
            return session.batch_size.events
        for name, oracle in self.vitals.oracles.items():
            if oracle.is_fatal:
                raise EpicalError(f"oracle {name} cannot answer: {oracle.problem}")
        if self._ended:
            return 0
        # A simulated oracle answers by event number, so waiting for it would never end.
        awaited = any(session.status.oracles[name].open_queries for name in session.workers)
        return min(session.batch_size.events, max(session.room, 0 if awaited else 1))

    def _current(self) -> Session:
        if session := self._session:
            return session
        raise UnavailableError
