"""Who the caller is, and what they are asked."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from epical.web.access import Role
from epical.web.ending import Result, Run
from epical.web.routes.bodies import Body
from epical.web.site import Caller, TheSite

router = APIRouter(tags=["session"])


class Question(BaseModel):
    name: str = Field(description="Empty if it is the task's only one.")
    text: str
    labels: list[str]
    descriptions: list[str] = Field(description="One for each label, in their order. It may be empty.")
    multiple: bool = Field(description="Whether it takes any number of its labels, as a list.")


class Session(BaseModel):
    name: str
    role: Role
    oracles: list[str] = Field(description="The oracles that the caller answers for.")
    may_browse: bool = Field(description="Whether the shelf, the overview and search are open to the caller.")
    task: str
    question: str
    questions: list[Question]
    labels: list[str] = Field(description="With several questions, each is written QUESTION/label.")
    guidelines: list[str] = Field(description="The task's own, then the reason for each decision in force.")
    descriptions: list[str] = Field(description="One for each label, in their order. It may be empty.")
    text_fields: list[str]
    image_fields: list[str]
    image_origins: list[str]


class Visit(Body):
    params: dict[str, Annotated[str, Field(max_length=500)]] = Field(
        description="Those of the link's query string and fragment."
    )


class Admission(BaseModel):
    token: str


@router.get("/session")
def session(site: TheSite, person: Caller) -> Session:
    """The caller's name and rights, and the task's question, labels and guidelines."""
    own, reasons = (
        site.runtime.guidelines.current,
        site.runtime.inspect(lambda engine: engine.browser.reasons()),
    )
    return Session(
        name=person.name,
        role=person.role,
        oracles=list(person.oracles),
        may_browse=site.may_browse(person),
        task=site.task.name,
        question=site.task.question,
        questions=[
            Question(
                name=each.name,
                text=each.text,
                labels=list(each.labels),
                descriptions=[own.descriptions.get(each.prefix + label, "") for label in each.labels],
                multiple=each.multiple,
            )
            for each in site.task.form.questions
        ],
        labels=site.task.labels,
        guidelines=[own.text, *reasons] if own.text else reasons,
        descriptions=[own.descriptions.get(label, "") for label in site.task.labels],
        text_fields=site.task.input.text,
        image_fields=site.task.input.images,
        image_origins=site.task.web.image_origins,
    )


@router.get("/run")
async def run(site: TheSite, person: Caller, page: Annotated[str, Query(max_length=32)] = "") -> Run:
    """Whether the run goes on. An ending run waits some seconds for each `page` that has lately asked."""
    runtime, problem = site.runtime, site.ending.problem
    # Whoever stops a run wants it gone, and does not wait for a table.
    will_download = person.decides and bool(runtime.last_status and (runtime.settled or problem))
    has_ended = site.ending.tell(page, will_download=will_download)
    if not (runtime.settled or has_ended):
        return Run(state="running", result=None)
    result = None
    if (status := runtime.last_status) and site.may_browse(person):
        result = Result(
            current=status.current,
            error=status.error,
            period=status.period,
            unlabelled=status.unlabelled,
            timed_out=status.timed_out_since(runtime.first_status or status, site.task.oracles[-1].name),
            obstacle=status.pool.obstacle if status.pool else None,
            commands=site.commands,
            problem=problem,
            table=await run_in_threadpool(site.table_offer, person),
            awaits_download=has_ended and will_download,
        )
    return Run(state="stopped" if not runtime.settled else "ended" if has_ended else "settled", result=result)


@router.post("/join/{oracle}")
def join(site: TheSite, oracle: str, visit: Visit) -> Admission:
    """Admit a crowd worker, once their platform vouches for them. The only route that needs no token."""
    name = site.desk(oracle).admit(visit.params)
    if name is None:
        raise HTTPException(403, "This oracle takes named labellers only. Ask for a link of your own.")
    token = site.access.sign_in_worker(oracle, name)
    site.runtime.save(oracle)
    return Admission(token=token)
