"""Finds the field that holds labels already, and how many rows it covers."""

import dataclasses
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

from epical.events.annotations import Annotation, annotation
from epical.task.guess_tags import separator, tags_in
from epical.task.questions import MAX_LABELS
from oracle_adapters.field_paths import find
from oracle_adapters.label_reader import LabelField
from oracle_adapters.spelling import LabelSpellings, is_blank, listed, written

TRUTH_NAMES = ("truth", "ground_truth", "true_label", "gold", "label", "target", "class")

_ANY_COUNT, _MOST_LABELS_PER_ROW = 100, 0.8
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_STUDIO_CONTROLS = ("choice", "sentiment", "taxonomy")
"""As Label Studio's templates call them. Its flat exports have a column for each."""
_PYTHON_LIST = re.compile(r"\['([^']*)'\]")


@dataclasses.dataclass(slots=True)
class Truth:
    field: LabelField
    labels: list[str]
    strays: list[str]
    """Its values that are none of the user's labels."""
    rows: int = 0
    labelled: int = 0
    """The rows about which somebody has said something."""
    is_complete: bool = True
    """Whether the field, read as it stands, gives every row its label."""
    multiple: bool = False
    questions: dict[str, "Truth"] = dataclasses.field(default_factory=dict)
    """By name, if there are several. `labels` then has their flat names."""

    @property
    def is_plausible(self) -> bool:
        """Many values are labels only if they come again, as prices and names do not."""
        most = min(MAX_LABELS, max(_ANY_COUNT, self.labelled * _MOST_LABELS_PER_ROW))
        are_measures = len(self.labels) > _ANY_COUNT and any(map(_FRACTION.fullmatch, self.labels))
        if self.questions:
            return len(self.labels) <= MAX_LABELS and all(
                each.is_plausible for each in self.questions.values()
            )
        return 1 + self.is_complete <= len(self.labels) <= most and not are_measures


def simple_name(path: str) -> str:
    return path.rpartition(".")[2].lower().replace(" ", "_")


def truth_field(
    events: Sequence[dict[str, Any]], columns: Mapping[str, list[str]], labels: Sequence[str]
) -> str | None:
    """`columns` are the fields with one value that may hold it."""
    said = list(map(annotation, events))
    if by_tool := next(
        (
            each.field
            for each in said
            if each.tool and any(map(_spelled, _first_choices(each.votes, each.rejected)))
        ),
        None,
    ):
        return by_tool
    names = TRUTH_NAMES + _STUDIO_CONTROLS * any(each.tool for each in said)
    named = [path for name in names for path in columns if simple_name(path) == name]
    if not labels:
        counts = {path: len(_distinct_labels(Counter(map(_spelled, columns[path])))) for path in named}
        fitting = [path for path in named if 1 <= counts[path] <= MAX_LABELS]
        return min(fitting, key=lambda path: (counts[path] == 1, counts[path] > _ANY_COUNT), default=None)
    spellings = LabelSpellings(labels)
    fitting = [path for path in named if any(map(spellings.find, set(columns[path])))]
    # Any flag holds yes and no. Only labels that are the user's own words point to a field by themselves.
    if not {label.lower() for label in labels} <= {"yes", "no", "true", "false", "0", "1"}:
        for path, values in columns.items():
            if all(spellings.find(value) or is_blank(value) for value in set(values)):
                found = set(map(spellings.find, set(values))) - {None}
                fitting += [path] * (
                    len(found) == len(labels) or (0 < len(values) < len(events) and bool(found))
                )
    return next(iter(fitting), None)


def may_hold_label(event: dict[str, Any], labels: Sequence[str]) -> bool:
    """A quick test, for the rows after a sample that had no label."""
    said = annotation(event)
    named = [value for name, value in event.items() if value and simple_name(name) in TRUTH_NAMES]
    chosen = _first_choices(said.votes, said.rejected)
    return any(map(_spelled, [*named, *chosen])) or any(value in labels for value in event.values())


