"""What the rows of a file of known labels say about each question, and what several opinions settle."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from textwrap import shorten
from typing import Any, NamedTuple

from epical.events.annotations import Annotation, annotation
from oracle_adapters.label_reader import LabelField, LabelReader, paths_of
from oracle_adapters.questions import Choice, Form, Label, Question, as_list
from oracle_adapters.spelling import is_blank, listed


class Opinion(NamedTuple):
    """One row's, on one question."""

    said: Annotation
    chosen: list[Choice]
    """For each annotator who gave an answer."""
    rejected: list[str]


class Opinions:
    def __init__(self, form: Form, renamed: Mapping[str, str], field: LabelField):
        self._form, self._field = form, field
        self._reader = LabelReader(form, renamed)

    def of(self, row: dict[str, Any]) -> list[Opinion]:
        """One for each question. Raises ValueError for a value that is no label."""
        opinions, field = [], self._field
        for each in self._form.questions:
            said = (
                annotation(row, field, each.name)
                if isinstance(field, str)
                else annotation(row, field[each.name])
            )
            votes = (self._vote(each, said, values) for values in said.votes)
            rejected: list[str] = []
            with suppress(ValueError):
                rejected = [
                    name
                    for value in said.rejected
                    for name in as_list(self._reader.choice(each, value) or [])
                ]
            opinions.append(Opinion(said, [vote for vote in votes if vote is not None], rejected))
        return opinions

    def label_in(self, row: dict[str, Any]) -> Label | None:
        """None unless this row alone gives one."""
        try:
            return self.settle([self.of(row)])
        except ValueError:
            return None

    def paths(self, opinions: Sequence[Opinion]) -> list[str]:
        """The fields of a row that give its label away."""
        return [*paths_of(self._field), *(each.said.field for each in opinions if not each.said.body)]

    def settle(self, rows: Sequence[Sequence[Opinion]]) -> Label | None:
        """The label that the rows about one event give it. None unless they settle every question."""
        by_question = zip(self._form.questions, zip(*rows, strict=True), strict=True)
        return self._form.joined([(_tags if each.multiple else _one)(each, own) for each, own in by_question])

    def _vote(self, question: Question, said: Annotation, values: Iterable[Any]) -> Choice | None:
        """An empty cell is no label, unless a tool says that somebody has answered: then no tag fits."""
        found: list[Choice] = []
        stray = None
        for value in values:
            try:
                choice = self._reader.choice(question, value)
            except ValueError as error:
                stray = stray or (None if is_blank(value) else error)
            else:
                found += (
                    [choice]
                    if choice or (choice == [] and (listed(value) == [] or not is_blank(value)))
                    else []
                )
        if stray and not found:
            labels = shorten(", ".join(question.labels), 200, placeholder=" ...")
            raise ValueError(f"{said.field!r} {stray}: {labels}")
        names = sorted({name for choice in found for name in as_list(choice)})
        if question.multiple:
            return names if found or said.tool else None
        return names[0] if len(names) == 1 else None


def _one(question: Question, opinions: Sequence[Opinion]) -> Choice | None:
    """The label with the most votes, less those against it. A tie settles nothing."""
    chosen = [str(label) for each in opinions for label in each.chosen]
    rejected = [label for each in opinions for label in each.rejected]
    if len(chosen) <= 1 and not rejected:
        return next(iter(chosen), None)
    votes = Counter(dict.fromkeys(question.labels, 0))
    votes.update(chosen)
    votes.subtract(rejected)
    (best, most), (_, next_most) = votes.most_common(2)
    return best if most > next_most and most >= 0 else None


def _tags(question: Question, opinions: Sequence[Opinion]) -> Choice | None:
    """Each tag goes by its own majority. A tie settles nothing, nor does a tag of which nobody has spoken."""
    whole_answers, leads = 0, Counter[str]()
    for each in opinions:
        leads.subtract(each.rejected)
        for tags in each.chosen:
            # A whole answer counts against every tag, and so twice for its own.
            whole_answers += not each.said.is_verdict
            leads.update(dict.fromkeys(tags, 1 if each.said.is_verdict else 2))
    if whole_answers in leads.values() or not (whole_answers or len(leads) == len(question.labels)):
        return None
    return sorted(tag for tag, lead in leads.items() if lead > whole_answers)
