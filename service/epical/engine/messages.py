"""What goes into the core and what comes out."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired, Self, TypedDict

import orjson

from epical.arrays import Floats, Indices
from epical.engine.status import Proof
from epical.events.event import Event, Rejection
from epical.features.reader import EventBatch
from epical.features.views import Views
from epical.label_space import key_of, label_of
from epical.models.boundary import Trainer
from oracle_adapters import Label, Query, Reply

Source = Literal["imputed", "queried", "abstained", "provisional"]
Reason = Literal["awaiting_answer", "over_budget", "queue_full", "expired", "undecided_region"]
Places = dict[str, int]
"""An offset for each partition of a topic, or a count of rows for each file."""


class Moment(NamedTuple):
    """A point in the stream's past. By default, its beginning."""

    at: float = 0.0
    records: int = 0
    """The label records that had been published, if that is known."""
    model_version: int = 0

    def earliest(self, other: "Moment") -> "Moment":
        return Moment(*map(min, self, other))  # type: ignore[arg-type]


class CurrentRecord(NamedTuple):
    """What an id's newest label record says."""

    label: str | None
    """Its key."""
    source: Source
    revision: int
    confidence: float | None
    model_version: int
    oracle: str | None
    reason: Reason | None

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        return cls._make(map(record.get, cls._fields))._replace(label=key_of(record.get("label")))


@dataclass(frozen=True, slots=True)
class Erasure:
    """A keyed tombstone: forget this event everywhere."""

    event_id: str


@dataclass(frozen=True, slots=True)
class KnownLabels:
    """A warm start: labels that the user already has. They are learned, and get no record."""

    batch: EventBatch
    labels: Sequence[Label]
    unchecked: Set[int] = frozenset()
    """The rows whose labels the reference did not give. With a target, those are only lessons."""


@dataclass(frozen=True, slots=True)
class Descriptions:
    """What the labels mean, as far as anyone has said. They replace those that were given before."""

    by_label: dict[str, str]


@dataclass(frozen=True, slots=True)
class Correction:
    """A person labels a recent event that nobody asked them about."""

    event_id: str
    label: Label
    by: str
    oracle: str = "human"
    """The one that this person answers for."""
    decides: bool = True
    """Whether they may replace another person's label."""
    event: Event | None = None
    """From a caller that has it. It then need not be recent."""


@dataclass(frozen=True, slots=True)
class GroupDecision:
    """A person settles shelved events at once. The caller's `id` makes a double submit count once."""

    id: str
    event_ids: tuple[str, ...]
    label: Label
    reason: str
    by: str
    oracle: str = "human"


@dataclass(frozen=True, slots=True)
class Reversal:
    decision_id: str
    by: str


@dataclass(frozen=True, slots=True)
class EndOfInput:
    """A file has ended: deliver simulated answers that are still on their way, and settle what waits."""


@dataclass(frozen=True, slots=True)
class FittedModel:
    """What the job in `Effects.fit` returned."""

    trainer: Trainer


@dataclass(frozen=True, slots=True)
class RelabelRequest:
    """Someone asks for a second pass: since a time, or else since the last drift."""

    since: float | None = None
    redefined: tuple[str, ...] = ()
    """Labels that have changed their meaning. The pass then covers everything."""


@dataclass(frozen=True, slots=True)
class PassBegins:
    """The pass that is due begins. This and the next two must be the first input after a commit."""

    end: Places
    has_lost: bool = False
    """Some events of its range are gone."""


@dataclass(frozen=True, slots=True)
class Reread:
    """Past events that concern the running pass, each with its id's last content and newest record."""

    views: Views
    records: list[CurrentRecord]
    contested: set[str]
    """Ids of which the input cannot tell whether this is the last content."""
    reached: Places


@dataclass(frozen=True, slots=True)
class PassEnds:
    missed: int
    """The labels whose events are gone."""


FitJob = Callable[[], Trainer]
Input = (
    EventBatch
    | Reply
    | Erasure
    | KnownLabels
    | Descriptions
    | Correction
    | GroupDecision
    | Reversal
    | EndOfInput
    | FittedModel
    | RelabelRequest
    | PassBegins
    | Reread
    | PassEnds
)


class LabelRecord(TypedDict):
    id: str
    label: Label | None
    source: Source
    revision: int
    confidence: float | None
    model_version: int
    oracle: NotRequired[str]
    reason: NotRequired[Reason]
    event: NotRequired[dict[str, Any]]


@dataclass(frozen=True, slots=True, eq=False)
class ImputedRecords:
    """The first records of events that one model imputed, in columns. Writers need never make the dicts."""

    ids: Sequence[str]
    labels: Indices
    """Places in `keys`."""
    confidences: Floats
    keys: Sequence[str]
    model_version: int
    payloads: Sequence[bytes] = ()
    """Only if the records include their events."""

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[LabelRecord]:
        rows = zip(self.ids, self.labels.tolist(), self.confidences.tolist(), strict=True)
        for row, (event_id, label, confidence) in enumerate(rows):
            record: LabelRecord = {
                "id": event_id,
                "label": label_of(self.keys[label]),
                "source": "imputed",
                "revision": 0,
                "confidence": confidence,
                "model_version": self.model_version,
            }
            if self.payloads:
                record["event"] = orjson.loads(self.payloads[row])
            yield record


@dataclass(slots=True, eq=False)
class Records:
    """Label records and erasures, in order. It reads like a list, while those in columns stay so."""

    parts: list[LabelRecord | Erasure | ImputedRecords] = field(default_factory=list)

    def __iter__(self) -> Iterator[LabelRecord | Erasure]:
        for part in self.parts:
            yield from part if isinstance(part, ImputedRecords) else [part]

    def __len__(self) -> int:
        return sum(len(part) if isinstance(part, ImputedRecords) else 1 for part in self.parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Records | list) and len(self) == len(other) and list(self) == list(other)

    def __iadd__(self, more: "Records") -> Self:
        self.parts += more.parts
        return self

    def append(self, part: LabelRecord | Erasure | ImputedRecords) -> None:
        self.parts.append(part)


@dataclass(frozen=True, slots=True)
class Refusal:
    """An input that changed nothing, and why: an unknown label, say."""

    input: Input
    reason: Literal["unknown_label", "unknown_query", "unknown_event", "unknown_decision", "not_allowed"]
    detail: str

    @classmethod
    def of_label(cls, given: Input, label: object) -> Self:
        return cls(given, "unknown_label", f"{repr(label)[:80]} is not one of the labels")


@dataclass(slots=True)
class Effects:
    """All that one step asks of the world. It becomes durable together with `Engine.changes()`."""

    labels: Records = field(default_factory=Records)
    """An erasure is passed downstream as a tombstone."""
    queries: list[Query] = field(default_factory=list)
    """Every query put. Those for a pure oracle need no adapter."""
    withdrawn: list[tuple[str, str]] = field(default_factory=list)
    """Oracle name and query id, for queries that are no longer wanted or whose event is erased."""
    priorities: dict[str, float] = field(default_factory=dict)
    """By query id, how useful open queries are now. They are hints, and are not stored."""
    rejections: list[Rejection] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    broadcasts: list[tuple[str, bytes | None]] = field(default_factory=list)
    """Keyed records for scorers in other processes."""
    proofs: list[Proof] = field(default_factory=list)
    """Those that have ended. One that goes on and ends again keeps its number."""
    fit: FitJob | None = None
    """Slow work for another thread. No other is asked for until its result has come back."""
    has_more: bool = False
    """A pool has work that waits only for the next step."""
