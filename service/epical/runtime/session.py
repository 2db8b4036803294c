"""All that is in memory between one restore and the next, and the one commit routine."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import TypeVar

from epical.engine.engine import Engine
from epical.engine.messages import Descriptions, Effects, Input
from epical.errors import UsageError
from epical.features.reader import EventReader
from epical.history.keeper import Keeper
from epical.monitoring.vitals import Vitals
from epical.randomness import new_secret
from epical.runtime.adapter_state import AdapterState
from epical.runtime.batching import BatchSize
from epical.runtime.encoding import EncodingAhead
from epical.runtime.fitting import Fitter
from epical.runtime.guidelines import Guidelines
from epical.runtime.inbox import Inbox, Submission, UnavailableError
from epical.runtime.labels import Labels, Request
from epical.runtime.rereading import Rereading
from epical.runtime.warm_start import WarmStart
from epical.runtime.worker import Worker
from epical.state.table import StateTable
from epical.task.schema import Task
from epical.transport.contract import POSITION_KEY, Transport
from oracle_adapters import Decline, Oracle, OracleError, OracleSettings, Reply
from oracle_adapters.contract import require_whole_labels

WARM_START_KEY = "transport/warm_start"
PAGE_PREFIX = "transport/page/"
ADAPTER_STOP_SECONDS = 5

Result = TypeVar("Result")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Handover:
    """A change of the labels ends a session. The next takes over its table, and the transport stays open.

    Its first commit stores the change and all that follows from it, so a crash leaves both or neither.
    """

    request: Request
    table: StateTable
    durable: Future[None] = field(default_factory=Future)


class Session:
    def __init__(
        self,
        file: Task,
        reader: EventReader,
        transport: Transport,
        vitals: Vitals,
        seed: int | None,
        open_engine: Callable[[Task, StateTable, EncodingAhead | None], Engine],
        history: Keeper | None,
        taken_over: Handover | None = None,
    ):
        """`file` is the task as its file has it."""
        self._transport, self._vitals, self._seed = transport, vitals, seed or 0
        self._table = stored = taken_over.table if taken_over else transport.open().open(file)
        self.handover: Handover | None = None
        self.page_state = AdapterState(PAGE_PREFIX, stored)
        request = taken_over.request if taken_over else None
        self.labels = Labels(file, self.page_state, time.time(), request)
        self._task = task = self.labels.task
        # Where nobody can be waiting, the step itself encodes what it needs.
        is_attended = history or not all(oracle.pure for oracle in task.oracles)
        self._encoding = EncodingAhead(reader) if is_attended else None
        self._encoding_seconds = 0.0
        """That the last batch of events took, before its commit."""
        self._engine = open_engine(task, stored, self._encoding)
        self.labels.report()
        if seed is None:
            self._engine.conceal_audits(new_secret())
        self.fitter = Fitter()
        if not taken_over:
            transport.seek(stored.get(POSITION_KEY))
        transport.adopt(task)
        self._past = past = transport.past(task, reader, stored)
        self.rereading = Rereading(self._engine, past, is_file=transport.finite) if past else None
        self._warm_start_digest = stored.get(WARM_START_KEY)
        self._lock = threading.RLock()
        self._all_durable = True
        self.status = self._engine.status()
        self.inbox = Inbox()
        is_pool = transport.is_whole and task.suits_pool
        self.batch_size = BatchSize(reader.encoding if is_attended and not is_pool else None)
        self.guidelines = Guidelines(task, self.page_state)
        if request and request.description:
            self.guidelines.describe(request.edit.label, request.description, request.by, time.time())
        self._descriptions: dict[str, str] | None = None
        """As the core was last given them."""
        self._history = history
        if history:
            history.open(self._engine)
        self.adapter_states = {one.name: AdapterState(f"adapter/{one.name}/", stored) for one in task.oracles}
        self.workers = {
            oracle.name: self._build_worker(oracle, self.adapter_states[oracle.name])
            for oracle in task.oracles
            if not oracle.pure
        }
        self._hand_over(Effects(queries=(queries := self._engine.open_queries())))
        on_topics = {oracle.name for oracle in task.oracles if oracle.kind == "topic"}
        self._outdated_queries = [query for query in queries if taken_over and query.oracle in on_topics]
        """Their records list the labels, so they are written again."""
        for worker in self.workers.values():
            worker.start()

    def commit(
        self, submissions: Sequence[Submission], polled: Sequence[Input], reread: Sequence[Input] = ()
    ) -> Effects:
        """If any step raises, memory may be ahead of the store, and this session must be dropped."""
        with self._lock:
            self._all_durable = False

            # 1. Step the core. What was read again goes first, as it is true only of the last commit.
            # Then come the descriptions and the answers, so that the new events meet the newest model.
            now, started = time.time(), time.monotonic()
            effects = self._engine.step(reread, now) if reread else Effects()
            reread_seconds = time.monotonic() - started
            changes = self.page_state.take_changes()
            if (descriptions := self.guidelines.current.descriptions) != self._descriptions:
                _add(effects, self._engine.step([Descriptions(descriptions)], now))
                self._descriptions = descriptions
            for submission in submissions:
                stepped = self._engine.step(submission.inputs, now)
                submission.refusals = stepped.refusals
                changes |= submission.changes
                _add(effects, stepped)
            started = time.monotonic()
            _add(effects, self._engine.step([*self.fitter.take(), *polled], now))
            self.batch_size.adapt(polled, self._encoding_seconds + time.monotonic() - started)

            # 2. Seal what changed: the page's and adapters' state, the core's, and the input position.
            if self._transport.keeps_state or self.handover:
                self._engine.save()
                changes |= self._past.changes(now) if self._past else {}
                changes[POSITION_KEY] = self._transport.position()
            self._table.write(changes)
            records = self._table.take_changes()

            # 3. Make the effects and those records durable together.
            if records or effects != Effects():
                again, self._outdated_queries = self._outdated_queries, []
                with self._vitals.committing():
                    self._transport.commit(replace(effects, queries=again + effects.queries), records)
            if self._history:
                self._history.follow(_accepted(submissions, polled, effects), now)
            if self.rereading:
                self.rereading.follow(reread, polled, effects, reread_seconds)
            self._all_durable = True
            self._vitals.status = self.status = self._engine.status()
            self._vitals.state_bytes = self._table.totals.size

        # 4. Only now may an adapter hear of a query, or a person that their answer is saved.
        self._hand_over(effects)
        for proof in () if self._transport.finite else effects.proofs:
            figures = proof.number, proof.obstacle or proof.verdict, 100 * proof.bound, proof.events
            log.info("Proof %d has ended (%s): at most %.1f%% of %d labels are wrong", *figures)
        self.inbox.acknowledge()
        if effects.fit:
            self.fitter.start(effects.fit)
        return effects

    def encode_new(self, polled: Sequence[Input]) -> None:
        """Before their commit, which the page has to wait for."""
        if not (polled and self._encoding and self._engine.reader.embed):
            return
        started, learner = time.monotonic(), self._engine.learner
        with self._lock:
            batches, is_warming_up = self._engine.views_to_score(polled), learner.warming_up
            models = [model for model in (learner.predictor, learner.guard) if model]
        for views in batches:
            if is_warming_up:  # All become cases, which the first model would otherwise meet in one step.
                views.encode()
            else:
                self._encoding.encode_for(models, views)
        self._encoding_seconds = time.monotonic() - started

    def encode_waiting(self, is_wanted_back: Callable[[], bool]) -> None:
        """Encode the rows that a pool waits for, until there is something to commit."""
        while self._encoding and self._encoding.has_work:
            self._encoding.encode_some()
            if self.inbox.has_submissions or self.fitter.is_done or is_wanted_back():
                return

    def learn_once(self, warm_starts: Sequence[WarmStart]) -> None:
        named = [each.named() for each in warm_starts]
        digest = b"".join(each.digest for each in named)
        # What was learned as evidence is learned again once it is trusted, but not the other way round.
        mark = digest + b"?" * any(each.labels.unchecked for each in named)
        if self._warm_start_digest not in (digest, mark):
            self.commit([Submission([each.labels for each in named], {WARM_START_KEY: mark})], [])
            self.fitter.wait()  # or the first events would meet a model that knows nothing

    def ask_for(self, request: Request) -> Future[None]:
        """The runtime makes the change after the next commit."""
        self.handover = handover = Handover(request, self._table)
        return handover.durable

    def inspect(self, look: Callable[[Engine], Result]) -> Result:
        with self._lock:
            if not self._all_durable:
                raise UnavailableError
            return look(self._engine)

    @property
    def room(self) -> int:
        return self.inspect(lambda engine: engine.room)

    def wind_down(self) -> None:
        """Stop the adapters, and commit whatever they still bring."""
        for worker in self.workers.values():
            worker.stop()
        deadline = time.monotonic() + ADAPTER_STOP_SECONDS
        while any(worker.is_alive() for worker in self.workers.values()) and time.monotonic() < deadline:
            if submissions := self.inbox.take(0.01):
                self.commit(submissions, [])
        if self._history:
            self._history.flush()

    def close(self) -> None:
        self.inbox.close()
        if self.rereading:
            self.rereading.close()
        for worker in self.workers.values():
            worker.stop()
        deadline = time.monotonic() + ADAPTER_STOP_SECONDS
        for worker in self.workers.values():
            worker.join(deadline - time.monotonic())
        with self._lock:
            self._all_durable = False

    def _hand_over(self, effects: Effects) -> None:
        for name, worker in self.workers.items():
            queries = [query for query in effects.queries if query.oracle == name]
            withdrawn = [query_id for oracle, query_id in effects.withdrawn if oracle == name]
            if queries or withdrawn or effects.priorities:
                worker.hand_over(queries, withdrawn, effects.priorities)

    def _build_worker(self, oracle: OracleSettings, state: AdapterState) -> Worker:
        form = self._task.form

        @lru_cache(maxsize=100)
        def explain_once(reason: str) -> None:
            log.warning("Oracle %s declined a query: %s", oracle.name, reason)

        def commit(replies: Sequence[Reply]) -> list[str]:
            require_whole_labels(replies, form)
            for reply in replies:
                if isinstance(reply, Decline):
                    explain_once(reply.reason)
            refused = [refusal.input for refusal in self.inbox.submit(replies, state.take_changes)]
            return [reply.query_id for reply in replies if reply in refused]

        def commit_if_any(replies: Sequence[Reply]) -> None:
            if replies or state.changed:
                commit(replies)

        def guidelines() -> list[str]:
            return [*self.guidelines.lines(), *self.inspect(lambda engine: engine.browser.reasons())]

        task = self._task
        context = task.oracle_context(self._seed, state, guidelines, commit)
        try:
            adapter = oracle.build(context)
        except OracleError as error:
            raise UsageError(f"oracle {oracle.name}: {error}") from None
        assert isinstance(adapter, Oracle)
        vitals = self._vitals.oracles[oracle.name]
        vitals.is_fatal = False
        pass_on = None if oracle is task.oracles[-1] else partial(self._pass_on, oracle.name)
        return Worker(oracle.name, adapter, vitals, commit_if_any, pass_on)

    def _pass_on(self, oracle: str, reason: str) -> None:
        query_ids = [query.id for query in self.inspect(Engine.open_queries) if query.oracle == oracle]
        self.inbox.submit([Decline(query_id, reason) for query_id in query_ids])
        self.workers[oracle].hand_over([], query_ids)


def _accepted(submissions: Sequence[Submission], polled: Sequence[Input], effects: Effects) -> list[Input]:
    refused = {id(refusal.input) for refusal in effects.refusals}
    inputs = [*(given for submission in submissions for given in submission.inputs), *polled]
    return [given for given in inputs if id(given) not in refused]


def _add(effects: Effects, more: Effects) -> None:
    effects.labels += more.labels
    effects.queries += more.queries
    effects.withdrawn += more.withdrawn
    effects.priorities |= more.priorities
    effects.rejections += more.rejections
    effects.refusals += more.refusals
    effects.broadcasts += more.broadcasts
    effects.proofs += more.proofs
    effects.fit = effects.fit or more.fit
    effects.has_more |= more.has_more
