"""One event at a time. Nothing here tells of the model's guess, or of which items are audits."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field

from oracle_adapters.desk import Desk, Empty, Item
from service.web.routes.bodies import Body, Label
from service.web.site import Caller, TheSite

router = APIRouter(prefix="/oracles/{oracle}", tags=["label"])


async def _desk(site: TheSite, person: Caller, oracle: str) -> Desk:
    if oracle not in person.oracles:
        raise HTTPException(403, f"You do not answer for an oracle called {oracle!r}.")
    return site.desk(oracle)


TheDesk = Annotated[Desk, Depends(_desk)]


class Wanted(Body):
    count: int = Field(1, ge=1, le=10, description="How many items to hold, those held already included.")


class Leased(BaseModel):
    items: list[Item]
    empty: Empty | None = Field(description="Why there is no item, if there is none.")


class Chosen(Body):
    item_id: str = Field(max_length=250)


class Answered(Chosen):
    label: Label | None = Field(description='One of the labels, or null for "I don\'t know".')


class Undone(BaseModel):
    item: Item | None = Field(
        description="The event again, leased to the caller; null if it cannot be had now."
    )


@router.post("/lease")
def lease(site: TheSite, desk: TheDesk, person: Caller, oracle: str, wanted: Wanted) -> Leased:
    """Renew the caller's leases and top them up. Items held already come first, in the same order."""
    held = desk.lease(person.name, wanted.count)
    if isinstance(held, Empty):
        site.at_work.discard(person)
        return Leased(items=[], empty=held)
    # A first item goes straight to the screen, so its lease must outlast a crash. Later ones are
    # fetched ahead and saved in the background, which keeps them quick.
    if person not in site.at_work:
        site.runtime.save(oracle)
        site.at_work.add(person)
    return Leased(items=[site.access.sign(person, oracle, item) for item in held], empty=None)


@router.post("/answer", status_code=204)
def answer(site: TheSite, desk: TheDesk, person: Caller, oracle: str, answered: Answered) -> None:
    """Succeeds only once the answer is durable. The same answer sent twice counts once."""
    site.check_label(answered.label)
    desk.answer(person.name, site.access.verify(person, oracle, answered.item_id), answered.label)


@router.post("/skip", status_code=204)
def skip(site: TheSite, desk: TheDesk, person: Caller, oracle: str, chosen: Chosen) -> None:
    """Leave an item to others. It is no answer, and the model learns nothing from it."""
    desk.skip(person.name, site.access.verify(person, oracle, chosen.item_id))


@router.post("/undo")
def undo(site: TheSite, desk: TheDesk, person: Caller, oracle: str, chosen: Chosen) -> Undone:
    """Take back the caller's answer or skip. Taking back an answer publishes a revision."""
    item = desk.undo(person.name, site.access.verify(person, oracle, chosen.item_id))
    return Undone(item=site.access.sign(person, oracle, item) if item else None)
