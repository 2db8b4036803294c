"""The contract between the service and an oracle."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from oracle_adapters.label_reader import LabelField
from oracle_adapters.questions import Form, Label, Question


@dataclass(frozen=True, slots=True)
class Query:
    """One question about one event, put to one oracle. Its id is never used for another."""

    id: str
    event_id: str
    oracle: str
    fields: Mapping[str, Any]
    """The part of the event that this oracle may see."""
    priority: float = 0.0
    """Ask the highest first. Never show it: it would give the audits away."""
    asked_at: float = 0.0
    avoid: str | None = None
    """On a repeat, who answered first. Prefer someone else."""
    examples: Sequence[tuple[Mapping[str, Any], Label]] = ()
    """The fields and labels of similar events that people have answered, the most similar last."""


@dataclass(frozen=True, slots=True)
class Answer:
    """A label, or None for "I don't know". A later answer that differs is a changed mind."""

    query_id: str
    label: Label | None
    by: str | None = None
    cost: float = 0.0
    confidence: float | None = None
    """The oracle's own, from 0 to 1. It need not be calibrated: the service learns what it is worth."""


@dataclass(frozen=True, slots=True)
class Retraction:
    """The answer was undone or deleted. The event is asked about again, under a new query id."""

    query_id: str
    by: str | None = None


@dataclass(frozen=True, slots=True)
class Decline:
    """This oracle will not answer, say because its budget is spent. Never an abstention."""

    query_id: str
    reason: str
    cost: float = 0.0


Reply = Answer | Retraction | Decline


class OracleError(Exception):
    """The back end failed. The service backs off and calls again, so no query is lost.

    `retryable=False` says that waiting will not help (a wrong key, say): the open queries move on
    to the next oracle, if there is one. The message is logged, so it must hold no secret.
    """

    def __init__(self, message: str, *, retryable: bool = True, retry_after_seconds: float | None = None):
        super().__init__(message)
        self.retryable = retryable
        self.retry_after_seconds = retry_after_seconds


def require_whole_labels(replies: Sequence[Reply], form: Form) -> None:
    """An adapter that knows only single labels would otherwise stall the task, or pass one tag off as all."""
    for reply in replies if not form.is_single else ():
        if isinstance(reply, Answer) and isinstance(reply.label, str):
            due = "a dict with an answer to each question" if form.has_named_questions else "a list of tags"
            raise OracleError(
                f"it answered with the single label {reply.label[:80]!r}, and this task needs {due}. "
                "Update the plug-in, which finds the questions in `context.form`",
                retryable=False,
            )


@dataclass(frozen=True, slots=True)
class OracleContext:
    """What the service lends to an adapter."""

    task_name: str
    question: str
    labels: tuple[str, ...]
    """With several questions, the flat names of all their labels."""
    seed: int
    state: MutableMapping[str, Any]
    """The adapter's own JSON values. Assignments and deletions become durable with its next commit."""
    guidelines: Callable[[], Sequence[str]]
    """The guidelines, the labels' descriptions, and the reason for each group decision in force."""
    commit: Callable[[Sequence[Reply]], Sequence[str] | None]
    """Block until these replies and the changes to `state` are durable together, or raise OracleError.

    The service calls it with whatever `poll` returns. Call it yourself, from any thread, before
    confirming an answer to a person or spending money. It returns the query ids of any replies that
    the service could not use, as when their event has been erased.
    """
    questions: tuple[Question, ...] = ()
    """Left out, there is one, which takes one of the `labels`."""
    renamed_labels: Mapping[str, str] = field(default_factory=dict)
    """From a label's former flat name to its present one, or to "" if it was retired."""

    @property
    def form(self) -> Form:
        return Form(self.questions or [Question("", self.question, self.labels)])


class Oracle(ABC):
    """An adapter to a back end. Its methods run on one thread of its own and may be slow.

    After a restart it is built anew and every open query is submitted again.
    """

    @abstractmethod
    def submit(self, queries: Sequence[Query]) -> None:
        """Take queries. The same query may come again, and must not be asked twice."""

    @abstractmethod
    def poll(self) -> Sequence[Reply]:
        """Return the replies that have come since the last call."""

    @abstractmethod
    def withdraw(self, query_ids: Sequence[str]) -> None:
        """Stop asking about these and drop their fields. Unknown ids are ignored.

        An answer that was on its way still counts, and a Decline reports what was spent in vain.
        """

    def reorder(self, priorities: Mapping[str, float]) -> None:  # noqa: B027 - not every back end can
        """New priorities by query id, now that the model has learned. Unknown ids are ignored."""

    def close(self) -> None:  # noqa: B027 - most adapters hold nothing
        """Release connections and threads."""


class PureOracle(ABC):
    """A simulation with no I/O and no clock, which the core calls inside its batch."""

    delay_events: int = 0

    @abstractmethod
    def answer(self, query: Query, event: Mapping[str, Any]) -> Answer | Decline:
        """Reply to `query`. `event` is whole, with the fields that are hidden from the learner."""

    def show(self, events: Sequence[Mapping[str, Any]]) -> None:  # noqa: B027 - looking may do nothing
        """Look at a screenful of similar shelved events, without labelling them."""


class OracleSettings(BaseModel, ABC):
    """One `[[oracles]]` table. A subclass adds its keys and is named in the `epical.oracles` entry points."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    pure: ClassVar[bool] = False
    """Whether `build` returns a PureOracle."""

    kind: str = Field(description="The adapter.")
    name: str = Field(
        "", pattern=r"^[\w.-]{1,64}$", description="Its name in records and metrics; by default, the kind."
    )
    fields: list[str] | None = Field(
        None, description="The fields that it may see, such as `text` or `user.plan`; by default, all."
    )
    timeout_seconds: float | None = Field(
        None, gt=0, description="After this long a query moves to the next oracle, or expires at the last."
    )
    audits: bool = Field(
        False, description="Make this the reference oracle, in place of the last of the chain."
    )
    known_field: LabelField | None = Field(
        None,
        min_length=1,
        description="A field (or one by question) in which some events hold its answer already.",
    )

    @model_validator(mode="before")
    @classmethod
    def _name_after_kind(cls, table: Any) -> Any:
        return {"name": table.get("kind"), **table} if isinstance(table, dict) else table

    def example_count(self) -> int:
        """How many examples each query should bring. Show none to a person: it would lead their answer."""
        return 0

    def hidden_fields(self) -> list[str]:
        """Fields that must reach neither the learner nor a labeller."""
        return []

    @abstractmethod
    def build(self, context: OracleContext) -> Oracle | PureOracle:
        """Make the adapter. Don't reach the back end yet: it may be down."""
