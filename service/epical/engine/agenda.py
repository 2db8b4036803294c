"""The passes that are due, and what the second pass must remember between them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, get_args

from epical.engine.messages import Moment, Places

Cause = Literal["meaning", "names", "drift", "decision", "request", "renewal", "proof", "backlog"]
"""In the order in which passes run.

meaning: a label was added, merged, dropped or redefined, so no audit speaks of the earlier labels.
names: a label was renamed.
decision: the oracles have changed their mind, by a decision, a reversal, an epiphany or a new answer.
renewal: a pass has changed some of a pool's labels, so all the others need a new proof too.
proof: a period of a stream would be too dear to prove as it is.
backlog: provisional events have fallen out of their store.
"""
CAUSES: tuple[Cause, ...] = get_args(Cause)


@dataclass(slots=True)
class Probe:
    case: int
    former: str
    model_version: int
    place: int


@dataclass(slots=True)
class Bracket:
    """Where the search for a drift's beginning stands, in one part of the input."""

    start: int = 0
    """Up to this place the oracle has upheld the old labels."""
    lead: int = 0
    """Since then it has overturned so many more than it has upheld."""
    unprobed: int = 0
    probe: Probe | None = None


@dataclass(slots=True)
class Pass:
    cause: Cause
    since: Moment = field(default_factory=Moment)
    decisions: list[str] = field(default_factory=list)
    """The ids of those that it follows."""
    end: Places = field(default_factory=dict)
    done: Places = field(default_factory=dict)
    search: dict[str, Bracket] | None = None
    """By part, while a drift pass has yet to find where to begin."""
    spacing: int = 0
    """The events for each two of that search's questions,"""
    began: Places = field(default_factory=dict)
    """and where it set out."""
    revised: int = 0
    """The imputed labels that it has replaced or taken back."""
    missed: int = 0
    returned: Counter[str] = field(default_factory=Counter)
    """By label: the rows that a renewal has put back into the pool."""
    last_version: int | None = None
    """The later models knew of the drift that it follows. A file's pass comes long after, at the end."""
    threshold: float = 0.0
    """For a proof: the labels under this reverting weight are asked about."""


@dataclass(slots=True)
class Rechecking:
    """About the answers from before some labels were added or redefined."""

    serial: int
    added: list[str]
    redefined: list[str]
    asked: list[int] = field(default_factory=list)
    """The cases of the round of questions in hand."""
    moved: int = 0
    """The answers that had shown the change when that round began."""
    found: int = 0
    """Those that the round before it added."""
    fruitless_rounds: int = 0
    looked_at: int = -1
    """The count of answers when they were last sought."""


@dataclass(slots=True)
class Agenda:
    queue: list[Pass] = field(default_factory=list)
    running: Pass | None = None
    stranded: Moment | None = None
    """When the oldest provisional event came, of those that the core no longer keeps."""
    backlog_replies: int = 0
    """The replies that there had been when a pass for those last began."""
    alarms: int = 0
    changes_of_mind: int = 0
    """This and the one above count those that have had their pass queued."""
    suspected: Moment | None = None
    """If the stream has changed, as it seems, then probably after this."""
    was_calm: bool = False
    """Few events have needed a question, since all last did."""
    last_drift: Moment = field(default_factory=Moment)
    """A guess of when it did,"""
    after_drift: Moment = field(default_factory=Moment)
    """and a moment by which it had."""
    drifted_from: int = 0
    """The records of earlier model versions are from before a drift, so the model cannot judge them."""
    covered_from: int = 0
    """No audit speaks of the records of earlier model versions."""
    renames: list[tuple[int, dict[str, str]]] = field(default_factory=list)
    """Each applies to the records of model versions before its own."""
    redefined: list[str] = field(default_factory=list)
    """Labels whose change of meaning has yet to be acted on."""
    rechecking: Rechecking | None = None
    passes: int = 0
    rechecks: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    missed: dict[str, int] = field(default_factory=dict)
    """By cause: the labels that its last pass could not revisit."""

    def add(self, cause: Cause, since: Moment | None = None, decisions: list[str] | None = None) -> Pass:
        """Passes with one cause become one."""
        since = since or Moment()
        if not (queued := next((each for each in self.queue if each.cause == cause), None)):
            self.queue.append(queued := Pass(cause, since))
            self.queue.sort(key=lambda each: CAUSES.index(each.cause))
        queued.since, queued.last_version = queued.since.earliest(since), None
        queued.decisions += decisions or []
        return queued

    def covers(self, model_version: int) -> bool:
        """Whether audits speak of the records of that version."""
        return model_version >= self.covered_from

    def is_queued(self, cause: Cause) -> bool:
        return any(each.cause == cause for each in self.queue)

    def strand(self, since: Moment) -> None:
        self.stranded = since.earliest(self.stranded or since)

    def interrupt(self) -> None:
        """The running pass will begin again."""
        running, self.running = self.running, None
        if running and running.cause == "backlog":
            self.strand(running.since)
            self.backlog_replies = 0
        elif running:
            self.add(running.cause, running.since, running.decisions).threshold = running.threshold
