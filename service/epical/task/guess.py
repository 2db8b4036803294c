"""Guesses from a sample of events what each field is for."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

from epical.events.annotations import annotation
from epical.events.content import is_blank
from epical.events.images.folder import FOLDER_FIELD, IMAGE_FIELD
from epical.events.quantities import readings
from epical.events.table import OWN_PREFIX
from epical.events.times import is_time
from epical.features.words import split_words
from epical.task.guess_images import ImageGuess, are_labels, guess_images
from epical.task.guess_labels import TRUTH_NAMES, Tally, Truth, simple_name, tally
from epical.task.guess_truth import Hints, guess_truth
from oracle_adapters.field_paths import as_text, find
from oracle_adapters.label_reader import paths_of
from oracle_adapters.spelling import written

MIN_TO_CALL_UNIQUE = 20

_MOST = 0.8
"""A column of dates may also say "unknown" here and there."""
_ID_NAMES = ("id", "_id", "event_id", "uuid", "guid")
_TEXT_NAMES = ("text", "subject", "title", "body", "message", "comment", "description", "summary")
_ID_SUFFIX = re.compile(r"((^|[_ .-])(?i:id)|[a-z]I[dD])$")
_REFERENCE = re.compile(
    r"([a-z][a-z0-9]*://|www\.|(doi: ?)?10\.\d{4,9}/|data:\w+/)\S+"
    r"|.+\.(jpe?g|png|gif|webp|tiff?|heic|svg|pdf)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Guess:
    id: str | None
    text: list[str]
    show_only: list[str]
    ignore: list[str]
    truth: Truth | None
    labels: list[str]
    """Empty, if neither the user nor the events name any."""
    decimal: str | None
    id_repeats: bool
    """The field `id` names something other than the event."""
    images: ImageGuess = field(default_factory=ImageGuess)
    multiple: bool = False
    fields: list[str] = field(default_factory=list)
    id_from: str = "field"
    unlisted: list[str] = field(default_factory=list)
    """This and `id_from` are guessed for a topic alone."""


def guess(
    events: Sequence[dict[str, Any]],
    hints: Hints,
    *,
    id_repeats: bool = False,
    all_events: Iterable[dict[str, Any]] | None = None,
    folder: Path | None = None,
) -> Guess:
    """`all_events` are read only to count their labels. Images are sought in the `folder` of their file."""
    said = list(map(annotation, events))
    names = dict.fromkeys(name for event in events for name in event)
    bookkeeping = {name for each in said for name in each.bookkeeping}
    bookkeeping |= {name for name in names if name.startswith(OWN_PREFIX)}
    columns: dict[str, list[str]] = defaultdict(list)
    in_arrays = set()
    for event in events:
        for path, value, is_in_array in _scalars(
            {name: event[name] for name in event if name not in bookkeeping}
        ):
            columns[path].append(value)
            if is_in_array:
                in_arrays.add(path)
    single = {path: values for path, values in columns.items() if path not in in_arrays}

    identity = _id_field(single, len(events), id_repeats)
    # A label may stand alone in a list.
    label_paths = [path for path in {**names, **columns} if simple_name(path) in TRUTH_NAMES]
    lone = {path: [each for event in events if (each := written(find(event, path)))] for path in label_paths}
    candidates = {path: values for path, values in (single | lone).items() if path != identity}
    truth = guess_truth(events, candidates, hints, events if all_events is None else all_events)
    own = paths_of(truth.field) if truth else []
    # What lies inside the label's field is hidden along with it.
    inside = [path for path in columns if path.startswith(tuple(f"{each}." for each in own))]
    label_paths += [*own, *inside]

    withheld = [path for path in {**names, **columns} if path in bookkeeping or path in label_paths]
    answers = [str(each.field) for each in (truth.questions.values() or [truth] if truth else ())]
    withheld += [
        path
        for path in single
        if path not in withheld and any(_restates_label(path, events, each) for each in answers)
    ]
    images = guess_images({path: columns[path] for path in columns if path not in withheld}, folder)
    placed = identity, *withheld, *images.fields
    rest = {path: values for path, values in columns.items() if path not in placed}
    text = [path for path, values in rest.items() if _is_text(path, values)]
    unlearned = [path for path, values in rest.items() if path not in text and _teaches_nothing(path, values)]
    telltales = [path for path in unlearned if _gives_label_away(path, events, answers)]
    cells = {value for path, values in rest.items() if path not in text + unlearned for value in values}
    marks = {mark for found in map(readings, cells) if len(found) == 1 for mark in found}
    return Guess(
        id=identity,
        text=text,
        show_only=[path for path in unlearned if path not in telltales],
        ignore=[path for path in withheld + telltales if path not in own + inside],
        truth=truth,
        labels=truth.labels if truth else list(hints.labels),
        multiple=truth.multiple if truth else hints.multiple,
        decimal="," if marks == {","} else None,
        id_repeats=id_repeats,
        images=images,
        fields=sorted({each.body for each in said}) if all(each.body for each in said) else [],
    )


def guess_folder(root: Path, events: Sequence[dict[str, Any]], hints: Hints) -> Guess:
    """From all the rows of a folder of images."""
    folders = [event[FOLDER_FIELD] for event in events if FOLDER_FIELD in event]
    labels, truth = hints.labels, None
    if folders and are_labels(folders, labels):
        own = Tally(events, FOLDER_FIELD, labels, multiple=hints.multiple)
        truth = counted if (counted := tally(events, {"": own}, FOLDER_FIELD)).is_plausible else None
    multiple = truth.multiple if truth else hints.multiple
    found = truth.labels if truth else list(labels)
    images = ImageGuess([IMAGE_FIELD], root)
    return Guess(
        "id", [], [], [], truth, found, decimal=None, id_repeats=False, images=images, multiple=multiple
    )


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


def _id_field(columns: dict[str, list[str]], events: int, id_repeats: bool) -> str | None:
    """A `user_id` may be unique in a sample by luck, so such a name counts only as the first field."""
    if "id" in columns and not id_repeats:
        return "id"
    named = [path for path in columns if path.lower() in _ID_NAMES]
    first = [path for path in list(columns)[:1] if _ID_SUFFIX.search(path)]
    return next((path for path in named + first if len(set(columns[path])) == events), None)


def _is_text(path: str, values: list[str]) -> bool:
    if _mostly(is_time, values) or _mostly(_REFERENCE.fullmatch, values) or values[0].startswith(("[", "{")):
        return False
    if simple_name(path) in _TEXT_NAMES or (_are_unique(values) and _share_words(values)):
        return True
    # An ASCII code such as a UUID has many runs of letters and no spaces; so has Chinese, which is text.
    return fmean(len(value.split() if value.isascii() else split_words(value)) for value in values) >= 3


def _are_unique(values: list[str]) -> bool:
    return len(values) >= MIN_TO_CALL_UNIQUE and len(set(values)) == len(values)


def _share_words(values: list[str]) -> bool:
    """As the names of products do. Whole, each would be a category that never comes again."""
    words = [{word for word in value.lower().split() if word.isalpha()} for value in values]
    counts = Counter(chain.from_iterable(words))
    return fmean(len(own) > 1 and any(counts[word] > 1 for word in own) for own in words) >= 0.5


def _teaches_nothing(path: str, values: list[str]) -> bool:
    """Times and identifiers: no value comes again, or its size means nothing."""
    are_numbers = all(map(readings, values))
    if all(map(is_time, values)) if are_numbers else _mostly(is_time, values):
        return True
    if _mostly(_REFERENCE.fullmatch, values):  # a few pages that come again and again are categories
        return len(set(values)) > len(values) / 2 or values[0].startswith("data:")
    if all(value.isdecimal() for value in values):
        return bool(_ID_SUFFIX.search(path))
    return _are_unique(values) and not all(readings(value) or value[0] in "[{" for value in values)


def _restates_label(path: str, events: Sequence[dict[str, Any]], answer: str) -> bool:
    """It has one value for each label, as a label's long name or number does."""
    pairs = _beside_labels(path, events, answer)
    labels, values = {label for label, _ in pairs}, {value for _, value in pairs}
    is_one_to_one = 1 < len(labels) == len(values) == len(set(pairs))
    return is_one_to_one and len(pairs) >= max(MIN_TO_CALL_UNIQUE, 2 * len(labels))


def _beside_labels(path: str, events: Sequence[dict[str, Any]], answer: str) -> list[tuple[str, str]]:
    """Each labelled event's label, and its value at `path`."""
    labels = [written(find(event, answer)) for event in events]
    return [(label, str(find(event, path))) for label, event in zip(labels, events, strict=True) if label]


def _gives_label_away(path: str, events: Sequence[dict[str, Any]], answers: Sequence[str]) -> bool:
    """As `label_id` does, or the path `cats/1.jpg`."""
    if _ID_SUFFIX.sub("", simple_name(path)) in (*TRUTH_NAMES, *map(simple_name, answers)):
        return True
    for pairs in filter(None, (_beside_labels(path, events, each) for each in answers)):
        if fmean(len(label) > 2 and label.lower() in value.lower() for label, value in pairs) >= _MOST:
            return True
    return False


def _mostly(test: Callable[[str], object], values: list[str]) -> bool:
    passed = [bool(test(value.strip())) for value in values if not is_blank(value)]
    return bool(passed) and fmean(passed) >= _MOST
