"""About how many answers a change of the labels will take, before it is made."""

from dataclasses import dataclass
from math import ceil

from epical.control.forecast import usual_draws
from epical.engine.engine import Engine
from epical.parameters import RELABEL
from epical.task.labels_in_force import LabelEdit


@dataclass(frozen=True, slots=True)
class Cost:
    answers: int
    """All that are in force."""
    dropped: int = 0
    """Those that go. Their events are labelled again, and asked about if the model is unsure."""
    rechecks: int = 0
    """Those that are asked again even if none turns out to have changed."""
    draws: int = 0
    """For a new proof of the labels that the reference oracle did not give."""


def cost_of(edit: LabelEdit, engine: Engine) -> Cost:
    status, target, answers = engine.status(), engine.task.learner.target, len(engine.learner.log)
    if edit.kind == "rename":
        return Cost(answers)
    fruitless = RELABEL.fruitless_rounds * RELABEL.round_queries
    return Cost(
        answers,
        dropped=status.labels[edit.label].answers if edit.kind == "retire" else 0,
        rechecks=min(answers, fruitless) if edit.kind == "add" else 0,
        draws=min(status.error.labels + status.uncovered, ceil(usual_draws(target))) if target else 0,
    )
