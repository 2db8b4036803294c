"""The core's one door: inputs and the time go in, effects and changed state come out.

Nothing depends on how events are cut into batches. Epochs end at fixed counts, and chance is a counted
sequence. So the same inputs and seed give the same effects, also across a stop and a restore.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import cast

from epical.engine.browsing import Browser
from epical.engine.causes import Causes
from epical.engine.core import Core
from epical.engine.corrections import Corrections
from epical.engine.epochs import Epochs
from epical.engine.host import Host
from epical.engine.intake import Intake
from epical.engine.loop import Loop
from epical.engine.messages import (
    Correction,
    Descriptions,
    Effects,
    EndOfInput,
    Erasure,
    FittedModel,
    GroupDecision,
    Input,
    KnownLabels,
    LabelRecord,
    PassBegins,
    PassEnds,
    RelabelRequest,
    Reread,
    Reversal,
)
from epical.engine.moves import Moves
from epical.engine.periods.prover import Prover
from epical.engine.pool.pool import Pool
from epical.engine.pool_intake import PoolIntake
from epical.engine.relabel.relabeller import Relabeller
from epical.engine.relabel.revisit import Revisit
from epical.engine.replies import Replies
from epical.engine.report import Reporter
from epical.engine.shelf.decisions import Decisions
from epical.engine.shelf.epiphany import EpiphanyWatch
from epical.engine.status import Status
from epical.features.reader import EventBatch, EventReader
from epical.features.views import Views
from epical.state.table import StateTable
from epical.task.schema import Task
from oracle_adapters import Query, Reply


class Engine:
    intake_class = Intake

    def __init__(
        self,
        task: Task,
        reader: EventReader,
        seed: int = 0,
        table: StateTable | None = None,
        host: Host | None = None,
    ):
        self.task, self.reader = task, reader
        self.table = table = StateTable.new() if table is None else table
        self._core = core = Core(task, reader, seed, table, host or Host())
        rows = core.host.pool_rows if core.is_pool else None
        self.state, self.counts, self.book, self.learner = core.state, core.counts, core.book, core.learner
        self.scorer, self.publisher, self.router = core.scorer, core.publisher, core.router
        self.budget, self.rights = core.budget, core.rights

        moves = Moves(core)
        self.loop = loop = Loop(core, moves)
        self._pool = pool = Pool(core, moves, rows) if rows else None
        watch = EpiphanyWatch(core, moves)
        self._decisions = decisions = Decisions(core, moves, watch)
        self._replies = Replies(core, moves, loop, watch, pool)
        self._prover = prover = Prover(core, moves)
        self._epochs = epochs = Epochs(core, loop, self._replies, watch, prover)
        intake = (
            PoolIntake(core, moves, loop, epochs, rows)
            if rows
            else self.intake_class(core, moves, loop, epochs)
        )
        self.intake, self._causes, self._reporter = intake, Causes(core), Reporter(core)
        self._corrections = Corrections(core, moves, intake.is_edit)
        self.relabeller = Relabeller(core, moves, Revisit(core, moves, loop, epochs, decisions, pool), pool)
        self.browser = Browser(core, watch, decisions)
        core.router.build_simulated(seed, core.state.simulated, self.guidelines)

        self._task_is_new = core.change.any
        if rows:
            core.controller.update()
        if core.change.any or not core.stored:
            decisions.rename(core.change.renames)
            self.relabeller.follow_task(core.change)
            moves.republish(core.change.renames)
            core.controller.update(afresh=bool(core.stored))

    def step(self, inputs: Iterable[Input], now: float) -> Effects:
        core, epochs = self._core, self._epochs
        core.begin_step(now)
        self._prover.begin()
        for are_replies, some in groupby(inputs, lambda given: isinstance(given, Reply)):
            if are_replies:
                epochs.take_replies(cast(list[Reply], list(some)))
            else:
                for given in some:
                    self._take(given)
        while overdue := self.router.overdue():
            for case in overdue:
                self._replies.time_out(case)
            epochs.end()
            self.publisher.effects.has_more = True  # no reply will bring the next step on
        if self.relabeller.tend():
            epochs.keep_up()
            self.publisher.effects.has_more |= not self.router.backlog
        if self._task_is_new and core.change.changes_labels:  # events may have lost their answers
            epochs.end(review_now=True)
        epochs.fit_if_due()
        # While events come, the ends of epochs do this. Time alone can free budget, or close a period.
        if self.task.budget.rate is not None or self._task_is_new or core.last_event_at < now:
            epochs.spend()
        if self.router.has_known_answers:  # they are no part of the state
            epochs.keep_up()
        self._task_is_new = False
        self.book.spill()
        self.publisher.ids.spill()
        return self.publisher.take_effects()

    def views_to_score(self, inputs: Iterable[Input]) -> list[Views]:
        """Those that a step with these inputs will score at once, so that they can be encoded before it."""
        batches = (given for given in inputs if isinstance(given, EventBatch) and not self._pool)
        return [batch.views for batch in batches if self.intake.has_news(batch)]

    def conceal_audits(self, secret: int) -> None:
        self.state.scoring.random.conceal(secret)
        self.state.check_random.conceal(secret)
        self.state.periods.random.conceal(secret)

    def save(self) -> None:
        """Write all that has changed to the table. Without this, it gets only what leaves memory."""
        self.book.save()
        self.publisher.ids.save()
        parts = self.state, self.learner, self._decisions, self._pool, self._core.reservoir
        self.table.write({key: value for part in parts if part for key, value in part.changes().items()})

    def unsettled_records(self) -> Iterable[LabelRecord]:
        """A provisional record for each row that waits in the pool."""
        return self._pool.unsettled_records() if self._pool else ()

    def held_rows(self) -> int:
        """An unfinished pool's rows that wait for a decision on the shelf."""
        return self._pool.held_rows() if self._pool else 0

    def status(self) -> Status:
        return self._reporter.status()

    def open_queries(self) -> list[Query]:
        router = self.router
        waiting = (router.open[name] for name in router.chain if name not in router.simulated)
        return [router.open_query(case) for cases in waiting for case in cases.values()]

    @property
    def room(self) -> int:
        """How many more events may be asked about before the queue is full."""
        return self.budget.queue_room

    def guidelines(self) -> list[str]:
        return self._decisions.guidelines()

    def _take(self, given: Input) -> None:
        epochs, refuse = self._epochs, self._core.refuse
        match given:
            case EventBatch():
                self.intake.take(given)
            case Erasure():
                self.intake.erase(given, self.router.now)
            case EndOfInput():
                self._finish()
            case FittedModel():
                self.learner.finish_fit(given.trainer)
                epochs.end()
            case Descriptions():
                self.learner.describe(given.by_label, self.router.now)
            case KnownLabels():
                refuse(self.intake.warm_start(given))
                epochs.end()
            case Correction():
                refuse(self._corrections.take(given))
                epochs.end()
            case GroupDecision():
                refuse(self._decisions.decide(given))
                self._causes.notice(given.id)
                epochs.end(review_now=True)
            case Reversal():
                refuse(self._decisions.reverse(given))
                self._causes.notice(given.decision_id)
                epochs.end(review_now=True)
            case RelabelRequest() | PassBegins() | Reread():
                refuse(self.relabeller.take(given))
                epochs.keep_up()
            case PassEnds():
                self.relabeller.take(given)
                self.state.backlog.finished_at = -1
                epochs.end(review_now=True)

    def _finish(self) -> None:
        self.relabeller.has_ended = True
        self._epochs.drain()
        if self._pool:
            self._epochs.fit_if_due()
            self.publisher.effects.has_more = not self.relabeller.holds_pool and self._pool.advance()
            self._epochs.drain()
        else:
            self._epochs.finish()
        self._epochs.keep_up()
