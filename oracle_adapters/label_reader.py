"""Reads a label that was written down earlier: in an event, a task file, a vote or another tool."""

from collections.abc import Mapping
from typing import Any

from oracle_adapters.field_paths import as_text, find
from oracle_adapters.questions import Choice, Form, Label, Question, as_list, as_object
from oracle_adapters.spelling import listed

LabelField = str | dict[str, str]
"""The field that holds a whole label, or by question the field that holds its answer."""


class LabelReader:
    """It knows the labels' former names, and says what is wrong with a value that is no label.

    >>> form = Form([Question("", "", ("cash", "other"), multiple=True)])
    >>> LabelReader(form, {"money": "cash", "spam": ""}).read("Money; spam")
    ['cash']
    >>> LabelReader(form, {}).read("cash; rye")
    Traceback (most recent call last):
    ValueError: has 'rye', which is not one of the labels
    """

    def __init__(self, form: Form, renamed: Mapping[str, str]):
        """`renamed` leads from former flat names to present ones, or for a retired label to ""."""
        self._form = form
        self._present = {**renamed, **{name: name for name in form.names}}
        self._with_former = {each.name: each.among(self._present) for each in form.questions}

    def read(self, given: Any) -> Label | None:
        """None if it needs a label that is retired. A ValueError's message follows the value's name."""
        questions = self._form.questions
        if not self._form.has_named_questions:
            return self.choice(questions[0], given)
        if (answers := as_object(given)) is None:
            names = ", ".join(each.name for each in questions)
            raise ValueError(f"is {_quoted(given)}, and not an object with an answer to each of {names}")
        choices = []
        for each in questions:
            if answers.get(each.name) is None:
                raise ValueError(f"has no answer to {each.name!r}")
            try:
                choices.append(self.choice(each, answers[each.name]))
            except ValueError as error:
                raise ValueError(f"for {each.name!r} {error}") from None
        return self._form.joined(choices)

    def choice(self, question: Question, given: Any) -> Choice | None:
        """The same for one question. A retired tag is left out."""
        if (choice := question.parse(given)) is not None:
            return choice
        known = self._with_former[question.name]
        if question.multiple and (items := listed(given)) is not None:
            given = items
        if (choice := known.parse(given)) is None:
            parts = given.split(";") if isinstance(given, str) else given if isinstance(given, list) else []
            strays = [part for part in parts if question.multiple and known.parse([part]) is None]
            what = f"has {_quoted(strays[0])}" if strays else f"is {_quoted(given)}"
            raise ValueError(f"{what}, which is not one of the labels")
        present = filter(None, (self._present[question.prefix + name] for name in as_list(choice)))
        return question.parse([name.removeprefix(question.prefix) for name in present])


def given_at(event: Mapping[str, Any], field: LabelField) -> Any:
    if isinstance(field, str):
        return find(event, field)
    return {name: find(event, path) for name, path in field.items()}


def paths_of(field: LabelField | None) -> list[str]:
    return [] if field is None else [field] if isinstance(field, str) else list(field.values())


def _quoted(value: Any) -> str:
    return repr(as_text(value).strip()[:80])
