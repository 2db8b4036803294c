"""Decides what the task asks: one label, tags or several questions, and from which fields."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from epical.errors import UsageError
from epical.task.guess_labels import TRUTH_NAMES, Tally, Truth, simple_name, tally, truth_field
from epical.task.guess_tags import TAG_NAMES
from epical.task.questions import MAX_LABELS, MAX_QUESTIONS
from oracle_adapters.field_paths import find
from oracle_adapters.questions import as_object

Events = Sequence[dict[str, Any]]
_NAME = re.compile(r"\w[\w-]{0,63}")


class Hints(NamedTuple):
    """What the user has said in options."""

    labels: Sequence[str] = ()
    fields: Sequence[str] = ()
    multiple: bool = False


def guess_truth(
    sample: Events, columns: Mapping[str, list[str]], hints: Hints, events: Iterable[dict[str, Any]]
) -> Truth | None:
    """`columns` are the fields with one value that may hold a label. `events` are counted."""
    if len(hints.fields) > 1:
        return _required(_of_fields(sample, hints, events))
    labels, multiple = hints.labels, hints.multiple
    path = (
        next(iter(hints.fields), None) or truth_field(sample, columns, labels) or _other_field(sample, hints)
    )
    if path is None:
        return None
    names = [] if labels else _questions_in(sample, path)
    tallies = {name: Tally(sample, path, labels, name, multiple=multiple) for name in names or [""]}
    truth = tally(events, tallies, path)
    return _required(truth) if hints.fields else truth if truth.is_plausible else None


def _of_fields(sample: Events, hints: Hints, events: Iterable[dict[str, Any]]) -> Truth:
    fields = {"_".join(_NAME.findall(path))[:64].lower() or "question": path for path in hints.fields}
    if hints.labels or not len(fields) == len(hints.fields) <= MAX_QUESTIONS:
        raise UsageError(
            f"give --label-field for up to {MAX_QUESTIONS} different fields, and then no --labels"
        )
    return tally(
        events, {name: Tally(sample, path, multiple=hints.multiple) for name, path in fields.items()}, fields
    )


def _other_field(sample: Events, hints: Hints) -> str | None:
    """One that holds tags, or an object of answers. Without labels to look for, only its name can tell."""
    names = dict.fromkeys(name for event in sample for name in event)
    named = [path for name in TRUTH_NAMES + TAG_NAMES for path in names if simple_name(path) == name]
    for path in dict.fromkeys([*named, *names]) if hints.labels else named:
        if not hints.labels and _questions_in(sample, path):
            return path
        if (own := Tally(sample, path, hints.labels, multiple=hints.multiple)).separator:
            truth = tally(sample, {"": own}, path)
            if truth.labelled and not truth.strays:
                return path
    return None


def _questions_in(sample: Events, path: str) -> list[str]:
    names = list({name: None for event in sample for name in as_object(find(event, path)) or ()})
    return names if 1 < len(names) <= MAX_QUESTIONS and all(map(_NAME.fullmatch, names)) else []


def _required(truth: Truth) -> Truth:
    for each in truth.questions.values() or [truth]:
        if not each.labelled:
            raise UsageError(f"--label-field: no event has a label in {each.field!r}")
    if len(truth.labels) > MAX_LABELS:
        raise UsageError(f"--label-field: found over {MAX_LABELS:,} labels, the most that a task may have")
    return truth
