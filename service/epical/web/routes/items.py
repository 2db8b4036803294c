"""One event at a time. Nothing here tells the model's best guess, or which items are audits."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field

from epical.engine.engine import Engine
from epical.engine.queries.cases import QueryStatus
from epical.label_space import label_of
from epical.web.access import Person
from epical.web.progress import Progress
from epical.web.routes.bodies import Body, GivenLabel, Limit, Number, parse_label
from epical.web.shortlist import Shortlist
from epical.web.site import Caller, Site, TheSite
from oracle_adapters.desk import Desk, Empty, Item
from oracle_adapters.human.desk import HumanDesk

UNDO_SECONDS = 10
_NONE_LEFT = Empty("No question is left. Until the run ends, Undo still takes your last answer back.")

router = APIRouter(prefix="/oracles/{oracle}", tags=["label"])


async def _desk(site: TheSite, person: Caller, oracle: str) -> Desk:
    if oracle not in person.oracles:
        raise HTTPException(403, f"You do not answer for an oracle called {oracle!r}.")
    return site.desk(oracle)


TheDesk = Annotated[Desk, Depends(_desk)]


Seat = Annotated[
    str,
    Field(pattern=r"^[\w-]{0,32}$", description="Names one of the caller's pages. Each gets other items."),
]


class Leaving(Body):
    seat: Seat | None = Field(None, description="By default, every seat.")


class Wanted(Body):
    seat: Seat = ""
    count: int = Field(1, ge=1, le=10, description="How many items to hold, those held already included.")


class Dealt(BaseModel):
    id: str
    fields: dict[str, Any]
    shortlist: Shortlist = Field(
        [],
        exclude_if=lambda lists: not any(lists),
        description="If a question has over ten labels: each one's likeliest, in alphabetical order.",
    )


class Leased(BaseModel):
    items: list[Dealt]
    empty: Empty | None = Field(description="Why there is no item, if there is none.")


class Chosen(Body):
    item_id: str = Field(max_length=250)


class Answered(Chosen):
    label: GivenLabel | None = Field(description='Null stands for "I don\'t know".')
    seat: Seat = Field(
        "", description=f"With one, a file's run stays open {UNDO_SECONDS} s more, for an undo."
    )


class Undoing(Chosen):
    seat: Seat = ""


class Given(BaseModel):
    number: int = Field(description="Its place among the answers, from which the next page goes on.")
    item: Dealt = Field(description="Answer it again to change the label.")
    label: GivenLabel | None
    at: float
    may_change: bool = Field(
        description="False once the event has another's label, a correction or a decision."
    )


class Undone(BaseModel):
    item: Dealt | None = Field(
        description="The event again, leased to the caller; null if its new query has yet to come."
    )


def _dealt(site: Site, person: Person, oracle: str, items: Sequence[Item]) -> list[Dealt]:
    signed = [site.access.sign(person, oracle, item) for item in items]
    shortlists = site.shortlists.of(site.runtime, [item.fields for item in items])
    return [
        Dealt(id=item.id, fields=dict(item.fields), shortlist=shortlist)
        for item, shortlist in zip(signed, shortlists, strict=True)
    ]


@router.post("/lease")
def lease(site: TheSite, desk: TheDesk, person: Caller, oracle: str, wanted: Wanted) -> Leased:
    """Renew the caller's leases and top them up. Items held already come first, in the same order."""
    site.release_departed()
    place = f"{oracle}\n{person.name}\n{wanted.seat}"
    held = desk.lease(person.name, wanted.count, wanted.seat)
    if isinstance(held, Empty):
        site.at_work.pop(place, None)
        is_over = site.runtime.settled and isinstance(desk, HumanDesk)
        return Leased(items=[], empty=_NONE_LEFT if is_over else held)
    # A first item goes straight to the screen, so its lease must outlast a crash. So must those that a
    # page fetches ahead while others work, or a standby would deal them again. The rest are saved later.
    if place not in site.at_work or (wanted.seat and len(desk.holders()) > 1):
        site.runtime.save(oracle)
        site.at_work[place] = None
    return Leased(items=_dealt(site, person, oracle, held), empty=None)


