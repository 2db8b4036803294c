"""The history: search, an event's revisions, and corrections."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from epical.engine.messages import Correction, Reason, Source
from epical.history.lookup import Hit
from epical.web.access import Person
from epical.web.routes.bodies import Body, EventId, GivenLabel, Limit, Number, StoredLabel, parse_label
from epical.web.site import Browsing, Site, TheSite

router = APIRouter(tags=["history"])

_WHY = {
    "imputed": "The model was sure enough of it, so nobody was asked.",
    "answer": "It was put as a question, and this was the answer.",
    "correction": "A person chose this label unasked.",
    "decision": "A decision about its group gave it this label.",
    "known": "It was among the labels that you already had.",
    "copy": "An identical event was given this label.",
    "abstained": "Nobody who was asked knew its label. It waits on the shelf.",
    "awaiting_answer": "It is waiting for an answer.",
    "over_budget": "The model is unsure, and the budget allowed no question. This is its guess.",
    "queue_full": "The model is unsure, and too many questions were open. This is its guess.",
    "expired": "Nobody answered. This is the model's guess.",
    "undecided_region": "It is like events that nobody could decide, so the model's guess is no promise.",
}

Moment = Annotated[
    float | None, Query(allow_inf_nan=False, description="Of the newest record, in Unix seconds.")
]


class Found(BaseModel):
    id: str
    number: int = Field(description="Its place in the history, from which the next page goes on.")
    fields: dict[str, Any]
    label: StoredLabel | None = Field(description="Null if it is shelved, or while it awaits an answer.")
    source: Source
    confidence: float | None
    by: str | None
    at: float
    why: str
    telling_words: list[str] = Field(description="The words that speak most for the label.")
    may_correct: bool = Field(description="Whether the caller may give it another label.")


class Revised(BaseModel):
    revision: int | None = Field(description="Null for an early answer that was restored from the state.")
    label: StoredLabel | None
    source: Source
    reason: Reason | None
    confidence: float | None
    oracle: str | None
    person: str | None
    how: Literal["answer", "correction", "decision", "known", "copy"] | None
    at: float


class Opinion(BaseModel):
    label: StoredLabel | None
    oracle: str
    person: str
    at: float


class Story(BaseModel):
    event: Found
    revisions: list[Revised] = Field(description="The oldest first.")
    other_answers: list[Opinion] = Field(
        description="Those that led to no revision, as a second opinion may."
    )


class Corrected(Body):
    event_id: EventId
    label: GivenLabel


@router.get("/events")
def search(
    site: TheSite,
    person: Browsing,
    text: Annotated[
        str, Query(max_length=500, description="Words or their beginnings, or an event's id.")
    ] = "",
    label: Annotated[
        str | None, Query(max_length=500, description="A label, a tag, or QUESTION/label.")
    ] = None,
    source: Source | None = None,
    by: Annotated[
        str | None, Query(max_length=200, description="Who answered, corrected or decided.")
    ] = None,
    since: Moment = None,
    until: Moment = None,
    before: Annotated[
        Number | None, Query(description="The `number` of the last event of the page before.")
    ] = None,
    limit: Limit = 20,
) -> list[Found]:
    """Answered, shelved and recent events, the newest first, each with its label and the reason for it."""
    oracles = None if site.visible_fields(person) is None else person.oracles
    filters = {
        "label": label,
        "source": source,
        "person": by,
        "since": since,
        "until": until,
        "before": before,
    }
    return shown(site, person, site.history.search(text, oracles, limit, **filters))


@router.get("/revisions")
def story(site: TheSite, person: Browsing, event_id: EventId) -> Story:
    """An event with each of its label records, and who gave the label and when."""
    if (hit := site.history.find(event_id)) is None:
        raise HTTPException(404, "The history holds no event with this id.")
    revisions = site.history.revisions(event_id)
    if hit.newest.reason == "awaiting_answer":  # An earlier guess would give the model's answer away too.
        revisions = [each if each.how else each._replace(label=None, confidence=None) for each in revisions]
    credited = {(each.person, each.at) for each in revisions}
    others = [each for each in site.history.answers_about(event_id) if (each.person, each.at) not in credited]
    return Story(
        event=shown(site, person, [hit])[0],
        revisions=[Revised(**each._asdict()) for each in revisions],
        other_answers=[Opinion(**each._asdict()) for each in others],
    )


@router.get("/people")
def people(site: TheSite, _: Browsing) -> list[str]:
    """The names of all who have answered, corrected or decided."""
    return site.history.people()


@router.post("/corrections", status_code=204)
def correct(site: TheSite, person: Browsing, corrected: Corrected) -> None:
    """Label an event of the history unasked. A revision is published, and the model learns from it.

    Only someone who decides may change another person's label, or a group decision's.
    """
    label, oracle = parse_label(site.running_task, corrected.label), site.oracle_of(person)
    site.submit(Correction(corrected.event_id, label, person.name, oracle, person.decides))


def shown(site: Site, person: Person, hits: Sequence[Hit]) -> list[Found]:
    visible = site.visible_fields(person)
    labelled = [(site.fields(hit.event, visible), hit.newest.label) for hit in hits]
    explained = site.explainer().telling_words(labelled)
    correctable = site.runtime.inspect(
        lambda engine: {
            hit.event.id
            for hit in hits
            if person.decides or engine.rights.may_correct(hit.event.id, person.name)
        }
    )
    return [
        Found(
            id=event.id,
            number=number,
            fields=fields,
            by=newest.person,
            why=_WHY[
                (newest.how or "answer") if newest.source == "queried" else newest.reason or newest.source
            ],
            telling_words=words,
            may_correct=event.id in correctable,
            **newest._asdict(),  # Only those of its fields that a Found has are kept.
        )
        for (number, event, newest), (fields, _), words in zip(hits, labelled, explained, strict=True)
    ]
