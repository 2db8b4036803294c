"""One seed's run. Faults, new events and meddling fill its first steps, and then it must come to rest."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.simulated_faults.label_changes import LabelChanges
from benchmarks.simulated_faults.ledger import Ledger, Row, require
from benchmarks.simulated_faults.people import People
from benchmarks.simulated_faults.scenario import Scenario
from benchmarks.simulated_faults.storage import BEFORE_COMMIT, COMMIT_IN_DOUBT, Storage
from benchmarks.stand_ins import Clock, SlowFits, ThreadlessWorker, without_threads
from epical.engine.messages import Effects, Erasure, Input
from epical.engine.status import Status
from epical.features.build import build_reader
from epical.history.keeper import Keeper
from epical.history.words import Words
from epical.runtime.inbox import Submission
from epical.runtime.runtime import Runtime
from epical.runtime.session import Handover, Session
from epical.state import schemas
from epical.state.checksums import MANIFEST_KEY
from epical.state.codec import encode
from epical.task.schema import Task
from epical.transport.contract import TransportError
from oracle_adapters import Query
from tests.support.core import few_cached_answers

BEFORE_HAND_OVER = "crash after a commit, before oracles and people hear of it"
DURING_FIT = "crash between commits, which loses a fit"
FAULTS = (BEFORE_COMMIT, COMMIT_IN_DOUBT, BEFORE_HAND_OVER, DURING_FIT)
_BUSY_STEPS = 90
_MAX_STEPS = 1000
_STEP_SECONDS = 2
_IDLE_STEPS, _IDLE_STEP_SECONDS = 4, 40
"""Longer than anything for which the core waits."""
_FAULT_PROBABILITY = 0.2
_FAULT_PROBABILITY_IN_PASS = 0.35


class Simulation:
    def __init__(self, seed: int, cached_answers: int | None = None):
        self._cached_answers = cached_answers
        self.seed, self.scenario, self.tally = seed, Scenario.of(seed), Counter[str]()
        self.step = 0
        self._random = random = Random(f"simulation {seed}")
        self.ledger = Ledger("human", is_pool=self.scenario.kind == "pool")
        group = self.scenario.undecided_group
        self._people = People(random, self.scenario.asking, self.scenario.table["labels"], group, self.tally)
        self._labels = LabelChanges(random, self._people, self.ledger, group, self.tally)
        self._storage = Storage(self.scenario.kind, self.ledger, random, self._crash_at, self._labels.notice)
        self._clock, self._fits = Clock(), SlowFits(lambda: random.randrange(8))
        self._faults_due: list[str] = []
        self._committed_cases: list[bytes] | None = None
        """As the core had them when it crashed, if all that it knew was durable then."""
        self._session: Session | None = None
        self._not_handed_over: set[str] = set()
        self._coming: list[Row] = []
        self._idle_steps = self._rows_a_step = 0
        self._is_migrating = self._is_changing_labels = False
        self._growth_step = random.randrange(_BUSY_STEPS)

    def run(self) -> None:
        """Raises ViolationError, or whatever the product raises."""
        others = {"runtime.runtime.Session": self._session_class(), "runtime.backoff._random": self._random}
        others["engine.period_calendar.usual_draws"] = lambda _: 2  # so that small periods close too
        stepped = without_threads(self._clock, self._fits, lambda _: self._step(), others)
        with TemporaryDirectory() as folder, few_cached_answers(self._cached_answers), stepped:
            self._coming = self.scenario.prepare(self.seed, self._storage, Path(folder))
            self._rows_a_step = 2 * len(self._coming) // _BUSY_STEPS + 2
            self._people.get_to_know([*self._sent_rows(), *self._coming])
            if self.scenario.is_migrated:
                self._people.decision_ids += ["reversed", "in-force"]
                self._faults_due = [BEFORE_COMMIT, self._random.choice(FAULTS[:3])]
            if self._storage.finite:
                self._produce(len(self._coming) * 3 // 4)
            status = None
            while not (status and self._is_at_rest):
                status = self._run_service(Path(folder, "history.sqlite"))
        self.ledger.check_end(status, self._labels.flat_names, self._storage.state)
        self.tally.update(self.ledger.counts, records=len(self.ledger.records))
        self.tally.update(
            f"ids that end {each.get('reason', each['source'])}" for each in self.ledger.newest.values()
        )
        self.tally[f"faults with {self.scenario.asking.kind}"] += self.tally["faults"]
        self.tally["second passes"] += status.relabelling.passes
        self.tally.update(f"proofs that end {each.obstacle or each.verdict}" for each in status.proofs)
        self.tally["periods mended"] += sum(each.mends > 0 for each in status.proofs)
        self.tally["queries timed out"] += sum(oracle.timeouts for oracle in status.oracles.values())

    @property
    def _is_busy(self) -> bool:
        return self.step < _BUSY_STEPS

    @property
    def _is_at_rest(self) -> bool:
        return self._idle_steps >= _IDLE_STEPS

    def _run_service(self, history_file: Path) -> Status | None:
        task = Task.model_validate(self.scenario.table | self._labels.file_keys)
        self._labels.begin_run()
        self._committed_cases = None  # a new task changes them
        reader = build_reader(task.input, task.hidden_fields)
        self._runtime = Runtime(task, reader, self._storage, seed=self.seed)
        self._runtime.stays_open = True
        with closing(Keeper(history_file, Words(task, reader), None)) as history:
            self._runtime.history = history
            return self._runtime.run(self._watch)

    def _session_class(self) -> type[Session]:
        simulation = self

        class PeoplesWorker(ThreadlessWorker):
            def hand_over(self, queries: list[Query], withdrawn: list[str], priorities: object) -> None:
                simulation._hand_over(queries, withdrawn)

        class WatchedSession(Session):
            def __init__(self, *arguments: Any):
                simulation._lose_memory(is_handover=isinstance(arguments[-1], Handover))
                super().__init__(*arguments)
                simulation._check_restore(self)

            def commit(self, submissions: Sequence[Submission], *inputs: Sequence[Input]) -> Effects:
                simulation._storage.inputs_in_hand = [given for each in submissions for given in each.inputs]
                effects = super().commit(submissions, *inputs)
                if unsaved := simulation._storage.inputs_in_hand:  # they must have changed nothing
                    simulation.ledger.enter_commit(unsaved, [], effects)
                return effects

            def _hand_over(self, effects: Effects) -> None:
                if simulation._session is self:
                    simulation._crash_at(BEFORE_HAND_OVER)
                super()._hand_over(effects)

            def _build_worker(self, *_: object) -> Any:
                return PeoplesWorker()

        return WatchedSession

    def _lose_memory(self, *, is_handover: bool) -> None:
        self._is_changing_labels = is_handover
        if is_handover:  # The next commit holds the change.
            self._committed_cases = None
            self._faults_due += self._random.choice([[], [], *([fault] for fault in FAULTS[:3])])
        self._session = self._fits.running = None
        self._people.desk.clear()

    def _check_restore(self, session: Session) -> None:
        self._session = session
        if not self._is_changing_labels:
            self._labels.check(session.labels.task.labels)
        if self._committed_cases:
            for before, now in zip(self._committed_cases, _cases_of(session), strict=True):
                require(before == now, f"a restore has turned the case {before!r} into {now!r}")
        self._not_handed_over = self.ledger.open_queries - self._people.desk.keys()

    def _hand_over(self, queries: list[Query], withdrawn: list[str]) -> None:
        for query in queries:
            require(query.id in self.ledger.questions, f"an oracle heard of {query.id} before its commit")
        self._people.hand_over(queries, withdrawn)

    def _crash_at(self, place: str) -> None:
        if place not in self._faults_due:
            return
        assert self._session
        self._faults_due.remove(place)
        status = self._session.status
        circumstances = {
            place: True,
            "faults": True,
            "faults during a fit": bool(self._fits.running),
            "faults during a second pass": bool(status.relabelling.running),
            "faults during a pool's proof": bool(status.pool and status.pool.phase == "proving"),
            "faults during a period's proof": bool(status.period and status.period.phase != "open"),
            "faults during a migration": self._is_migrating,
            "faults during a change of the labels": self._is_changing_labels,
        }
        self.tally.update(name for name, holds in circumstances.items() if holds)
        is_durable = place != BEFORE_COMMIT and self._runtime.vitals.status is not None
        self._committed_cases = _cases_of(self._session) if is_durable else None
        raise TransportError(place)

    def _step(self) -> list[Submission]:
        self.step += 1
        self._is_changing_labels = False
        self._is_migrating = b'"format":1' in self._storage.state.get(MANIFEST_KEY, b"")
        require(self.step < _MAX_STEPS, "the run does not end")
        self._clock.sleep(_IDLE_STEP_SECONDS if self._idle_steps else _STEP_SECONDS)
        if self._fits.running:
            self._crash_at(DURING_FIT)
        self.tally["fits"] += self._fits.step()
        self._people.work(is_erratic=self._is_busy)
        if self._is_busy:
            self._disturb()
        elif self._coming:
            self._produce(len(self._coming))
        assert self._session
        self._labels.send(self._session)
        return self._people.submissions(self.ledger)

    def _disturb(self) -> None:
        random, session = self._random, self._session
        assert session
        probability = _FAULT_PROBABILITY_IN_PASS if session.status.relabelling.running else _FAULT_PROBABILITY
        if random.random() < probability:
            self._faults_due.append(random.choice(FAULTS))
        self._runtime.inspect(lambda engine: self._people.meddle(engine, list(self.ledger.newest)))
        if not self._storage.finite:
            self._produce(random.randrange(self._rows_a_step))
        elif self.step == self._growth_step:
            self._produce(len(self._coming))
        if self._labels.consider():
            self._runtime.stop()

    def _produce(self, count: int) -> None:
        """New events, with repeats, edits, copies and, on a topic, erasures of earlier ones."""
        random, rows, sent = self._random, self._storage.rows, self._sent_rows()
        fresh, self._coming = self._coming[:count], self._coming[count:]
        for row in fresh:
            sent.append(row)
            rows.append(row)
            earlier = random.choice(sent[-random.choice([2, 20, len(sent)]) :])
            odd: dict[str, Row | Erasure] = {
                "repeats": earlier,
                "edits": row | {"id": earlier["id"]},
                "copies": earlier | {"id": f"copy{len(rows)}"},
                "tombstones": earlier if self._storage.finite else Erasure(earlier["id"]),
            }
            if random.random() < 0.25:
                [what] = random.choices(list(odd), [1, 1, 4, 1])
                rows.append(odd[what])
                self.tally["edits"] += what == "edits"

    def _sent_rows(self) -> list[Row]:
        return [row for row in self._storage.rows if not isinstance(row, Erasure)]

    def _watch(self, status: Status) -> None:
        """After each commit."""
        assert self._session
        lost = self._not_handed_over & self.ledger.open_queries  # A change of the labels withdraws some.
        require(not lost, f"the open queries {sorted(lost)} were not handed over again")
        self.ledger.check_commit(status)
        records = map(self._session._engine.table.with_prefix, ("core/", "ids/", "sample/"))
        self.ledger.check_periods(status, dict(chain.from_iterable(records)))
        storage, rereading = self._storage, self._session.rereading
        has_work = status.open_queries or status.fitting or (rereading and rereading.has_work)
        has_work = has_work or self._labels.is_waiting
        is_read = storage.rows_committed == len(storage.rows) and not self._coming
        is_settled = self._runtime.settled or not storage.finite
        is_idle = is_read and is_settled and self._people.are_idle and not (has_work or self._is_busy)
        self._idle_steps = self._idle_steps + 1 if is_idle else 0
        if self._is_at_rest or (storage.end < len(storage.rows) and storage.exhausted):
            self._runtime.stop()


def _cases_of(session: Session) -> list[bytes]:
    return [encode(schemas.Case, case) for case in session._engine.book]
