"""A *case* is an event that the core keeps, because it could not simply be imputed.

MOVES is the whole life of a case. It begins WAITING, and is unsettled there and while it is ASKED. Whatever
has settled it must be undone before it is asked about again, so a guess never replaces an answer. Every stage
but ANSWERED is bounded, and its oldest case leaves first.
"""

from base64 import b64encode
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from epical.control.audits import Audit
from epical.control.trust import Vote
from epical.engine.answers.log import LogEntry
from epical.engine.controller import Prediction
from epical.engine.messages import Moment, Reason, Source
from epical.events.event import Event
from epical.features.views import KeptEvent
from epical.label_space import NO_LABEL


class Stage(StrEnum):
    WAITING = auto()
    """Provisional, with no query open. It is scored again as the model improves. Each case begins here."""
    ASKED = auto()
    SHELVED = auto()
    ANSWERED = auto()
    COPY = auto()
    """It has the content of another case, its leader, and gets whatever label that one gets."""
    RELEASED = auto()
    """No longer needed. It is kept a while, in case the answer to its query still comes."""


class Move(Enum):
    ASK = auto()
    DEFER = auto()
    SHELVE = auto()
    ANSWER = auto()
    RETRACT = auto()
    FOLLOW = auto()
    RELEASE = auto()
    REOPEN = auto()


class Transition(NamedTuple):
    before: frozenset[Stage]
    after: Stage


UNSETTLED = frozenset({Stage.WAITING, Stage.ASKED})

MOVES = {
    # The rules want its answer, or it passes to the next oracle.
    Move.ASK: Transition(UNSETTLED, Stage.ASKED),
    # There is no budget, no reply came in time, or the guard holds it.
    Move.DEFER: Transition(UNSETTLED, Stage.WAITING),
    # The last oracle abstains, or the decision that labelled it was reversed.
    Move.SHELVE: Transition(UNSETTLED, Stage.SHELVED),
    # A case with the same content is asked, shelved or answered. A copy follows its leader's leader.
    Move.FOLLOW: Transition(frozenset({Stage.WAITING, Stage.COPY}), Stage.COPY),
    # The model has become sure of it, it went back to its pool, its event was edited, or its stage is full.
    Move.RELEASE: Transition(UNSETTLED | {Stage.SHELVED, Stage.COPY}, Stage.RELEASED),
    # An oracle, a correction, a decision or a warm start labels it, however late.
    Move.ANSWER: Transition(frozenset(Stage), Stage.ANSWERED),
    # Its answer is undone, reversed or dropped with its label.
    Move.RETRACT: Transition(frozenset({Stage.ANSWERED}), Stage.WAITING),
    # An epiphany frees it, its leader has gone, a reply is undone or comes late, or its pool needs it again.
    Move.REOPEN: Transition(frozenset({Stage.SHELVED, Stage.COPY, Stage.RELEASED}), Stage.WAITING),
}


class Purpose(StrEnum):
    LABEL = auto()
    AUDIT = auto()
    """Of a label that would have been imputed."""
    REPEAT = auto()
    """A further answer from the reference oracle, as its first may be a slip."""
    COMPARE = auto()
    """An audit of another oracle's label."""
    PROBE = auto()
    """About a shelved event, to learn whether its group has been decided."""
    REVISIT = auto()
    """About a shelved event whose group has been."""
    RECHECK = auto()
    """About an answer from before a label was added or redefined, or a label from around a drift."""


class QueryStatus(StrEnum):
    """A query leaves OPEN once. An answer counts in every status, and only an answer can be retracted."""

    OPEN = auto()
    WITHDRAWN = auto()
    TIMED_OUT = auto()
    DECLINED = auto()
    ANSWERED = auto()
    RETRACTED = auto()


@dataclass(slots=True)
class IssuedQuery:
    id: str
    serial: int
    oracle: str
    purpose: Purpose
    priority: float
    asked_at: float
    due_event: int
    """When a simulated oracle replies."""
    avoid: str | None = None
    status: QueryStatus = QueryStatus.OPEN
    label: str | None = None


@dataclass(slots=True, eq=False, weakref_slot=True)
class Case:
    number: int
    kept: KeptEvent
    slot: int
    """The number in the key of its record."""
    stage: Stage = Stage.WAITING
    entered: int = 0
    """Its place in the order of its stage."""
    current: bool = True
    """False once its id has other content, and for a warm start's labels. It then gets no records."""
    revision: int = -1
    source: Source | None = None
    reason: Reason | None = None
    label: str | None = None
    """This and the three above are those of its newest record."""
    queries: list[IssuedQuery] = field(default_factory=list)
    answer: LogEntry | None = None
    """The one in force."""
    audits: list[Audit] = field(default_factory=list)
    prediction: Prediction | None = None
    leader: int | None = None
    has_abstained: bool = False
    votes: list[Vote] = field(default_factory=list)
    came: Moment = field(default_factory=Moment)
    """When its event did, or earlier."""
    has_lost_copies: bool = False
    """Some have left their store with its label, so only a second pass can change theirs."""
    label_before_drift: str | None = None
    """One that the model would no longer give. An answer that upholds it says nothing of new events."""
    has_stored_embedding: bool = False
    size: int = field(init=False)
    """What it counts for in a store: the bytes of the event that it began with."""

    def __post_init__(self) -> None:
        self.size = len(self.event.payload)

    @property
    def vote(self) -> Vote | None:
        """The newest."""
        return self.votes[-1] if self.votes else None

    @property
    def event(self) -> Event:
        return self.kept.event

    @property
    def event_id(self) -> str:
        return self.kept.event.id

    @property
    def digest(self) -> int:
        return self.kept.event.digest

    @property
    def embedding(self) -> str | None:
        """As it is stored, if the task has an encoder and it has been computed."""
        embed = self.kept.featurizer.embed
        row = self.kept.rows.get(embed) if embed else None
        return None if row is None else b64encode(row.astype("<f4").tobytes()).decode()

    @property
    def open_query(self) -> IssuedQuery | None:
        return self.queries[-1] if self.queries and self.queries[-1].status is QueryStatus.OPEN else None

    @property
    def awaits_audit(self) -> bool:
        """Whether the reference oracle is needed, and has not said that it cannot help."""
        if not self.audits:
            return False
        is_open = any(audit.outcome is None and audit.label != NO_LABEL for audit in self.audits)
        return is_open and not self.has_abstained
