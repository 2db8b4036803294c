"""What all requests have in common."""

from functools import partial
from typing import Annotated

from fastapi import HTTPException, Query
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from epical.label_space import label_of
from epical.task.schema import Task
from oracle_adapters import questions
from oracle_adapters.questions import Choice, Question, as_list

EventId = Annotated[str, Field(max_length=4096)]
Label = Annotated[str, Field(max_length=200, description="One of the task's labels.")]
GivenLabel = Annotated[
    questions.Label,
    Field(description="A label's name, a list of tags, or an object with one of those for each question."),
]
StoredLabel = Annotated[
    GivenLabel, BeforeValidator(lambda key: label_of(key) if isinstance(key, str) else key)
]
"""For a response that is made from the core's or the history's key."""
Limit = Annotated[int, Query(ge=1, le=100, description="The most to list.")]
Number = Annotated[int, Field(ge=0, lt=2**63)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def parse_label(task: Task, given: questions.Label) -> questions.Label:
    """As the task spells it. A page that has yet to hear of a rename may still send the former name."""
    form = task.form
    if isinstance(given, dict) != form.has_named_questions or (
        isinstance(given, dict) and given.keys() != {each.name for each in form.questions}
    ):
        names = ", ".join(each.name for each in form.questions)
        wanted = f"an object with the keys {names}" if names else "not an object"
        raise HTTPException(422, f"A label of this task is {wanted}.")
    label = form.joined(list(map(partial(_choice, task), form.questions, form.choices(given))))
    assert label is not None
    return label


def _choice(task: Task, question: Question, given: Choice) -> Choice | None:
    if isinstance(given, list) != question.multiple:
        subject = f"The question {question.name}" if question.name else "This task"
        raise HTTPException(422, f"{subject} takes {'a list of tags' if question.multiple else 'one label'}.")
    names, known = [], set(question.labels)
    for name in as_list(given):
        present = task.renamed_labels.get(question.prefix + name, "").removeprefix(question.prefix)
        if name not in known and present not in known:
            raise HTTPException(422, f"{name[:200]!r} is not one of the task's labels.")
        names.append(name if name in known else present)
    return question.parse(names if question.multiple else names[0])
