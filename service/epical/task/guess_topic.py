"""What a topic's sample shows beyond a file's: whether the key is the id, and which fields are content."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from epical.events.repeated_ids import RepeatedIds
from epical.events.settings import InputSettings
from epical.task.guess import MIN_TO_CALL_UNIQUE, Guess, guess
from epical.task.guess_truth import Hints
from oracle_adapters.field_paths import find, select
from oracle_adapters.label_reader import paths_of

_WORKFLOW_COLUMNS = ("status", "state", "version", "revision")


class Sampled(NamedTuple):
    fields: dict[str, Any]
    key: str | None
    """The id that the message's key stands for."""
    key_columns: tuple[str, ...]
    is_change: bool
    has_envelope_id: bool
    source: str | None = None


def guess_topic(sample: Sequence[Sampled], hints: Hints, *, has_erasures: bool) -> Guess:
    events = [each.fields for each in sample]
    guessed = guess(events, hints, id_repeats=RepeatedIds(InputSettings(), events).are_no_ids)
    key_columns = {name for each in sample for name in each.key_columns}
    if by_key := _key_is_id(sample, guessed, has_erasures):
        guessed = guess(list({each.key: each.fields for each in sample}.values()), hints)
        guessed = replace(
            guessed, id_from="key", id=next(iter(key_columns)) if len(key_columns) == 1 else guessed.id
        )
    named = {
        guessed.id,
        *paths_of(guessed.truth.field if guessed.truth else None),
        *guessed.ignore,
        *guessed.show_only,
    }
    named |= {*guessed.images.fields}
    left_out = named | (key_columns if by_key else set())
    names = list(dict.fromkeys(name for event in events for name in event))
    if guessed.text:
        ids = [each.key if by_key else find(each.fields, guessed.id or "") for each in sample]
        left_out |= _changing_apart_from_text(ids, events, guessed.text)
    if any(each.is_change for each in sample):
        left_out |= {name for name in names if name.lower() in _WORKFLOW_COLUMNS}
    # A column that is always null so far, such as `closed_at`, would make an edit when it is filled in.
    filled = {name for event in events for name, value in event.items() if value not in (None, "")}
    fields = [name for name in names if name in filled - left_out and not name.startswith("__")]
    unlisted = [name for name in names if name not in (*fields, *named)]
    return replace(guessed, fields=fields or guessed.text, unlisted=unlisted)


def main_source(sample: Sequence[Sampled]) -> str | None:
    """The most common source of its CloudEvents."""
    sources = Counter(each.source for each in sample if each.source and not each.is_change)
    return max(sources, key=sources.__getitem__, default=None)


def _key_is_id(sample: Sequence[Sampled], guessed: Guess, has_erasures: bool) -> bool:
    """Many topics are keyed by a customer, whose events would then replace one another."""
    if not all(each.key for each in sample):
        return False
    if any(each.is_change for each in sample):
        return True
    settings = InputSettings(id="", text=guessed.text, ignore=guessed.ignore + guessed.show_only)
    repeats = RepeatedIds(settings, (each.fields | {"": each.key} for each in sample))
    if has_erasures:
        return repeats.replaced < len(sample) / 2
    has_ids = guessed.id or any(each.has_envelope_id for each in sample)
    return not has_ids and not repeats.replaced and len(sample) >= MIN_TO_CALL_UNIQUE


def _changing_apart_from_text(
    ids: Sequence[Any], events: Sequence[dict[str, Any]], text: list[str]
) -> set[str]:
    last: dict[str, dict[str, Any]] = {}
    changing = set()
    for event_id, event in zip(ids, events, strict=True):
        earlier = last.get(str(event_id))
        if event_id is not None and earlier and select(earlier, text) == select(event, text):
            changing |= {name for name, value in event.items() if earlier.get(name, value) != value}
        last[str(event_id)] = event
    return changing
