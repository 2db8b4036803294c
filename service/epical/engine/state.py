"""The small part of the core's state: all but cases, answers, ids, decisions and models."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import orjson

from epical.compact_json import pack
from epical.control.audits import Account, Accounts
from epical.control.policy import ASK_ALL, Policy
from epical.engine.agenda import Agenda
from epical.engine.answers.learner import Training
from epical.engine.budget import Spending
from epical.engine.controller import Evidence
from epical.engine.counts import Counts
from epical.engine.period_progress import Periods
from epical.engine.pool_progress import PoolProgress, Reserve
from epical.engine.scorer import Scoring, Tally
from epical.engine.status import Sample
from epical.errors import StateError
from epical.features.encoders import EncoderChoice
from epical.features.reader import EventReader
from epical.label_space import LabelSpace
from epical.randomness import RandomStream
from epical.state import schemas
from epical.state.codec import Changes, Stored, build
from epical.task.schema import Task, identity
from oracle_adapters import Form

_PREFIX = "core/"


@dataclass(slots=True)
class Setup:
    """The task that the rest of the state was made for."""

    labels: list[str]
    renamed_labels: dict[str, str]
    features: str
    model: str
    reference: str
    settings: str
    chain: list[str]
    encoder: EncoderChoice = field(compare=False)
    """Whether it has changed shows in `features`."""
    questions: dict[str, bool]
    """By name: whether it takes several labels."""

    @classmethod
    def of(cls, task: Task, reader: EventReader, before: Self | None) -> Self:
        """The reader takes up the encoder that was chosen `before`, or else chooses one."""
        rule, reference = task.learner.rule, task.reference_oracle
        encoder = reader.choose_encoder(before.encoder if before else None, gains=rule.gains_by_encoder)
        model = f"{rule.model} {rule.replay} {rule.quick_start} {rule.imputed_weight}"
        settings = task.learner.model_dump_json() + task.budget.model_dump_json()
        return cls(
            task.labels,
            task.renamed_labels,
            reader.fingerprint,
            model,
            identity(reference),
            settings,
            [identity(oracle) for oracle in task.oracles],
            encoder,
            task.form.multiple,
        )

    @property
    def label_space(self) -> LabelSpace:
        return LabelSpace(Form.of(self.labels, self.questions))


@dataclass(slots=True)
class Backlog:
    events_since_review: int = 0
    replies_since_review: int = 0
    finished_at: int = -1
    """The model's version plus the count of answers, when the input last ended and all was reviewed."""
    ranking: list[int] = field(default_factory=list)
    """Waiting cases worth a query, the most useful last."""
    cleared: list[int] = field(default_factory=list)
    """Waiting cases that the model is now sure of. They lack only budget for audits."""


@dataclass(slots=True)
class Probing:
    hints: int = 0
    failed_probes: int = 0
    probed_at_event: int = 0
    groups: list[list[int]] = field(default_factory=list)
    """The shelf as it was when a probe got a label. Empty unless that is being followed up."""
    undecided: list[int] = field(default_factory=list)
    """The cases on which the oracles have abstained again since."""


@dataclass(slots=True)
class State:
    setup: Setup
    counts: Counts
    training: Training
    evidence: Evidence
    scoring: Scoring
    check_random: RandomStream
    pool: PoolProgress
    periods: Periods
    reserve: Reserve | None = None
    spending: Spending = field(default_factory=Spending)
    backlog: Backlog = field(default_factory=Backlog)
    probing: Probing = field(default_factory=Probing)
    agenda: Agenda = field(default_factory=Agenda)
    history: list[Sample] = field(default_factory=list)
    simulated: dict[str, dict[str, Any]] = field(default_factory=dict)
    saved: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def new(cls, setup: Setup, seed: int) -> Self:
        width = setup.label_space.coding.width
        evidence = Evidence(
            Accounts.empty(width), Accounts.empty(width), Account.empty(width), Account.empty(width)
        )
        scoring = Scoring(Policy(ASK_ALL), Tally(np.zeros(width)), RandomStream(seed, 1))
        training, pool = Training(RandomStream(seed, 3)), PoolProgress(RandomStream(seed, 4))
        periods = Periods(RandomStream(seed, 5))
        return cls(setup, Counts(), training, evidence, scoring, RandomStream(seed, 2), pool, periods)

    def drop_periods(self) -> None:
        """Labels will be published that belong to none, or "wrong" has changed its meaning."""
        periods, self.counts.by_era = self.periods, {}
        periods.open = periods.closed = None

    def era_of(self, model_version: int) -> int:
        """Of a label whose row the event table has forgotten."""
        if not self.agenda.covers(model_version):
            return self.counts.covered_era - 1
        for period in (self.periods.open, self.periods.closed):
            if period and model_version >= period.since.model_version:
                is_stray = self.counts.by_era.get(period.first_era) and period.first_era < period.era
                return period.first_era if is_stray else period.era
        return self.counts.covered_era

    @classmethod
    def load(cls, stored: Stored) -> Self:
        keys = {name: _PREFIX + name for name in schemas.Core.model_fields}
        if missing := [key for key in keys.values() if key not in stored]:
            raise StateError(f"the state lacks its record {missing[0]}: restore a backup")
        record = schemas.Core.model_validate({name: orjson.loads(stored[key]) for name, key in keys.items()})
        return build(cls, record.model_dump() | {"saved": {key: stored[key] for key in keys.values()}})

    def changes(self) -> Changes:
        fields = schemas.Core.model_validate(self).model_dump()
        before, self.saved = self.saved, {_PREFIX + name: pack(value) for name, value in fields.items()}
        return {key: value for key, value in self.saved.items() if before.get(key) != value}
