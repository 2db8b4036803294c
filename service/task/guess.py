"""Guesses from a sample of events what each field is for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from oracle_adapters.field_paths import as_text
from service.events.csv_cells import is_number
from service.features.words import split_words

MAX_LABELS = 100

_ID_NAMES = ("id", "_id", "event_id", "uuid", "guid")
_TRUTH_NAMES = ("truth", "ground_truth", "true_label", "gold", "label", "target", "class")
_TEXT_NAMES = ("text", "subject", "title", "body", "message", "comment", "description", "summary")
_ID_SUFFIX = re.compile(r"([_ .-](?i:id)|[a-z]I[dD])$")
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([T ][\d:.,+ZUTC -]*)?|\d\d?[./]\d\d?[./]\d{4}( [\d: APM]*)?")
_EPOCH_TIME = re.compile(r"[12]\d{9}(\d{3})?(\.\d+)?")
_MIN_TO_CALL_UNIQUE = 20


@dataclass(frozen=True, slots=True)
class Guess:
    id: str | None
    text: list[str]
    ignore: list[str]
    truth: str | None
    truth_has_gaps: bool
    labels: list[str]
    """Empty, if neither the user nor the events name any."""


def guess(events: Sequence[dict[str, Any]], labels: Sequence[str] = ()) -> Guess:
    columns: dict[str, list[str]] = defaultdict(list)
    in_arrays = set()
    for event in events:
        for path, value, is_in_array in _scalars(event):
            columns[path].append(value)
            if is_in_array:
                in_arrays.add(path)
    single = {path: values for path, values in columns.items() if path not in in_arrays}

    identity = _id_field(single, len(events))
    truth = _truth_field({path: values for path, values in single.items() if path != identity}, labels)
    truths = columns[truth] if truth is not None else []
    labels = labels or sorted(set(truths))
    rest = {path: values for path, values in columns.items() if path not in (identity, truth)}
    text = [path for path, values in rest.items() if _is_text(path, values)]
    ignore = [
        path
        for path, values in rest.items()
        if _name(path) in _TRUTH_NAMES or (path not in text and _teaches_nothing(path, values))
    ]
    text = [path for path in text if path not in ignore]
    has_gaps = sum(value in labels for value in truths) < len(events)
    return Guess(identity, text, ignore, truth, has_gaps, list(labels))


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


def _id_field(columns: dict[str, list[str]], events: int) -> str | None:
    """A `user_id` may be unique in a sample by luck, so such a name counts only as the first field."""
    if "id" in columns:
        return "id"
    named = [path for path in columns if path.lower() in _ID_NAMES]
    first = [path for path in list(columns)[:1] if _ID_SUFFIX.search(path)]
    return next((path for path in named + first if len(set(columns[path])) == events), None)


def _truth_field(columns: dict[str, list[str]], labels: Sequence[str]) -> str | None:
    named = [path for name in _TRUTH_NAMES for path in columns if _name(path) == name]
    if not labels:
        return next((path for path in named if 2 <= len(set(columns[path])) <= MAX_LABELS), None)
    fitting = [path for path in named if set(columns[path]) & set(labels)]
    # Any flag holds yes and no. Only labels that are the user's own words point to a field by themselves.
    if not {label.lower() for label in labels} <= {"yes", "no", "true", "false", "0", "1"}:
        fitting += [path for path, values in columns.items() if set(values) == set(labels)]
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
    is_unique = len(values) >= _MIN_TO_CALL_UNIQUE and len(set(values)) == len(values)
    return is_unique and not all(is_number(value) or value[0] in "[{" for value in values)


def _all_match(pattern: re.Pattern[str], values: list[str]) -> bool:
    return all(map(pattern.fullmatch, values))
