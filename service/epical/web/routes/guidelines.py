"""Editing the guidelines and the labels' descriptions."""

import time
from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import Field, StringConstraints

from epical.engine.messages import RelabelRequest
from epical.runtime.guidelines import Version
from epical.web.routes.bodies import Body, Label
from epical.web.site import Deciding, TheSite

router = APIRouter(tags=["review"])


class Edit(Body):
    based_on: int = Field(description="The place of the version that was edited, counted from 0.")
    text: Annotated[str, StringConstraints(strip_whitespace=True, max_length=20_000)]
    descriptions: dict[Label, Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]]
    redefined: list[Label] = Field([], description="Labels that have changed their meaning.")


@router.get("/guidelines")
def versions(site: TheSite, _: Deciding) -> list[Version]:
    """Every version, the oldest first. The last is in force. One that is by nobody is the task file's."""
    guidelines = site.runtime.guidelines
    return [*guidelines.versions[:-1], guidelines.current]


@router.post("/guidelines", status_code=204)
def edit(site: TheSite, person: Deciding, edited: Edit) -> None:
    """Put a new version in force, for people and for every other oracle."""
    for label in (*edited.descriptions, *edited.redefined):
        site.check_label(label)
    described = {label: text for label, text in edited.descriptions.items() if text}
    if not site.runtime.guidelines.edit(
        Version(edited.text, described, person.name, time.time()), edited.based_on
    ):
        raise HTTPException(409, "Someone has saved another version meanwhile.")
    site.runtime.submit([RelabelRequest(redefined=tuple(edited.redefined))] if edited.redefined else [])
