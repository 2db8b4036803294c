"""Plays a trial as `epical label` would, on a simulated clock. Only this file knows the runtime."""

from collections.abc import Callable, Sequence
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import orjson

from benchmarks.conditions.measures import Figures, Observer
from benchmarks.conditions.oracles import SteppedWorker, Team, recorded_model
from benchmarks.conditions.trial import Trial
from benchmarks.data_sets import Row
from benchmarks.stand_ins import Clock, SlowFits, without_threads
from benchmarks.vectors import remembered_vectors
from epical.cli.labelling import labelling
from epical.cli.summary import report
from epical.cores import one_blas_thread
from epical.features.build import build_reader
from epical.runtime.warm_start import read_warm_start
from epical.task.schema import Task
from epical.transport.rows import Rows, open_rows
from oracle_adapters import Oracle
from oracle_adapters.desk import Desk

FIT_SECONDS = 1.0
IDLE_SECONDS = 1.0
"""How far the clock moves when the runtime has nothing to do."""
STALLED_SECONDS = 1800
EVENTS_A_SECOND = 10
"""Of a stream that people answer."""
EVENTS_A_LOOK = 250


class StalledError(Exception):
    """The run neither ends nor gets any further."""


def play(trial: Trial, observer: Observer | None = None) -> Figures:
    """Raises StalledError, or whatever the product raises."""
    task, observer, world = Task.model_validate(trial.task), observer or Observer(trial), _World(trial)
    reader = build_reader(task.input, task.hidden_fields)
    with (
        TemporaryDirectory() as folder,
        one_blas_thread(),
        remembered_vectors(),
        patch("httpx.HTTPTransport.handle_request", recorded_model(trial).handle_request),
        without_threads(world.clock, world.fits, world.step, {"runtime.session.Worker": world.add_worker}),
    ):
        rows = open_rows(_write(Path(folder, "events.jsonl"), trial.rows), task)
        if trial.in_order:
            world.pace(rows)
        known_file = _write(Path(folder, "known.jsonl"), trial.known)
        warm_start = read_warm_start(known_file, "label", task, reader) if trial.known else None
        options = {"seed": trial.seed, "in_order": trial.in_order, "warm_start": warm_start}
        with labelling(task, reader, rows, None, destinations=[_Records(observer)], **options) as run:
            run.runtime.spare_cores, run.runtime.waits_for_shelf = None, False

            def watch(status: Any) -> None:
                observer.read_report(report(status, task))
                world.note_progress(observer.progress)

            watch(run.runtime.run(watch))
    return observer.figures() | {"idle": world.team.idle_share if world.team else None}


class _World:
    """All that would run beside the stream's thread."""

    def __init__(self, trial: Trial):
        self.clock, self.fits = Clock(), SlowFits(lambda: FIT_SECONDS)
        self.team: Team | None = None
        self._trial = trial
        self._workers: list[SteppedWorker] = []
        self._began_at = self._stepped_at = self._progressed_at = self.clock.now
        self._progress: object = None

    def add_worker(
        self, name: str, adapter: Oracle, vitals: object, commit: Callable[..., None], *_: object
    ) -> SteppedWorker:
        self._workers.append(worker := SteppedWorker(adapter, commit))
        if isinstance(adapter, Desk):
            self.team = Team(self._trial, adapter, worker.event_ids)
        return worker

    def step(self, wait_seconds: float) -> Sequence[Any]:
        if wait_seconds:
            self.clock.sleep(IDLE_SECONDS)
        now = self.clock.now
        if now > self._progressed_at + STALLED_SECONDS:
            raise StalledError(f"no event, answer or record for {STALLED_SECONDS} simulated seconds")
        elapsed, self._stepped_at = now - self._stepped_at, now
        self.fits.step(elapsed)
        for worker in self._workers:
            worker.step(now)
        if self.team:
            self.team.step(now, elapsed)
        return ()

    def note_progress(self, progress: object) -> None:
        if progress != self._progress:
            self._progress, self._progressed_at = progress, self.clock.now

    def pace(self, rows: Rows) -> None:
        """Rows come a few at a time, so that the report is read often. For people they come by the clock."""
        take, taken = rows.take, 0

        def waiting() -> int:
            if taken >= (self._trial.burst_after or inf):
                return EVENTS_A_LOOK
            return EVENTS_A_SECOND * int(self.clock.now - self._began_at) - taken

        def take_paced(limit: int, wait_seconds: float) -> Sequence[Any]:
            nonlocal taken
            if self.team and not waiting():
                self.clock.sleep(IDLE_SECONDS)
            some = take(min(limit, EVENTS_A_LOOK, waiting() if self.team else limit), wait_seconds)
            taken += len(some)
            return some

        rows.take = take_paced


class _Records:
    """Stands in for standard output."""

    def __init__(self, observer: Observer):
        self._observer = observer

    def resume(self) -> bytes:
        return b""

    def write(self, records: bytes) -> None:
        for line in records.splitlines():
            self._observer.read_record(orjson.loads(line))


def _write(path: Path, rows: list[Row]) -> Path:
    path.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
    return path
