"""The labels of a task, and its `[[questions]]` if it has several."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from epical.label_space import LabelSpace
from epical.label_space.keys import COMPOUND
from epical.settings import SettingsTable
from epical.task.descriptions import Description, checked
from oracle_adapters.questions import TAG_SEPARATOR, Form, Question

MAX_LABELS, MAX_QUESTIONS = 1000, 20
USUAL_QUESTION = "Which label fits?"
LabelName = Annotated[str, Field(min_length=1, max_length=200)]


def repeated(names: Iterable[str]) -> str:
    return ", ".join(repr(name) for name, count in Counter(names).items() if count > 1)


def checked_labels(labels: list[str], *, multiple: bool) -> list[str]:
    if not 2 <= len(labels) <= MAX_LABELS:
        raise ValueError(f"there must be from 2 to {MAX_LABELS:,} labels, and there are {len(labels):,}")
    if twice := repeated(labels):
        raise ValueError(f"{twice} is listed twice")
    if any(label.startswith(COMPOUND) for label in labels):
        raise ValueError(f"a label cannot begin with the control character {COMPOUND!r}")
    if multiple and (tags := [label for label in labels if TAG_SEPARATOR.strip() in label]):
        raise ValueError(f"{tags[0]!r} has a semicolon, which is what separates tags in a table's cell")
    return labels


class QuestionSettings(SettingsTable):
    name: str = Field(pattern=r"^\w[\w-]{0,63}$", description="Its key in labels and answers.")
    question: str = Field(USUAL_QUESTION, description="What an oracle is asked.")
    multiple: bool = Field(False, description="An event takes any number of its labels, as tags.")
    labels: list[LabelName] = Field(description="Its possible labels.")
    descriptions: dict[str, Description] = Field({}, description='`label = "what it means"`.')

    @field_validator("labels")
    @classmethod
    def _check_labels(cls, labels: list[str], earlier: ValidationInfo) -> list[str]:
        return checked_labels(labels, multiple=earlier.data.get("multiple", False))

    @field_validator("descriptions")
    @classmethod
    def _describe_labels(cls, descriptions: dict[str, str], earlier: ValidationInfo) -> dict[str, str]:
        return checked(descriptions, earlier.data["labels"], {}) if "labels" in earlier.data else descriptions

    def flat(self, label: str) -> str:
        return f"{self.name}/{label}"

    def among(self, flat_names: Sequence[str]) -> Question:
        """With those of the task's labels that are its own."""
        return Question(self.name, self.question, (), self.multiple).among(flat_names)


@lru_cache(maxsize=8)
def form_of(questions: tuple[Question, ...]) -> Form:
    """It learns the labels' spellings once."""
    return Form(questions)


@lru_cache(maxsize=8)
def label_space_of(form: Form, renames: tuple[tuple[str, str], ...]) -> LabelSpace:
    return LabelSpace(form, dict(renames))
