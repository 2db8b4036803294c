"""How the stream is doing. Every figure comes from the status that the metrics and the report are made of."""

from dataclasses import asdict, replace
from math import ceil, floor

from fastapi import APIRouter
from pydantic import BaseModel, Field

from epical.engine.engine import Engine
from epical.engine.status import (
    ErrorStatus,
    LabelStatus,
    OracleStatus,
    PeriodStatus,
    PoolStatus,
    Proof,
    Sample,
    SlipStatus,
    Status,
)
from epical.parameters import CONTROL
from epical.web.site import Browsing, TheSite
from epical.web.table import TableOffer

router = APIRouter(tags=["overview"])


class Overview(BaseModel):
    events: int
    current: dict[str, int] = Field(description="Events by the source of their newest record.")
    unrecorded: int = Field(
        description="A pool's rows that have no record yet, and so are not in the history."
    )
    unlabelled: int = Field(description="A pool's rows that have no record, or only a guess.")
    guessed_wrong: tuple[int, int] | None = Field(
        description="How many of a pool's unsettled rows the model expects to get wrong, once it can tell."
    )
    duplicates: int
    rejections: dict[str, int]
    asked_events: int = Field(description="Distinct events on which an oracle gave a label or abstained.")
    answers: int = Field(description="Those with a label.")
    queries: int
    withdrawn: int = Field(description="Queries that were no longer needed before anyone answered.")
    queries_saved: int = Field(description="Events that carry an imputed label, so that nobody was asked.")
    open_queries: int
    waiting_for: list[str] = Field(description="Whom or what the open queries wait for, if they are stuck.")
    not_come: list[str] = Field(description="The invitations of crowd workers who have yet to come.")
    audits: int
    shelved: int = Field(description="Events on the shelf, identical copies included.")
    epiphanies: int = Field(
        description="Undecided groups that were decided, less the decisions that were reversed."
    )
    b_t: float
    model: str = Field(description="The model family in use.")
    model_losses: dict[str, float] = Field(
        description="Each family's loss on answers that it had not learned."
    )
    reference_oracle: str
    error: ErrorStatus = Field(description="Of every label that the reference oracle did not give.")
    recent_error: ErrorStatus = Field(description="The same, of the recent events alone.")
    uncovered: int = Field(description="Earlier labels that those two leave out.")
    drift_alarms: int
    recovering: bool = Field(description="Drift broke the target, and more is asked until it holds again.")
    target_out_of_reach: bool
    slips: SlipStatus = Field(description="How good the reference oracle's own labels are.")
    labels: dict[str, LabelStatus] = Field(description="By label or tag; or by QUESTION/label.")
    question_errors: dict[str, float | None] = Field(
        description="With several questions, an estimate for each. The bound holds for each too."
    )
    oracles: dict[str, OracleStatus]
    target_error: float | None
    overall_error: float | None
    answers_to_confirm: int | None = Field(
        description="About how many more answers would confirm the target."
    )
    halving_target: float | None = Field(
        description="A target that would halve the work, if it is very much."
    )
    pool: PoolStatus | None = Field(
        description="How a file that is taken as a pool stands; null for a stream."
    )
    period: PeriodStatus | None = Field(
        description="How a stream's proofs stand; null for a pool, and without a target."
    )
    proofs: list[Proof] = Field(description="The newest that have ended, in their order.")
    unseen_labels: list[str] = Field(
        description="Labels that have had too few answers for the model to start."
    )
    history: list[Sample]
    table: TableOffer | None = Field(description="For those who decide.")


@router.get("/overview")
def overview(site: TheSite, person: Browsing) -> Overview:
    """The main figures now, and their course since the first event."""
    waiting_for, not_come, table = site.waiting_for(), site.not_come(), site.table_offer(person)

    def read(engine: Engine) -> Overview:
        status, (of_unchecked, of_all) = engine.status(), site.task.learner.target or (None, None)
        undone = [decision.at for decision in engine.browser.decisions() if decision.reversed_by is not None]
        derived = {
            "unrecorded": status.unrecorded,
            "unlabelled": status.unlabelled,
            "queries_saved": status.current.get("imputed", 0),
            "open_queries": status.open_queries,
            "waiting_for": waiting_for,
            "not_come": not_come,
            "table": table,
            "guessed_wrong": _guessed_wrong(status),
            "shelved": engine.browser.shelved_events(),
            "epiphanies": status.epiphanies - status.reversals,
            "target_error": of_unchecked,
            "overall_error": of_all,
            "history": [_without(undone, sample) for sample in engine.browser.history()],
        }
        return Overview(**asdict(status) | derived)  # Only those of its fields that an Overview has are kept.

    return site.runtime.inspect(read)


def _guessed_wrong(status: Status) -> tuple[int, int] | None:
    pool = status.pool
    if not (pool and pool.unsettled and pool.error_range) or status.answers < CONTROL.min_answers:
        return None
    low, high = pool.error_range
    return floor(low * pool.unsettled), max(1, ceil(high * pool.unsettled))


def _without(undone: list[float], sample: Sample) -> Sample:
    """As if the decisions of these times had never been made."""
    return replace(sample, epiphanies=max(0, sample.epiphanies - sum(at <= sample.at for at in undone)))
