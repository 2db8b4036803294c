"""What a lead checks: the model's labels, the answers that it disputes, and the team's work."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from epical.history.lookup import Workload
from epical.label_space import names_in
from epical.web.routes.bodies import Limit, Number, StoredLabel
from epical.web.routes.events import Found, shown
from epical.web.site import Deciding, TheSite

WEIGHED_ANSWERS = 4000
MAX_DISPUTED = 100

router = APIRouter(prefix="/review", tags=["review"])


class ImputedCount(BaseModel):
    label: str
    events: int


class Disputed(Found):
    chance: float = Field(description="The model's probability for the label that was given.")
    rival: StoredLabel = Field(description="The label that it would give.")


@router.get("/labels")
def imputed_counts(site: TheSite, _: Deciding) -> list[ImputedCount]:
    """For each label or tag, how many of its imputed events the history holds."""
    counts = Counter[str]()
    for key, events in site.history.imputed_counts().items():
        counts.update(dict.fromkeys(names_in(key), events))
    return [ImputedCount(label=label, events=counts[label]) for label in site.task.labels]


@router.get("/total")
def imputed_total(site: TheSite, _: Deciding) -> int:
    """How many imputed events the history holds. With tags or questions, that is no sum of the above."""
    return sum(site.history.imputed_counts().values())


@router.get("/imputed")
def imputed(
    site: TheSite,
    person: Deciding,
    label: Annotated[str | None, Query(max_length=500, description="By default, any.")] = None,
    confidence: Annotated[
        float, Query(ge=0, le=1, description="That of the last event of the page before.")
    ] = 0,
    number: Annotated[Number, Query(description="Likewise.")] = 0,
    limit: Limit = 20,
) -> list[Found]:
    """Imputed events, the least sure first."""
    site.check_label(label)
    return shown(site, person, site.history.least_sure(label, (confidence, number), limit))


@router.get("/disputed")
def disputed(site: TheSite, person: Deciding) -> list[Disputed]:
    """The answers that the model most disagrees with. Any correction takes one off the list."""
    answers = site.runtime.inspect(lambda engine: engine.browser.unreviewed_answers(WEIGHED_ANSWERS))
    disputes = site.explainer().disputes(answers)[:MAX_DISPUTED]
    pairs = [(dispute, site.history.find(dispute.event_id)) for dispute in disputes]
    standing = [(dispute, hit) for dispute, hit in pairs if hit and hit.newest.label == dispute.label]
    found = shown(site, person, [hit for _, hit in standing])
    return [
        Disputed(**dict(each), chance=dispute.chance, rival=dispute.rival)
        for each, (dispute, _) in zip(found, standing, strict=True)
    ]


@router.get("/labellers")
def labellers(site: TheSite, _: Deciding) -> list[Workload]:
    """Each person's count, pace and agreement with others."""
    return site.history.workloads()
