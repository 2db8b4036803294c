"""A case is an event that the core keeps, because it could not simply be imputed."""

from dataclasses import dataclass, field
from enum import StrEnum

from service.control.audits import Audit
from service.engine.messages import Reason, Source
from service.events.event import Event


class Stage(StrEnum):
    ASKED = "asked"
    WAITING = "waiting"
    """Provisional, with no query open. It is scored again as the model improves."""
    SHELVED = "shelved"
    ANSWERED = "answered"
    """In the answer log."""
    COPY = "copy"
    """It has the content of another case, and gets whatever label that one gets."""
    RELEASED = "released"
    """Imputed after all. It is kept a while, in case the answer to its query still comes."""


class Purpose(StrEnum):
    LABEL = "label"
    AUDIT = "audit"
    REPEAT = "repeat"
    """A second answer from the same oracle, to measure its noise."""
    COMPARE = "compare"
    """The auditing oracle's answer, to measure a cheaper one."""
    PROBE = "probe"
    """About a shelved event, to learn whether its group has been decided."""
    REVISIT = "revisit"
    """About a shelved event whose group has been."""


SECOND_OPINIONS = (Purpose.REPEAT, Purpose.COMPARE)
SHELF_PURPOSES = (Purpose.PROBE, Purpose.REVISIT)


@dataclass(slots=True)
class Question:
    """The core's record of one query."""

    id: str
    serial: int
    oracle: str
    purpose: Purpose
    priority: float
    asked_at: float
    due_event: int
    """When a simulated oracle replies."""
    avoid: str | None = None
    is_open: bool = True
    replied: bool = False
    label: str | None = None


@dataclass(slots=True)
class Ruling:
    """The label in force, and where it came from."""

    label: str
    oracle: str
    by: str | None = None
    query_id: str | None = None
    decision_id: str | None = None


@dataclass(slots=True)
class Doubt:
    """An answer that contradicted a confident model, while it awaits a second."""

    guess: str
    strength: float
    counted: float
    """How much of a mistake error control has taken it for."""


@dataclass(slots=True, eq=False)
class Case:
    number: int
    event: Event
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
    questions: list[Question] = field(default_factory=list)
    ruling: Ruling | None = None
    audit: Audit | None = None
    doubt: Doubt | None = None
    leader: int | None = None
    """For a copy, the number of the case that it follows."""
    has_abstained: bool = False

    @property
    def open_question(self) -> Question | None:
        return self.questions[-1] if self.questions and self.questions[-1].is_open else None
