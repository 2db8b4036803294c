"""What a task asks about each event, and what an answer to it looks like."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import orjson

from oracle_adapters.spelling import LabelSpellings, is_blank

Choice = str | list[str]
"""What one question gets: a label's name, or a list of tags."""
Label = Choice | dict[str, Choice]
"""With several questions, a choice for each by its name. An empty list is a label too."""

TAG_SEPARATOR = "; "
_SEPARATORS = re.compile(r"[;\n]"), re.compile(r"[;\n,|]")
_MAX_LENGTH = 250_000


@dataclass(frozen=True)
class Question:
    """
    >>> tags = Question("", "Which topics?", ("corn", "wheat", "oil, crude"), multiple=True)
    >>> [tags.parse(given) for given in (["Wheat", "corn"], "oil, crude; corn", "corn|wheat", "", "rye")]
    [['corn', 'wheat'], ['corn', 'oil, crude'], ['corn', 'wheat'], [], None]
    """

    name: str
    """Empty for the only question of a task."""
    text: str
    labels: tuple[str, ...]
    multiple: bool = False

    @property
    def prefix(self) -> str:
        """It sets its labels apart from those of other questions."""
        return f"{self.name}/" if self.name else ""

    def among(self, flat_names: Iterable[str]) -> Self:
        """With those of these labels that are its own."""
        own = (name.removeprefix(self.prefix) for name in flat_names if name.startswith(self.prefix))
        return replace(self, labels=tuple(own))

    def parse(self, given: Any) -> Choice | None:
        """What a value means, however it is spelled, or None. Tags come in alphabetical order."""
        if not self.multiple:
            return None if given is None else self._spellings.find(given)
        if isinstance(given := _unpacked(given), list | tuple | set | frozenset):
            return self._tags(given)
        if (tag := self._spellings.find(given)) is not None:
            return [tag]
        if not isinstance(given, str) or len(given) > _MAX_LENGTH:
            return None
        readings = (self._tags(filter(str.strip, each.split(given))) for each in _SEPARATORS)
        return [] if is_blank(given) else next(filter(None, readings), None)

    def _tags(self, values: Iterable[Any]) -> list[str] | None:
        found = set(map(self._spellings.find, values))
        return None if None in found else sorted(filter(None, found))

    @cached_property
    def _spellings(self) -> LabelSpellings:
        return LabelSpellings(self.labels)


class Form:
    """All the questions of a task. A *flat name* is a label's, after the prefix of its question.

    >>> form = Form([Question("topic", "", ("cards", "fees"), True), Question("urgent", "", ("yes", "no"))])
    >>> label = form.parse({"urgent": True, "topic": "Fees; cards"})
    >>> form.names, form.as_text(label)
    (['topic/cards', 'topic/fees', 'urgent/yes', 'urgent/no'], 'topic: cards; fees | urgent: yes')
    >>> form.label_of(["urgent/no"]), form.label_of(["topic/fees"])
    ({'topic': [], 'urgent': 'no'}, None)
    """

    def __init__(self, questions: Sequence[Question]):
        self.questions = tuple(questions)
        self.names = [each.prefix + label for each in questions for label in each.labels]
        self.has_named_questions = bool(questions[0].name)
        self.is_single = not (self.has_named_questions or questions[0].multiple)
        """Whether a label is just one name."""
        self.multiple = {each.name: each.multiple for each in questions}
        """By question, in their order: whether it takes tags."""

    @classmethod
    def of(cls, flat_names: Sequence[str], multiple: Mapping[str, bool]) -> Self:
        """Without the questions' texts."""
        return cls([Question(name, "", (), each).among(flat_names) for name, each in multiple.items()])

    def parse(self, given: Any) -> Label | None:
        """None unless it answers every question. A key that names no question is ignored."""
        if not self.has_named_questions:
            return self.questions[0].parse(given)
        if (answers := as_object(given)) is None:
            return None
        return self.joined([each.parse(answers.get(each.name)) for each in self.questions])

    def has_shape_of(self, value: Any) -> bool:
        """Whether it could be one of its labels, whatever the names in it are."""
        answers = value if self.has_named_questions else {"": value}
        if not (isinstance(answers, dict) and answers.keys() == {each.name for each in self.questions}):
            return False
        lists = [answers[each.name] if each.multiple else [answers[each.name]] for each in self.questions]
        return all(
            isinstance(names, list) and all(isinstance(name, str) for name in names) for names in lists
        )

    def choices(self, label: Label) -> list[Choice]:
        """One for each question, in their order."""
        return [label[each.name] for each in self.questions] if isinstance(label, dict) else [label]

    def joined(self, choices: Sequence[Choice | None]) -> Label | None:
        pairs = zip(self.questions, choices, strict=True)
        label = {each.name: choice for each, choice in pairs if choice is not None}
        return label.get("", label) if len(label) == len(self.questions) else None

    def label_of(self, flat_names: Iterable[str]) -> Label | None:
        """None if a question that takes one label would have none, or several."""
        names, choices = list(flat_names), []
        for each in self.questions:
            own = {name.removeprefix(each.prefix) for name in names if name.startswith(each.prefix)}
            choices.append(each.parse(own if each.multiple else own.pop() if len(own) == 1 else None))
        return self.joined(choices)

    @staticmethod
    def as_text(label: Label) -> str:
        """For people, and for a question's cell in a table."""
        if isinstance(label, dict):
            return " | ".join(f"{name}: {Form.as_text(choice)}" for name, choice in label.items())
        return TAG_SEPARATOR.join(as_list(label))


def as_list(choice: Choice) -> list[str]:
    return [choice] if isinstance(choice, str) else choice


def as_object(given: Any) -> Mapping[str, Any] | None:
    return value if isinstance(value := _unpacked(given), Mapping) else None


def _unpacked(value: Any) -> Any:
    """A table's cell holds a list or an object as JSON."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value
