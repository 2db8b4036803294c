"""The parts of the core that all the others work on, opened from the stored state."""

from math import inf

from epical.engine.answers.learner import Learner
from epical.engine.answers.log import AnswerLog
from epical.engine.answers.nearest import NearestAnswers
from epical.engine.budget import Budget
from epical.engine.controller import Controller
from epical.engine.host import Host
from epical.engine.labels.event_table import EventTable
from epical.engine.labels.publisher import Publisher
from epical.engine.labels.reservoir import Reservoir
from epical.engine.messages import Moment, Refusal
from epical.engine.queries.casebook import Casebook
from epical.engine.queries.rights import Rights
from epical.engine.queries.router import Router
from epical.engine.queries.votes import VoteKeeper
from epical.engine.scorer import Scorer
from epical.engine.state import Setup, State
from epical.engine.task_change import TaskChange
from epical.errors import UsageError
from epical.features.reader import EventReader
from epical.models.boundary import Stream
from epical.models.examples import ExampleCache
from epical.parameters import LONG_STREAM
from epical.state.table import StateTable
from epical.task.schema import Task


class Core:
    def __init__(self, task: Task, reader: EventReader, seed: int, table: StateTable, host: Host):
        self.task, self.reader, self.host = task, reader, host
        self.is_pool = is_pool = host.pool_rows is not None and task.suits_pool
        self.labels = labels = task.label_space
        self.stored = stored = table if any(table.with_prefix("core/")) else {}
        loaded = State.load(stored) if stored else None
        setup = Setup.of(task, reader, loaded.setup if loaded else None)
        self.state = state = loaded or State.new(setup, seed)
        self.counts = counts = state.counts
        self.change = change = TaskChange(state.setup, setup, task.reference_oracle.name)
        change.apply_to_state(state)
        if not is_pool and (state.pool.phase != "closed" or state.pool.has_new_rows):
            raise UsageError(
                "the state holds a file that is not finished, and was taken as a pool. Finish it first: "
                "label that file again, with a target, and with neither --in-order nor delay_events."
            )

        if not task.learner.target:
            state.drop_periods()
        self.reservoir = reservoir = Reservoir(task, state, stored, self.moment)
        change.apply_to_sample(reservoir)
        self._last_event_at, self._events_before_step = inf, counts.events
        self.heard_until = inf
        """Every label that was published before this time has been counted. Only scorers' can be late."""

        ids = EventTable(table, counts, None if host.keeps_all_ids else task.limits.remembered_ids)
        self.book = book = Casebook(task, reader, counts, table, ids)
        self.log = log = AnswerLog(labels, table, book.entries, book.event_of, ExampleCache(book.cache_size))
        log.restore(change.renames, change.new_reference)
        book.restore()
        change.apply_to_cases(book)
        if change.added_labels:
            state.training.discovered_at = log.trusted
        self.learner = learner = Learner(task, reader, log, state.training, self._stream, book.shelved_events)
        learner.open(stored, change.renames, rebuild=change.needs_rebuild)

        self.scorer = scorer = Scorer(labels, learner, state.scoring, host.score_blocks)
        self.publisher = publisher = Publisher(task, labels, ids, counts, learner, reservoir, state.era_of)
        self.router = router = Router(task, reader, book, publisher, counts, NearestAnswers(task, learner))
        self.budget = budget = Budget(task.budget, counts, state.spending, router, is_pool=is_pool)
        self.controller = Controller(
            task,
            state.evidence,
            counts,
            state.scoring,
            learner,
            budget,
            book.shelf,
            state.periods,
            is_pool=is_pool,
        )
        self.votes = VoteKeeper(task, book, scorer, log, state)
        self.rights = Rights(task, book, publisher.recent)

    def begin_step(self, now: float) -> None:
        self._last_event_at, self._events_before_step = min(now, self.last_event_at), self.counts.events
        self.router.now = now
        self.budget.set_time(now)

    @property
    def last_event_at(self) -> float:
        """By the time of the steps. A start counts as an event."""
        return self.router.now if self.counts.events > self._events_before_step else self._last_event_at

    def refuse(self, refusal: Refusal | None) -> None:
        if refusal:
            self.counts.refusals[refusal.reason] += 1
            self.publisher.effects.refusals.append(refusal)

    def moment(self) -> Moment:
        """Now. Scorers publish ahead of the learner, so with them only the time tells."""
        if self.heard_until < inf:
            return Moment(max(0.0, self.heard_until))
        return Moment(self.router.now, self.counts.published, self.learner.version)

    def _stream(self) -> Stream:
        control = self.state.evidence.control
        events = self.counts.events if self.is_pool else self.counts.ticked_events
        return Stream(events, control.asked_strength, control.cusum.level < LONG_STREAM.calm_level)


class Part:
    """Whatever works on the core has its parts at hand, under the same names everywhere."""

    def __init__(self, core: Core):
        task, state = core.task, core.state
        self._core, self._task, self._labels, self._reader = core, task, core.labels, core.reader
        self._coding = core.labels.coding
        self._is_pool, self._has_target = core.is_pool, task.learner.target is not None
        self._book, self._log, self._ids = core.book, core.log, core.publisher.ids
        self._learner, self._scorer, self._controller = core.learner, core.scorer, core.controller
        self._router, self._budget, self._votes = core.router, core.budget, core.votes
        self._publisher, self._rights = core.publisher, core.rights
        self._state, self._counts, self._random = state, state.counts, state.check_random
        self._scoring, self._evidence = state.scoring, state.evidence
        self._agenda, self._progress, self._periods = state.agenda, state.pool, state.periods
