"""An oracle in any language: it reads the queries topic and writes the answers topic.

The Kafka transport does both inside its own transaction, which is what makes them exactly once. So this
module holds the two formats, and the adapter itself has nothing left to do.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, TypeAdapter, ValidationError

from oracle_adapters import (
    Answer,
    Decline,
    Form,
    Label,
    Oracle,
    OracleContext,
    OracleSettings,
    Query,
    Reply,
    Retraction,
)

MAX_REPLY_BYTES = 262_144
"""Room for a thousand tags."""


class QuestionRecord(BaseModel):
    name: str = Field(description="Its key in the reply's `label`.")
    question: str = Field(description="What is asked.")
    labels: list[str] = Field(description="The labels to choose from.")
    multiple: bool = Field(description="Whether it takes a list of any number of them.")


class QueryRecord(BaseModel):
    """A question, keyed by its id. A later tombstone with that key withdraws it."""

    id: str = Field(description="Quote it as `query_id` in the reply.")
    event_id: str = Field(description="The event that is asked about.")
    oracle: str = Field(description="Who is asked. Leave the queries of other oracles alone.")
    asked_at: float = Field(description="Seconds since 1970.")
    question: str | None = Field(None, description="The task's question. This and the rest: `topic` only.")
    labels: list[str] | None = Field(None, description="The labels to choose from.")
    multiple: bool | None = Field(None, description="True if the answer is a list of any number of them.")
    questions: list[QuestionRecord] | None = Field(
        None, description="In place of the three above, if several."
    )
    fields: dict[str, Any] | None = Field(None, description="The part of the event that this oracle may see.")
    priority: float | None = Field(None, description="Answer the highest first. Never show it to a person.")
    avoid: str | None = Field(None, description="On a repeat, who answered first. Prefer someone else.")


class _ReplyRecord(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    query_id: str = Field(min_length=1, description="The `id` of the query.")


class AnswerRecord(_ReplyRecord):
    """A later answer that differs is a changed mind."""

    label: Label | None = Field(
        description='A label, a list of tags, or an object by question name. Null is "I don\'t know".'
    )
    by: str | None = Field(None, max_length=200, description="Who answered.")
    cost: float = Field(0, ge=0, le=1e12, description="What the answer cost.")
    confidence: float | None = Field(None, ge=0, le=1, description="The oracle's own, in its label.")


class DeclineRecord(_ReplyRecord):
    """The query moves to the next oracle. It is no abstention."""

    decline: str = Field(max_length=1000, description="Why this oracle will not answer.")
    cost: float = Field(0, ge=0, le=1e12, description="What the attempt cost.")


class RetractionRecord(_ReplyRecord):
    """Takes an answer back. The event is asked about again, under a new query id."""

    retract: Literal[True] = Field(description="Marks the record as a retraction.")


def _kind_of_reply(record: Any) -> str:
    return next(
        (key for key in ("decline", "retract") if isinstance(record, dict) and key in record), "answer"
    )


REPLY_RECORD: TypeAdapter[AnswerRecord | DeclineRecord | RetractionRecord] = TypeAdapter(
    Annotated[
        Annotated[AnswerRecord, Tag("answer")]
        | Annotated[DeclineRecord, Tag("decline")]
        | Annotated[RetractionRecord, Tag("retract")],
        Discriminator(_kind_of_reply),
    ]
)


def asked(form: Form) -> dict[str, Any]:
    """The members of a query's record that say what is asked."""
    records = [
        {"name": each.name, "question": each.text, "labels": each.labels, "multiple": each.multiple}
        for each in form.questions
    ]
    if form.has_named_questions:
        return {"questions": records}
    return {key: records[0][key] for key in ("question", "labels", *["multiple"] * (not form.is_single))}


def parse_reply(payload: bytes) -> Reply:
    """Raises ValueError, which names each field that is wrong."""
    if len(payload) > MAX_REPLY_BYTES:
        raise ValueError(f"over {MAX_REPLY_BYTES} bytes")
    try:
        record = REPLY_RECORD.validate_json(payload)
    except ValidationError as error:
        problems = [": ".join([*map(str, each["loc"][1:]), each["msg"]]) for each in error.errors()]
        raise ValueError("; ".join(problems)) from None
    if isinstance(record, AnswerRecord):
        return Answer(record.query_id, record.label, record.by, record.cost, record.confidence)
    if isinstance(record, DeclineRecord):
        return Decline(record.query_id, record.decline, record.cost)
    return Retraction(record.query_id)


class TopicSettings(OracleSettings):
    def build(self, context: OracleContext) -> Oracle:
        return _CarriedByKafka()


class _CarriedByKafka(Oracle):
    def submit(self, queries: Sequence[Query]) -> None:
        """They were published in the commit that opened them."""

    def poll(self) -> Sequence[Reply]:
        """Replies are read beside the events."""
        return []

    def withdraw(self, query_ids: Sequence[str]) -> None:
        """Their tombstones were published in the commit that withdrew them."""
