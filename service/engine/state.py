"""The small part of the core's state: all but cases, ids, decisions and models, which have their own keys."""

from dataclasses import dataclass, field
from typing import Any, Self

from service.control.audits import Ledger
from service.control.error_control import ASK_ALL
from service.engine.budget import Spending
from service.engine.counts import Counts
from service.engine.learner import Training
from service.engine.scorer import Policy, Tally
from service.engine.steering import Evidence
from service.randomness import RandomStream

FORMAT = 1


@dataclass(slots=True)
class Shape:
    """What the rest was made for."""

    format: int
    labels: list[str]
    features: str
    settings: str


@dataclass(slots=True)
class Backlog:
    events_since_review: int = 0
    replies_since_review: int = 0
    finished_version: int = -1
    """The model that reviewed everything when the input last ended."""
    ranking: list[int] = field(default_factory=list)
    """Waiting cases worth a query, the most useful last."""
    cleared: list[int] = field(default_factory=list)
    """Waiting cases that the model is now sure of. They lack only budget for audits."""


@dataclass(slots=True)
class Watch:
    """The watch for an epiphany."""

    hints: int = 0
    failed_probes: int = 0
    probed_at_event: int = 0
    groups: list[list[int]] = field(default_factory=list)
    """The shelf as it was when a probe got a label. Empty unless that is being followed up."""
    refused: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Sample:
    events: int
    at: float
    asked_ratio: float
    """Since the sample before."""
    b_t: float
    error_estimate: float | None
    error_bound: float
    epiphanies: int
    queries: int


@dataclass(slots=True)
class State:
    """Each field is stored under a key of its own, and written only when it has changed."""

    shape: Shape
    counts: Counts
    training: Training
    evidence: Evidence
    policy: Policy
    tally: Tally
    audit_chance: RandomStream
    check_chance: RandomStream
    spending: Spending = field(default_factory=Spending)
    backlog: Backlog = field(default_factory=Backlog)
    watch: Watch = field(default_factory=Watch)
    history: list[Sample] = field(default_factory=list)
    simulated: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def new(cls, shape: Shape, seed: int) -> Self:
        labels = len(shape.labels)
        return cls(
            shape,
            Counts(),
            Training(RandomStream(seed, 0)),
            Evidence(Ledger.empty(labels)),
            Policy([ASK_ALL] * labels),
            Tally([0] * labels),
            RandomStream(seed, 1),
            RandomStream(seed, 2),
        )
