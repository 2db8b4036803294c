"""The parts of the core, built new or from stored state."""

from collections import Counter
from dataclasses import fields
from typing import get_type_hints

import orjson

from service.compact_json import pack
from service.engine.budget import Budget
from service.engine.casebook import Casebook
from service.engine.cases import Case, Stage
from service.engine.ids import IdMemory
from service.engine.learner import Learner
from service.engine.publisher import Publisher
from service.engine.router import Router
from service.engine.scorer import Score, Scorer
from service.engine.state import FORMAT, Shape, State
from service.engine.steering import Steering
from service.errors import StateError
from service.features.reader import EventReader
from service.state.codec import Changes, Stored, unpack
from service.task.schema import Task

_PREFIX = "core/"


class Core:
    def __init__(self, task: Task, reader: EventReader, seed: int, stored: Stored):
        settings = task.learner.model_dump_json() + task.budget.model_dump_json()
        shape = Shape(FORMAT, task.labels, reader.fingerprint, settings)
        self._saved = {key: value for key, value in stored.items() if key.startswith(_PREFIX)}
        self.state = state = _unpack_state(self._saved) if stored else State.new(shape, seed)
        before, state.shape = state.shape, shape
        self.task_changed = before != shape
        refit = (before.labels, before.features) != (shape.labels, shape.features)
        if refit:
            _forget_errors(state, before, seed)

        self.task, self.reader, self.counts = task, reader, state.counts
        self.ids = IdMemory(task.limits.remembered_ids, self.counts, stored)
        self.book = Casebook(reader, self.counts, stored)
        self.publisher = Publisher(task, self.ids, self.counts)
        self.router = Router(task, reader, self.book, self.publisher, self.counts)
        self.budget = Budget(task.budget, self.counts, state.spending)
        self.learner = Learner(task, self.book, state.training, stored, refit=refit)
        self.scorer = Scorer(self.learner.model.weights, state.policy, state.tally, state.audit_chance)
        self.learner.attach(self.scorer)
        self.steering = Steering(task, state.evidence, self.counts, self.scorer, self.learner, self.budget)
        self.shelf = self.book.stages[Stage.SHELVED]
        if refit:
            self._refit(before)
        if self.task_changed or not stored:
            state.backlog.finished_version = -1
            state.evidence.control.fading_strength = 0.0
            self.steer(refit=bool(stored))

    def steer(self, *, refit: bool = False) -> None:
        self.steering.steer(len(self.shelf), self.router.backlog, refit=refit)

    def room(self, *, reserved: bool = False) -> int:
        return self.budget.room(self.router.open_count, reserved=reserved)

    def score(self, case: Case) -> Score:
        return self.scorer.score(self.book.vectors([case]))[0]

    def changes(self) -> Changes:
        self.state.policy = self.scorer.policy
        packed = {_PREFIX + part.name: pack(getattr(self.state, part.name)) for part in fields(State)}
        changed: Changes = {key: value for key, value in packed.items() if self._saved.get(key) != value}
        self._saved = packed
        return changed | self.ids.changes() | self.book.changes() | self.learner.changes()

    def _refit(self, before: Shape) -> None:
        """The labels or the features have changed. Every answer is kept, and the model is trained anew."""
        if before.features != self.reader.fingerprint:
            self.book.refresh_digests()
        for case in self.book.by_number.values():
            if case.audit or case.doubt:
                case.audit = case.doubt = None
                self.book.touch(case)
            if case.current and self.ids.get(case.event.id):
                self.publisher.recall(case)
        self.state.training.answers = Counter(case.ruling.label for case in self.book.log if case.ruling)
        self.learner.retrain()


def _unpack_state(saved: Stored) -> State:
    kinds = get_type_hints(State)
    if f"{_PREFIX}shape" in saved and (found := orjson.loads(saved[f"{_PREFIX}shape"])["format"]) != FORMAT:
        raise StateError(f"the state has format {found}, and this release reads {FORMAT}: upgrade Epical")
    if missing := [name for name in kinds if _PREFIX + name not in saved]:
        raise StateError(f"the state lacks its record {_PREFIX}{missing[0]}: restore a backup")
    return State(**{name: unpack(kind, saved[_PREFIX + name]) for name, kind in kinds.items()})


def _forget_errors(state: State, before: Shape, seed: int) -> None:
    """What was measured was another model. With other labels, even the audits' account no longer holds."""
    new = State.new(state.shape, seed)
    if before.labels == state.shape.labels:
        new.evidence.ledger, new.tally.imputed = state.evidence.ledger, state.tally.imputed
        new.policy.audit_probability = state.policy.audit_probability
    new.evidence.control.alarms = state.evidence.control.alarms
    state.evidence, state.policy, state.tally = new.evidence, new.policy, new.tally
