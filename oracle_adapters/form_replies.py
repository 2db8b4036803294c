"""What a reply of a language model or a function says, for every kind of label."""

import re
from collections.abc import Mapping
from typing import Any

from oracle_adapters.free_text import FENCE, MAX_LENGTH, ReplyReader, json_objects, without_reasoning
from oracle_adapters.questions import Choice, Form, Label, Question

_KEYS = ("label", "labels", "tags", "answer")
_NAMED_LINE = re.compile(r"^[-*#> `\"]*([\w-]+)[*_`\"]* ?[:=][*_ ]*(\S.*)$", re.MULTILINE)


class UnreadableReplyError(ValueError):
    pass


class FormReplies:
    r"""Tags and several answers are read from JSON, or from lines such as `name: answer`, and not from prose.

    >>> form = Form([Question("topic", "", ("cards", "fees"), True), Question("urgent", "", ("yes", "no"))])
    >>> FormReplies(form).read("**Topic:** cards, fees\nUrgent: no, because it can wait.")
    {'topic': ['cards', 'fees'], 'urgent': 'no'}
    """

    def __init__(self, form: Form):
        self._form = form
        self._readers = {each.name: ReplyReader(each.labels) for each in form.questions}

    def read(self, reply: Any) -> Label | None:
        """None is "I don't know", to any of the questions. Raises UnreadableReplyError."""
        if self._form.is_single or not isinstance(reply, str):
            return self._label(reply)
        if len(text := FENCE.sub("", without_reasoning(reply)).strip()) > MAX_LENGTH:
            raise UnreadableReplyError
        first, *others = map(self._label, self._statements(text) or [text])
        if any(other != first for other in others):
            raise UnreadableReplyError
        return first

    def _statements(self, text: str) -> list[Any]:
        names = {each.name.lower() for each in self._form.questions}
        stated = [members for members, *_ in json_objects(text)]
        if not stated:
            lines = [(name.lower(), value) for name, value in _NAMED_LINE.findall(text)]
            stated = [dict(lines), dict(reversed(lines))]  # A name that comes twice must say the same.
        found: list[Any] = []
        for members in stated:
            wrapped = [members[key] for key in _KEYS if key in members][:1]
            is_bare = names <= members.keys() and not any(isinstance(each, Mapping) for each in wrapped)
            found += [members] if is_bare else wrapped
        return found

    def _label(self, value: Any) -> Label | None:
        questions = self._form.questions
        if not self._form.has_named_questions:
            return self._choice(questions[0], value)
        if not isinstance(value, Mapping):
            if self._says_dont_know(questions[0], value):
                return None
            raise UnreadableReplyError
        answers = {str(name).lower(): answer for name, answer in value.items()}
        given = [(each, answers.get(each.name.lower())) for each in questions]
        if any(self._says_dont_know(*each) for each in given):
            return None
        return self._form.joined([self._choice(*each) for each in given])

    def _choice(self, question: Question, value: Any) -> Choice | None:
        reader = self._readers[question.name]
        if not question.multiple:
            if found := reader.choice(value):
                return reader.choices[found]
        elif self._says_dont_know(question, value):
            return None
        # An empty response is a failure, and does not say that no tag fits.
        elif value != "" and (tags := question.parse(value)) is not None:
            return tags
        raise UnreadableReplyError

    def _says_dont_know(self, question: Question, value: Any) -> bool:
        reader = self._readers[question.name]
        found = filter(None, map(reader.choice, value if isinstance(value, list | tuple | set) else [value]))
        return any(reader.choices[each] is None for each in found)
