"""Finds the field that holds labels already, and how many rows it covers."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from epical.events.annotations import annotation
from oracle_adapters.field_paths import find
from oracle_adapters.spelling import LabelSpellings, is_blank, written

MAX_LABELS = 100
TRUTH_NAMES = ("truth", "ground_truth", "true_label", "gold", "label", "target", "class")

_STUDIO_CONTROLS = ("choice", "sentiment", "taxonomy")
"""As Label Studio's templates call them. Its flat exports have a column for each."""
_PYTHON_LIST = re.compile(r"\['([^']*)'\]")


@dataclass(slots=True)
class Truth:
    field: str
    labels: list[str]
    strays: list[str]
    """Its values that are none of the user's labels."""
    rows: int = 0
    labelled: int = 0
    """The rows about which somebody has said something."""
    is_complete: bool = True
    """Whether the field, read as it stands, gives every row its label."""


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
        return min(fitting, key=lambda path: counts[path] == 1, default=None)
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


def tally(events: Iterable[dict[str, Any]], path: str, labels: Sequence[str]) -> Truth:
    truth, values, subjects = Truth(path, [], []), Counter[str](), set[Hashable]()
    label_of = cache(LabelSpellings(labels).find)
    for event in events:
        said = annotation(event, path)
        chosen = []
        for vote in [*said.votes, said.rejected]:
            texts = [written(value) or "" for value in vote]
            chosen += [text for text in texts if label_of(text)][:1] or [*filter(None, map(_spelled, vote))][
                :1
            ]
        values.update(chosen)
        truth.rows += 1
        truth.labelled += bool(chosen)
        is_repeat = said.subject is not None and said.subject in subjects
        subjects.add(said.subject)
        as_written = written(find(event, path)) if said.tool and chosen else None
        truth.is_complete &= len(chosen) == 1 and not (
            said.tool and (said.rejected or is_repeat or as_written != chosen[0])
        )
    truth.labels = list(labels) or _distinct_labels(values)
    truth.strays = [value for value in values if labels and not label_of(value)]
    truth.is_complete &= not truth.strays
    return truth


def _first_choices(votes: Sequence[Sequence[Any]], rejected: Sequence[Any]) -> list[Any]:
    return [*(vote[0] for vote in votes if vote), *rejected]


def _spelled(value: Any) -> str:
    """Empty for no label. Of the marks for that, only `none` is a likely label too."""
    text = str(value) if (text_or_several := written(value)) is None else text_or_several.strip()
    if is_blank(text) and text.lower() != "none":
        return ""
    return listed[1] if (listed := _PYTHON_LIST.fullmatch(text)) else text


def _distinct_labels(values: Counter[str]) -> list[str]:
    """Each in its most common spelling. It stops past the most that a task may have."""
    labels: list[str] = []
    for value, _ in values.most_common():
        if value and len(labels) <= MAX_LABELS and not LabelSpellings(labels).find(value):
            labels.append(value)
    return sorted(labels)