class Tally:
    """Counts the values of one field, or of one question in it."""

    def __init__(
        self,
        sample: Sequence[dict[str, Any]],
        path: str,
        labels: Sequence[str] = (),
        question: str = "",
        *,
        multiple: bool = False,
    ):
        self._path, self._labels, self._question = path, labels, question
        self._label_of = cache(LabelSpellings(labels).find)
        self.separator = separator(
            [annotation(each, path, question) for each in sample], labels, is_sure=multiple
        )
        self._values, self._subjects = Counter[str](), set[Hashable]()
        self._truth = Truth(f"{path}.{question}" if question else path, [], [], multiple=bool(self.separator))

    def add(self, event: dict[str, Any]) -> bool:
        """Return whether somebody has said something about it."""
        said = annotation(event, self._path, self._question)
        is_labelled, is_plain = (
            self._add_tags(said, self.separator) if self.separator else self._add_one(said, event)
        )
        self._truth.rows += 1
        self._truth.labelled += is_labelled
        self._truth.is_complete &= is_plain
        return is_labelled

    def truth(self) -> Truth:
        truth = self._truth
        truth.labels = list(self._labels) or _distinct_labels(self._values)
        truth.strays = [value for value in self._values if self._labels and not self._label_of(value)]
        truth.is_complete &= not truth.strays
        return truth

    def _add_one(self, said: Annotation, event: dict[str, Any]) -> tuple[bool, bool]:
        """Whether it has a label, and whether its field gives that as it stands."""
        chosen: list[str] = []
        for vote in [*said.votes, said.rejected]:
            fitting = [text for value in vote if self._label_of(text := written(value) or "")]
            chosen += islice(fitting or filter(None, map(_spelled, vote)), 1)
        self._values.update(chosen)
        is_repeat = said.subject is not None and said.subject in self._subjects
        self._subjects.add(said.subject)
        is_plain = len(chosen) == 1 and not (
            said.tool and (said.rejected or is_repeat or written(find(event, self._path)) != chosen[0])
        )
        return bool(chosen), is_plain

    def _add_tags(self, said: Annotation, separator: str) -> tuple[bool, bool]:
        """An empty list is a label. An empty cell is none, since it may be a row that nobody has read."""
        values = [value for vote in (*said.votes, said.rejected) for value in vote]
        for value in values:
            whole = self._label_of(value) if isinstance(value, str) else None
            self._values.update([whole] if whole else filter(_spelled, tags_in(value, separator)))
        is_labelled = any(listed(value) is not None or _spelled(value) for value in values)
        return is_labelled or bool(said.tool and said.votes), is_labelled and not said.tool


def tally(events: Iterable[dict[str, Any]], tallies: Mapping[str, Tally], field: LabelField) -> Truth:
    """`tallies` are by question, in one pass over the events."""
    labelled = sum(min([each.add(event) for each in tallies.values()]) for event in events)
    found = {name: each.truth() for name, each in tallies.items()}
    if "" in found:
        return found[""]
    labels = [f"{name}/{label}" for name, each in found.items() for label in each.labels]
    rows, is_complete = (
        max(each.rows for each in found.values()),
        all(each.is_complete for each in found.values()),
    )
    return Truth(field, labels, [], rows, labelled, is_complete, questions=found)


def _first_choices(votes: Sequence[Sequence[Any]], rejected: Sequence[Any]) -> list[Any]:
    return [*(vote[0] for vote in votes if vote), *rejected]


def _spelled(value: Any) -> str:
    """Empty for no label. Of the marks for that, only `none` is a likely label too."""
    text = str(value) if (text_or_several := written(value)) is None else text_or_several.strip()
    if is_blank(text) and text.lower() != "none":
        return ""
    return only[1] if (only := _PYTHON_LIST.fullmatch(text)) else text


def _distinct_labels(values: Counter[str]) -> list[str]:
    """Each in its most common spelling. It stops past the most that a task may have."""
    labels: list[str] = []
    spellings = LabelSpellings(())
    for value, _ in values.most_common():
        if value and len(labels) <= MAX_LABELS and not spellings.find(value):
            labels.append(value)
            spellings.add(value)
    return sorted(labels)
