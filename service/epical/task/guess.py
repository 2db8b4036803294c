"""Guesses from a sample of events what each field is for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from epical.events.quantities import readings
from epical.features.words import split_words
from oracle_adapters.field_paths import as_text, find
from oracle_adapters.spelling import LabelSpellings, written

MAX_LABELS = 100
MIN_TO_CALL_UNIQUE = 20

_ID_NAMES = ("id", "_id", "event_id", "uuid", "guid")
_TRUTH_NAMES = ("truth", "ground_truth", "true_label", "gold", "label", "target", "class")
_TEXT_NAMES = ("text", "subject", "title", "body", "message", "comment", "description", "summary")
_ID_SUFFIX = re.compile(r"((^|[_ .-])(?i:id)|[a-z]I[dD])$")
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([T ][\d:.,+ZUTC -]*)?|\d\d?[./]\d\d?[./]\d{4}( [\d: APM]*)?")
_EPOCH_TIME = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d+)?")


@dataclass(frozen=True, slots=True)
class Guess:
    id: str | None
    text: list[str]
    ignore: list[str]
    truth: str | None
    truth_has_gaps: bool
    labels: list[str]
    """Empty, if neither the user nor the events name any."""
    decimal: str | None
    id_repeats: bool
    """The field `id` names something other than the event."""
    id_from: str = "field"
    fields: list[str] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)
    """This and the two above are guessed for a topic alone."""


def guess(events: Sequence[dict[str, Any]], labels: Sequence[str] = (), *, id_repeats: bool = False) -> Guess:
    columns: dict[str, list[str]] = defaultdict(list)
    in_arrays = set()
    for event in events:
        for path, value, is_in_array in _scalars(event):
            columns[path].append(value)
            if is_in_array:
                in_arrays.add(path)
    single = {path: values for path, values in columns.items() if path not in in_arrays}

    identity = _id_field(single, len(events), id_repeats)
    # A label may stand alone in a list.
    lone = {
        path: [written(find(event, path)) or "" for event in events]
        for path in columns
        if _name(path) in _TRUTH_NAMES
    }
    candidates = {
        path: values for path, values in (single | lone).items() if path != identity and any(values)
    }
    truth = _truth_field(candidates, labels)
    truths = candidates[truth] if truth is not None else []
    labels = labels or _distinct_labels(truths)
    rest = {path: values for path, values in columns.items() if path not in (identity, truth)}
    text = [path for path, values in rest.items() if _is_text(path, values)]
    ignore = [
        path
        for path, values in rest.items()
        if _name(path) in _TRUTH_NAMES or (path not in text and _teaches_nothing(path, values))
    ]
    text = [path for path in text if path not in ignore]
    has_gaps = sum(map(bool, map(LabelSpellings(labels).find, truths))) < len(events)
    cells = {value for path, values in rest.items() if path not in text + ignore for value in values}
    marks = {mark for found in map(readings, cells) if len(found) == 1 for mark in found}
    decimal = "," if marks == {","} else None
    return Guess(identity, text, ignore, truth, has_gaps, list(labels), decimal, id_repeats)


def _distinct_labels(values: list[str]) -> list[str]:
    """Each in its most common spelling. It stops past the most that a task may have."""
    labels: list[str] = []
    for value, _ in Counter(values).most_common():
        if len(labels) <= MAX_LABELS and not LabelSpellings(labels).find(value) and value.strip():
            labels.append(value.strip())
    return sorted(labels)


def _scalars(value: Any, path: str = "", in_array: bool = False) -> Iterator[tuple[str, str, bool]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _scalars(inner, f"{path}.{name}" if path else name, in_array)
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, int | float):
                yield from _scalars(item, path, True)
    elif value is not None and value != "" and path:
        yield path, as_text(value), in_array


def _name(path: str) -> str:
    return path.rpartition(".")[2].lower().replace(" ", "_")


def _id_field(columns: dict[str, list[str]], events: int, id_repeats: bool) -> str | None:
    """A `user_id` may be unique in a sample by luck, so such a name counts only as the first field."""
    if "id" in columns and not id_repeats:
        return "id"
    named = [path for path in columns if path.lower() in _ID_NAMES]
    first = [path for path in list(columns)[:1] if _ID_SUFFIX.search(path)]
    return next((path for path in named + first if len(set(columns[path])) == events), None)


def _truth_field(columns: dict[str, list[str]], labels: Sequence[str]) -> str | None:
    named = [path for name in _TRUTH_NAMES for path in columns if _name(path) == name]
    if not labels:
        return next((path for path in named if 2 <= len(_distinct_labels(columns[path])) <= MAX_LABELS), None)
    spellings = LabelSpellings(labels)
    fitting = [path for path in named if any(map(spellings.find, set(columns[path])))]
    # Any flag holds yes and no. Only labels that are the user's own words point to a field by themselves.
    if not {label.lower() for label in labels} <= {"yes", "no", "true", "false", "0", "1"}:
        complete = (path for path, values in columns.items() if all(map(spellings.find, set(values) - {""})))
        fitting += [path for path in complete if set(labels) <= set(map(spellings.find, columns[path]))]
    return next(iter(fitting), None)


def _is_text(path: str, values: list[str]) -> bool:
    if _all_match(_DATE, values) or values[0].startswith(("[", "{")):
        return False
    if _name(path) in _TEXT_NAMES:
        return True
    # An ASCII code such as a UUID has many runs of letters and no spaces; so has Chinese, which is text.
    return fmean(len(value.split() if value.isascii() else split_words(value)) for value in values) >= 3


def _teaches_nothing(path: str, values: list[str]) -> bool:
    """Times and identifiers: no value comes again, or its size means nothing."""
    if _all_match(_DATE, values) or _all_match(_EPOCH_TIME, values):
        return True
    if all(value.isdecimal() for value in values):
        return bool(_ID_SUFFIX.search(path))
    is_unique = len(values) >= MIN_TO_CALL_UNIQUE and len(set(values)) == len(values)
    return is_unique and not all(readings(value) or value[0] in "[{" for value in values)


def _all_match(pattern: re.Pattern[str], values: list[str]) -> bool:
    return all(map(pattern.fullmatch, values))