@router.post("/answer", status_code=204)
def answer(site: TheSite, desk: TheDesk, person: Caller, oracle: str, answered: Answered) -> None:
    """Succeeds only once the answer is durable. The same answer sent twice counts once.

    It never replaces a label that someone else has given meanwhile.
    """
    label = None if answered.label is None else parse_label(site.task, answered.label)
    item_id = site.access.verify(person, oracle, answered.item_id)
    if answered.seat and isinstance(desk, HumanDesk):
        site.runtime.linger(UNDO_SECONDS)
    desk.answer(person.name, item_id, label)


@router.post("/skip", status_code=204)
def skip(site: TheSite, desk: TheDesk, person: Caller, oracle: str, chosen: Chosen) -> None:
    """Leave an item to others. It is no answer, and the model learns nothing from it."""
    desk.skip(person.name, site.access.verify(person, oracle, chosen.item_id))


@router.post("/undo")
def undo(site: TheSite, desk: TheDesk, person: Caller, oracle: str, chosen: Undoing) -> Undone:
    """Take back the caller's answer or skip. Taking back an answer publishes a revision."""
    item_id = site.access.verify(person, oracle, chosen.item_id)
    if isinstance(desk, HumanDesk):
        if given := site.history.answer_to(item_id, person.name):
            desk.recall(item_id, given.event_id, person.name)
        else:
            item_id = site.runtime.inspect(partial(_asked_again, item_id, oracle))
    item = desk.undo(person.name, item_id, chosen.seat)
    return Undone(item=_dealt(site, person, oracle, [item])[0] if item else None)


def _asked_again(query_id: str, oracle: str, engine: Engine) -> str:
    """If its answer is undone already, the query that followed. The reply may have been lost in a crash."""
    case, query = engine.book.with_query_id(query_id) or (None, None)
    following = case.open_query if case and query and query.status is QueryStatus.RETRACTED else None
    return following.id if following and following.oracle == oracle else query_id


@router.post("/may-undo")
def may_undo(site: TheSite, desk: TheDesk, person: Caller, oracle: str, chosen: Chosen) -> bool:
    """False once a worker's vote has been counted. For a labeller, `answers` tells."""
    return desk.may_undo(person.name, site.access.verify(person, oracle, chosen.item_id))


@router.post("/release", status_code=204)
def release(desk: TheDesk, person: Caller, leaving: Leaving) -> None:
    """Pass the caller's items on to others at once."""
    desk.release(person.name, leaving.seat)


@router.get("/progress", dependencies=[Depends(_desk)])
def progress(site: TheSite, person: Caller, oracle: str) -> Progress:
    """How far along this oracle's work is. A crowd's workers are not told."""
    if person.role == "worker":
        raise HTTPException(403, "Your token is for labelling only.")
    return Progress.of(site.runtime.last_status or site.runtime.inspect(Engine.status), site.task, oracle)


@router.get("/answers", dependencies=[Depends(_desk)])
def own_answers(
    site: TheSite, person: Caller, oracle: str, before: Number = 2**63 - 1, limit: Limit = 20
) -> list[Given]:
    """The caller's own answers, the newest first. A crowd's votes are not listed."""
    visible = next(each.fields for each in site.task.oracles if each.name == oracle)
    answers = site.history.answers_by(person.name, oracle, before, limit)
    changeable = site.runtime.inspect(
        lambda engine: {
            number
            for number, _, given in answers
            if engine.rights.may_change_answer(given.query_id, person.name)
        }
    )
    items = [Item(given.query_id, site.fields(event, visible)) for _, event, given in answers]
    return [
        Given(
            number=number,
            item=item,
            label=label_of(given.label),
            at=given.at,
            may_change=number in changeable,
        )
        for (number, _, given), item in zip(answers, _dealt(site, person, oracle, items), strict=True)
    ]
