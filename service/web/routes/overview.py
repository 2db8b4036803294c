"""How the stream is doing, and why an event got its label."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from service.engine.browsing import Explanation
from service.engine.engine import Engine
from service.engine.messages import Correction, Source
from service.engine.status import ErrorStatus, Sample
from service.web.routes.bodies import Body, EventId, Label
from service.web.site import Browsing, TheSite

router = APIRouter(tags=["overview"])


class Overview(BaseModel):
    events: int
    asked_events: int = Field(description="Distinct events on which an oracle gave a label or abstained.")
    queries: int
    withdrawn: int = Field(description="Queries that were no longer needed before anyone answered.")
    queries_saved: int = Field(description="Events that carry an imputed label, so that nobody was asked.")
    open_queries: int
    shelved: int
    epiphanies: int
    b_t: float
    model: str = Field(description="The model family in use.")
    model_losses: dict[str, float] = Field(
        description="Each family's loss on answers that it had not learned."
    )
    reference_oracle: str
    error: ErrorStatus = Field(description="Of every label that the reference oracle did not give.")
    target_error: float | None
    unseen_labels: list[str] = Field(
        description="Labels that have had too few answers for the model to start."
    )
    history: list[Sample]


class Found(BaseModel):
    id: str
    fields: dict[str, Any]
    label: str | None = Field(description="Null if it is shelved, or while it awaits an answer.")
    source: Source
    confidence: float | None
    why: str
    telling_words: list[str] = Field(description="The words that speak most for the label.")


class Corrected(Body):
    event_id: EventId
    label: Label


@router.get("/overview")
def overview(site: TheSite, _: Browsing) -> Overview:
    """The main figures now, and their course since the first event."""

    def read(engine: Engine) -> Overview:
        status = engine.status()
        return Overview(
            **asdict(status),  # Only those of its fields that an Overview has are kept.
            queries_saved=status.current.get("imputed", 0),
            open_queries=status.open_queries,
            shelved=status.shelved,
            target_error=site.task.learner.target,
            history=engine.browser.history(),
        )

    return site.runtime.inspect(read)


@router.get("/events")
def search(
    site: TheSite,
    person: Browsing,
    text: Annotated[str, Query(max_length=500, description="Words, or an event's id.")] = "",
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> list[Found]:
    """Recent events, each with its label and the reason for it."""
    visible = site.visible_fields(person)
    found = site.runtime.inspect(lambda engine: engine.browser.search(text, limit, visible))
    return list(map(_shown, found))


@router.post("/corrections", status_code=204)
def correct(site: TheSite, person: Browsing, corrected: Corrected) -> None:
    """Label a recent event unasked. A revision is published, and the model learns from it."""
    site.check_label(corrected.label)
    site.submit(Correction(corrected.event_id, corrected.label, person.name))


def _shown(found: Explanation) -> Found:
    """Looking up an open question must not give its labeller the model's answer."""
    record = found.record
    is_open = record.get("reason") == "awaiting_answer"
    return Found(
        id=found.id,
        fields=found.fields,
        label=None if is_open else record["label"],
        source=record["source"],
        confidence=None if is_open else record["confidence"],
        why="It is waiting for an oracle's answer." if is_open else found.why,
        telling_words=[] if is_open else found.telling_words,
    )
