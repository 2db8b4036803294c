"""The core's one door: inputs and the time go in, effects and changed state come out.

Nothing depends on how events are cut into batches. Upkeep runs at fixed event counts, and chance is a
counted sequence. So the same inputs and seed give the same effects, also across a stop and a restore.
"""

from collections.abc import Callable, Iterable
from io import BytesIO
from types import MappingProxyType
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from oracle_adapters import Query, Reply
from service.engine import epiphany, intake, moves, replies, report, review
from service.engine.core import Core
from service.engine.decisions import Decisions
from service.engine.messages import (
    Correction,
    Effects,
    EndOfInput,
    Erasure,
    GroupDecision,
    Input,
    KnownLabels,
    Refusal,
    Reversal,
)
from service.engine.scorer import Action
from service.engine.status import Status
from service.events.columns import Columns
from service.events.event import Event
from service.features.reader import EventBatch, EventReader
from service.features.vectors import Vectors
from service.state.codec import Changes, Stored
from service.task.schema import Task

TICK_EVENTS = 100
_TICKS_PER_FIT = 5


class Engine:
    """`on_query` is told the replies so far, each time that one from a simulated oracle has been learned."""

    def __init__(
        self,
        task: Task,
        reader: EventReader,
        seed: int = 0,
        stored: Stored = MappingProxyType({}),
        on_query: Callable[[int], None] | None = None,
    ):
        self.core = Core(task, reader, seed, stored)
        self.decisions = Decisions(self.core, stored)
        self.core.router.build_simulated(seed, self.core.state.simulated, self.guidelines)
        self._learns_imputed = task.learner.rule.imputed_weight > 0
        self._on_query = on_query
        self._upkeep_at = 0
        self._budget_is_new = self.core.task_changed

    def step(self, inputs: Iterable[Input], now: float) -> Effects:
        core = self.core
        core.router.now = now
        core.budget.set_time(now)
        for given in inputs:
            if isinstance(given, EventBatch):
                self._take_events(given)
            else:
                self._refuse(self._take(given))
                self._upkeep()
        while overdue := core.router.overdue():
            for case in overdue:
                if case.open_question:
                    replies.time_out(core, case)
            self._after_reply()
            self._upkeep()
        if (core.task.budget.rate is not None or self._budget_is_new) and review.spend(core):
            self._upkeep()
        self._budget_is_new = False
        return core.publisher.take_effects()

    def changes(self) -> Changes:
        """The keyed state that has changed since the last call. None deletes a key."""
        return self.core.changes() | self.decisions.changes()

    def status(self) -> Status:
        return report.status(self.core)

    def open_queries(self) -> list[Query]:
        router = self.core.router
        waiting = (router.open[name] for name in router.chain if name not in router.simulated)
        return [router.query(case) for cases in waiting for case in cases.values()]

    @property
    def room(self) -> int:
        """How many more events may be asked about before the queue is full."""
        return self.core.budget.queue_room(self.core.router.open_count)

    def guidelines(self) -> list[str]:
        return self.decisions.guidelines()

    def predict(self, vectors: Vectors) -> NDArray[np.intp]:
        return self.core.scorer.weights.predict(vectors)

    def weights(self) -> NDArray[np.float32]:
        return self.core.scorer.weights.values

    def model_bytes(self) -> bytes:
        """A Vowpal Wabbit model. For more than two labels, a zip of one a label, numbered in their order."""
        models = self.core.learner.model.snapshot().models
        if len(models) == 1:
            return models[0]
        with ZipFile(file := BytesIO(), "w") as archive:
            for number, model in enumerate(models):
                archive.writestr(f"{number}.vw", model)
        return file.getvalue()

    def _take_events(self, batch: EventBatch) -> None:
        """Most events are simply imputed, and those are taken in runs. The effects are the same."""
        counts = self.core.counts
        self.core.publisher.effects.rejections += batch.rejections
        counts.rejections.update(rejection.reason for rejection in batch.rejections)
        events, vectors = Columns.of(Event, batch.events), batch.vectors
        row, end, in_run = 0, len(events), True
        while row < end:
            if in_run and (taken := self._impute_run(events, vectors, row)):
                row += taken
            else:
                in_run = self._take_event(events[row], vectors, row)
                row += 1
            if counts.events >= self._upkeep_at:
                self._upkeep()

    def _impute_run(self, events: Columns[Event], vectors: Vectors, row: int) -> int:
        """Impute from `row` on, until upkeep is due or an event needs more. Return how many."""
        core, scorer = self.core, self.core.scorer
        most = self._upkeep_at - core.counts.events
        if most <= 0 or self._learns_imputed:
            return 0
        if not (sure := scorer.count_sure(vectors, row, most, core.counts.events)):
            return 0
        run = events[row : row + sure]
        scores = scorer.impute_run(row, intake.count_new(core, run))
        if taken := len(scores):
            core.counts.events += taken
            core.publisher.impute_run(run if taken == sure else run[:taken], scores, scorer.model_version)
        return taken

    def _take_event(self, event: Event, vectors: Vectors, row: int) -> bool:
        """Return whether it was simply imputed."""
        core, book, scorer = self.core, self.core.book, self.core.scorer
        is_known = event.id in core.ids.places or event.id in book.by_event_id
        if is_known and intake.settle_known_id(core, event):
            self._upkeep_at = 0
            return False
        core.counts.events += 1
        score = scorer.score_row(vectors, row)
        if event.digest in book.by_content:
            moves.follow(core, book.add(event, None), book.by_content[event.digest][0], score)
            return False
        if (action := scorer.judge(score, core.counts.events)) is not Action.IMPUTE:
            moves.place(core, book.add(event, vectors.row(row)), score, action)
            self._upkeep_at = 0
            return False
        core.publisher.guess(event, "imputed", score, scorer.model_version)
        if self._learns_imputed:
            core.learner.learn_imputed(vectors.row(row), score.label)
            core.steer()
        return True

    def _take(self, given: Input) -> Refusal | None:
        core, refusal = self.core, None
        match given:
            case Erasure():
                intake.erase(core, given)
            case EndOfInput():
                self._finish()
            case KnownLabels():
                refusal = intake.warm_start(core, given)
                self._after_reply()
            case Correction():
                refusal = self.decisions.correct(given)
                self._after_reply()
            case GroupDecision() | Reversal():
                decisions = self.decisions
                refusal = decisions.reverse(given) if isinstance(given, Reversal) else decisions.decide(given)
                self._after_reply(review_now=True)
            case _:
                assert isinstance(given, Reply)
                refusal = replies.take_reply(core, given)
                self._after_reply()
        return refusal

    def _after_reply(self, *, review_now: bool = False) -> None:
        """People answer whether or not events flow, so their answers must drive the upkeep too."""
        core = self.core
        core.state.backlog.replies_since_review += 1
        lifted = epiphany.conclude(core)
        core.steer()
        if review_now or lifted:
            review.review(core)
        else:
            review.review_if_due(core)
        review.spend(core)

    def _upkeep(self) -> None:
        core, counts = self.core, self.core.counts
        self._deliver()
        if counts.events >= counts.ticked_events + TICK_EVENTS:
            self._tick(counts.events - counts.ticked_events)
            self._deliver()
        next_tick = counts.ticked_events + TICK_EVENTS
        self._upkeep_at = min(next_tick, core.router.next_due_event() or next_tick)

    def _tick(self, events: int) -> None:
        core = self.core
        core.counts.ticked_events += events
        core.state.backlog.events_since_review += events
        core.budget.pass_events(events)
        core.steering.pass_events(events)
        core.steer(refit=core.counts.events // TICK_EVENTS % _TICKS_PER_FIT == 0)
        epiphany.probe_if_due(core)
        review.review_if_due(core)
        review.spend(core)
        report.sample_if_due(core)

    def _deliver(self, *, all_now: bool = False) -> None:
        core = self.core
        for reply in core.router.simulated_replies(all_now=all_now):
            self._refuse(replies.take_reply(core, reply))
            lifted = epiphany.conclude(core)
            core.steer()
            if lifted:
                review.review(core)
            if self._on_query:
                self._on_query(core.counts.queries - core.router.open_count)

    def _finish(self) -> None:
        core = self.core
        self._deliver(all_now=True)
        if len(core.router.simulated) == len(core.router.chain):
            epiphany.probe_if_due(core, at_end=True)
            self._deliver(all_now=True)
        # While people still have queries, their replies bring the reviews on.
        while not core.router.backlog and core.state.backlog.finished_version != core.scorer.model_version:
            core.state.backlog.finished_version = core.scorer.model_version
            review.review(core, final=True)
            while review.spend(core):
                self._deliver(all_now=True)
            self._deliver(all_now=True)

    def _refuse(self, refusal: Refusal | None) -> None:
        if refusal:
            self.core.counts.refusals[refusal.reason] += 1
            self.core.publisher.effects.refusals.append(refusal)
