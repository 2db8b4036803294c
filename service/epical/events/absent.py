"""Finds fields that the task names and no event has. JSON has no header that would show a misspelling."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import chain
from typing import Any

import orjson

from epical.events.event import Event
from epical.events.settings import InputSettings
from epical.events.sizes import event_bytes, first_chunk
from oracle_adapters import OracleSettings
from oracle_adapters.label_reader import paths_of

_SAMPLE_EVENTS = 1000


class FirstEvents:
    """A sample from the start of the stream."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.is_full = False

    def add(self, events: Sequence[Event]) -> None:
        if not self.is_full:
            offered = len(self.events) + len(events)
            self.events = first_chunk(chain(self.events, events), event_bytes, _SAMPLE_EVENTS)
            self.is_full = len(self.events) < offered or offered == _SAMPLE_EVENTS


def absent_fields(
    settings: InputSettings, sample: Sequence[Event], oracles: Sequence[OracleSettings] = ()
) -> list[str]:
    """A sentence about each, for a sample from the start of the stream."""
    # Events need no id, so the default name is not missed.
    ids = [] if settings.id in ("", InputSettings().id) else [settings.id]
    named = {"input.id": ids, "input.text": settings.text, "input.images": settings.images}
    named |= {"input.ignore": settings.ignore}
    named |= {"input.show_only": settings.show_only, "input.fields": settings.fields or []}
    named |= {f"`fields` of oracle {oracle.name}": oracle.fields or [] for oracle in oracles}
    # A missing field of tags reads as "no tag fits", so nothing else would show a misspelling.
    named |= {f"`truth` of oracle {each.name}": paths_of(getattr(each, "truth", None)) for each in oracles}
    wanted = {field for fields in named.values() for field in fields}
    seen: set[str] = set()
    for event in sample:
        if wanted <= seen:
            break
        seen.update(_paths(orjson.loads(event.payload)))
    events = "the first event" if len(sample) == 1 else f"the first {len(sample):,} events"
    return [
        f"{key} names {field!r}, which is not in {events}.{_hint(field, seen - wanted)}"
        for key, fields in named.items()
        for field in fields
        if sample and field not in seen
    ]


def _paths(value: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield prefix + name
            yield from _paths(inner, f"{prefix}{name}.")
    elif isinstance(value, list):
        for item in value:
            yield from _paths(item, prefix)


def _hint(field: str, others: set[str]) -> str:
    spellings = {other.casefold(): other for other in sorted(others)}
    near = get_close_matches(field.casefold(), spellings, 1)
    return f" Did you mean {spellings[near[0]]!r}?" if near else ""
