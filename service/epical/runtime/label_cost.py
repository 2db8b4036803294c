"""About how many answers a change of the labels will take, before it is made."""

from dataclasses import dataclass, replace
from math import ceil

from epical.control.forecast import usual_draws
from epical.engine.engine import Engine
from epical.parameters import RELABEL
from epical.task.labels_in_force import LabelEdit, question_of

_ASKED_FOR_EACH_FOUND = 2
"""About half of the events that are asked about for the sake of a new label turn out to have it."""


@dataclass(frozen=True, slots=True)
class Cost:
    answers: int
    """All that are in force."""
    dropped: int = 0
    """Those that lose the label."""
    rechecks: int = 0
    """Those that are asked again."""
    lessons: int = 0
    """New ones, from which the model learns the change."""
    draws: int = 0
    """New ones, for a proof of the labels that the reference oracle did not give."""


def cost_of(edit: LabelEdit, engine: Engine) -> Cost:
    """An added label is taken to be as common as the others of its question."""
    status, target, answers = engine.status(), engine.task.learner.target, len(engine.learner.log)
    if edit.kind == "rename":
        return Cost(answers)
    question, unchecked = question_of(edit.label, engine.task), status.error.labels + status.uncovered
    waiting = status.pool.unsettled if status.pool else 0
    # A pool that is still learning has its proof to come in any case.
    unproved = unchecked + waiting * bool(status.pool and status.pool.phase != "learning")
    cost = Cost(answers, draws=min(unproved, ceil(usual_draws(target))) if target else 0)
    if edit.kind == "retire":  # An answer that only loses a tag stands.
        dropped = status.labels[edit.label].answers
        return replace(cost, dropped=dropped, lessons=0 if question.multiple else dropped)
    if edit.kind == "add":
        given = sum(status.labels[question.prefix + label].answers for label in question.labels)
        asked = _ASKED_FOR_EACH_FOUND * given // (len(question.labels) + 1)
        rechecks = min(answers, RELABEL.fruitless_rounds * RELABEL.round_queries + asked)
        return replace(cost, rechecks=rechecks, lessons=min(unchecked + waiting, asked))
    return cost
