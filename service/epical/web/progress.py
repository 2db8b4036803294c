"""How far along the work is, as a labeller sees it. Nothing in it speaks of a single question."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from epical.engine.status import Status
from epical.task.schema import Task

Stage = Literal["asks_all", "starting", "learning", "proving", "paused", "done"]


class Progress(BaseModel):
    answers: int = Field(description='Of this oracle, by anyone, "I don\'t know" included.')
    waiting: int = Field(description="Its open queries.")
    left: int | None = Field(description="About how many more would confirm the target, if that can be told.")
    left_range: tuple[int, int] | None = Field(description="Around `left`, while a pool's model learns.")
    labelled: int = Field(description="Events that carry an imputed label.")
    labelled_at_end: int | None = Field(
        description="A pool's rows that get the model's label unless they are asked."
    )
    stage: Stage
    unseen_labels: int = Field(description="How many labels have had too few answers.")
    has_proof: bool
    proof_due_at: float | None = Field(description="When a stream's next proof starts at the latest.")
    repeats: bool = Field(description="Whether this oracle may be asked about an event twice.")

    @classmethod
    def of(cls, status: Status, task: Task, oracle: str) -> Self:
        own, is_reference, stage = (
            status.oracles[oracle],
            oracle == status.reference_oracle,
            _stage(status, task),
        )
        # A stream's figure is for its next proof alone, and says nothing of what new events will need.
        is_foreseen = is_reference and (status.pool is not None or stage == "proving")
        left = status.answers_to_confirm if is_foreseen else None
        return cls(
            answers=own.answers + own.abstentions,
            waiting=own.open_queries,
            left=None if left is None else max(left, own.open_queries),
            left_range=status.pool.answers_range if status.pool and status.pool.unsettled and left else None,
            labelled=status.current.get("imputed", 0),
            labelled_at_end=status.pool.unsettled if status.pool else None,
            stage=stage,
            unseen_labels=len(status.unseen_labels),
            has_proof=task.learner.target is not None,
            proof_due_at=status.period.due_at if status.period else None,
            repeats=is_reference and task.learner.target is not None,
        )


def _stage(status: Status, task: Task) -> Stage:
    if task.learner.passive:
        return "asks_all"
    phase = status.pool.phase if status.pool else status.period.phase if status.period else None
    if phase in ("publishing", "closed") and status.events and not status.open_queries:
        return "done"
    if status.pool and phase in ("learning", "proving") and not status.pool.unsettled:
        return "learning"  # Every row is asked about, which leaves nothing to start on or to prove.
    if phase == "proving" or phase == "paused":
        return phase
    return "starting" if status.warming_up else "learning"
