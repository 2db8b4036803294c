"""Adding, renaming, merging and retiring labels, and proposing one."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field, StringConstraints

from epical.engine.engine import Engine
from epical.errors import UsageError
from epical.runtime.label_cost import Cost, cost_of
from epical.runtime.labels import Change, Request
from epical.runtime.proposals import Proposal, Proposals
from epical.task.descriptions import Description
from epical.task.labels_in_force import LabelEdit
from epical.web.routes.bodies import Body
from epical.web.site import Caller, Deciding, TheSite

router = APIRouter(prefix="/labels", tags=["labels"])

_LISTED_CHANGES = 100

Name = Annotated[
    str, Field(max_length=200, description="With several questions, the flat name: `QUESTION/label`.")
]

log = logging.getLogger(__name__)


class Listed(BaseModel):
    name: str = Field(description="Its flat name.")
    description: str
    answers: int


class InForce(BaseModel):
    version: str
    labels: list[Listed]
    renamed: list[tuple[str, str]] = Field(
        description="Each former name, with the present one if there is one."
    )
    in_task_file: list[str]
    changes: list[Change] = Field(description="The newest first. One that is by nobody is the task file's.")
    proposals: list[Proposal]


class Edit(Body):
    kind: Literal["add", "rename", "merge", "retire"]
    label: Name
    to: Name = Field("", description="The new name, or the label that it is merged into.")

    @property
    def edit(self) -> LabelEdit:
        return LabelEdit(self.kind, self.label, self.to if self.kind in ("rename", "merge") else "")


class Decided(Edit):
    based_on: str = Field(max_length=64, description="The `version` that the caller has seen.")
    description: Description = Field("", description="Of an added label.")


class Proposed(Body):
    label: Name
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] = ""


class Dismissed(Body):
    label: Name


@router.get("")
def in_force(site: TheSite, _: Deciding) -> InForce:
    """The labels in force, their changes, and the proposals that wait."""
    runtime = site.runtime
    labels, described = runtime.labels, runtime.guidelines.current.descriptions
    counts, task = runtime.inspect(lambda engine: engine.status().labels), labels.task
    return InForce(
        version=labels.version,
        labels=[
            Listed(name=name, description=described.get(name, ""), answers=each.answers)
            for name, each in counts.items()
        ],
        renamed=[(old, new) for old, new in task.renamed_labels.items() if old not in counts],
        in_task_file=runtime.task_file.labels,
        changes=labels.changes[::-1][:_LISTED_CHANGES],
        proposals=[each for each in Proposals(runtime.page_state).waiting() if each.label not in counts],
    )


@router.post("/cost")
def cost(site: TheSite, _: Deciding, edited: Edit) -> Cost:
    """About how many answers a change would take. It changes nothing, and fails if the change would."""

    def look(engine: Engine) -> Cost:
        site.runtime.labels.with_edit(edited.edit)
        return cost_of(edited.edit, engine)

    with _explained():
        return site.runtime.inspect(look)


@router.post("", status_code=204)
def change(site: TheSite, person: Deciding, decided: Decided) -> None:
    """Succeeds once the change is durable and in force. The same change sent twice counts once."""
    description = decided.description if decided.kind == "add" else ""
    with _explained():
        site.runtime.change_labels(Request(decided.edit, person.name, decided.based_on, description))
    site.forget_shelves()
    if decided.kind == "add":
        dismiss(site, person, Dismissed(label=decided.label))


@router.post("/proposals", status_code=204)
def propose(site: TheSite, person: Caller, proposed: Proposed) -> None:
    """Tell those who decide that a label is missing. Crowd workers cannot."""
    if person.role == "worker":
        raise HTTPException(403, "Only the task's own labellers can propose a label.")
    with _explained():
        site.runtime.labels.with_edit(LabelEdit("add", proposed.label))
        Proposals(site.runtime.page_state).add(
            Proposal(proposed.label, proposed.reason, person.name, time.time())
        )
    site.runtime.submit([])
    log.info(
        "%s proposes the label %r. It waits on the page, under Review, Labels", person.name, proposed.label
    )


@router.post("/proposals/dismiss", status_code=204)
def dismiss(site: TheSite, _: Deciding, dismissed: Dismissed) -> None:
    """Take everyone's proposal of this name off the list."""
    Proposals(site.runtime.page_state).close(dismissed.label)
    site.runtime.submit([])


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise HTTPException(409, f"{str(error)[:1].upper()}{str(error)[1:]}.") from None
