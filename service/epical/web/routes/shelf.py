"""Groups of shelved events, and the decisions that settle them."""

from dataclasses import asdict, replace
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field, StringConstraints

from epical.engine.browsing import ShelfGroup
from epical.engine.messages import GroupDecision, Reversal
from epical.label_space import key_of
from epical.web.cost import Cost, cost_of_change
from epical.web.routes.bodies import Body, EventId, GivenLabel, StoredLabel, parse_label
from epical.web.shelf_cache import MAX_GROUPS
from epical.web.site import Browsing, Deciding, TheSite

router = APIRouter(tags=["shelf"])


class Shelf(BaseModel):
    size: int = Field(description="All shelved events, in the groups listed or not.")
    groups: list[ShelfGroup]
    cost: Cost = Field(description="Of a decision or a reversal, were it made now.")


class Decision(Body):
    id: str = Field(pattern=r"^[\w-]{1,64}$", description="Make one up. Sent twice, a decision counts once.")
    event_ids: list[EventId] = Field(min_length=1)
    label: GivenLabel
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)] = Field(
        description="Joins the guidelines that every labeller sees."
    )


class Made(BaseModel):
    id: str
    label: StoredLabel
    reason: str
    by: str
    at: float
    size: int
    reversed_by: str | None
    reversed_at: float | None
    relabelled: int = Field(description="The earlier events that the second pass has given its label.")
    taken_back: int = Field(description="Those from which it took the label after the reversal.")


@router.get("/groups")
def groups(
    site: TheSite,
    person: Browsing,
    limit: Annotated[int, Query(ge=1, le=MAX_GROUPS)] = 20,
    events: Annotated[
        int | None, Query(ge=0, description="The most to list of each group; by default, all.")
    ] = None,
    finer: Annotated[bool, Query(description="Do not join groups that are about one subject.")] = False,
) -> Shelf:
    """The largest groups first, and in each the most typical events first."""
    every = site.shelf(person, finer=finer).groups()
    listed = [replace(group, events=group.events[:events]) for group in every[:limit]]
    cost = site.runtime.inspect(cost_of_change)
    return Shelf(size=sum(group.size for group in every), groups=listed, cost=cost)


@router.get("/decisions")
def decisions(site: TheSite, _: Browsing) -> list[Made]:
    """Every group decision, the newest first, with who made it and when, reversed ones included."""
    return [Made(**asdict(each)) for each in site.runtime.inspect(lambda engine: engine.browser.decisions())]


@router.post("/decisions", status_code=204)
def decide(site: TheSite, person: Deciding, decision: Decision) -> None:
    """Give shelved events one label: revisions are published, and the model learns from them."""
    label = parse_label(site.running_task, decision.label)
    event_ids = tuple(dict.fromkeys(decision.event_ids))
    oracle = site.oracle_of(person)
    site.submit(GroupDecision(decision.id, event_ids, label, decision.reason, person.name, oracle))
    # The core takes a known id for a repeat. Success must not be reported for a decision that it ignored.
    stored = next(one for one in decisions(site, person) if one.id == decision.id)
    if (key_of(stored.label), stored.reason, stored.by) != (key_of(label), decision.reason, person.name):
        raise HTTPException(409, f"A decision with this id was made already, as {stored.label!r}.")


@router.post("/decisions/{decision_id}/reverse", status_code=204)
def reverse(site: TheSite, person: Deciding, decision_id: str) -> None:
    """Put a decision's events back on the shelf, and take its reason out of the guidelines."""
    site.submit(Reversal(decision_id, person.name))
