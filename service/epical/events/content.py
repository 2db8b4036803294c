"""An event's content: all of it but the id, the ignored and hidden fields, and its envelope's own members."""

from collections.abc import Collection, Sequence
from itertools import repeat
from typing import Any

import orjson
from xxhash import xxh3_64_intdigest

from epical.events.columns import Columns
from epical.events.envelopes import ENVELOPE_MARKS, open_envelope
from epical.events.event import Event
from epical.events.settings import InputSettings
from oracle_adapters.field_paths import remove, select

Content = dict[str, Any]


class ContentFilter:
    def __init__(self, settings: InputSettings, hidden: Collection[str] = ()):
        self.withheld = sorted({settings.id, *settings.ignore, *hidden})
        self._text = settings.text
        self._listed = list(dict.fromkeys([*settings.fields, *settings.text])) if settings.fields else []
        self.scheme = [self.withheld, sorted(self._listed)] if self._listed else self.withheld
        """All that decides which fields are content."""

    def contents(self, events: Sequence[Event]) -> list[Content]:
        objects = list(map(orjson.loads, Columns.of(Event, events).fields[1]))
        self.withhold(objects)
        return objects

    def withhold(self, objects: list[dict[str, Any]]) -> None:
        """Reduce parsed events to their content, in place."""
        if self._listed:
            objects[:] = map(select, objects, repeat(self._listed))
        elif not set().union(*objects).isdisjoint(ENVELOPE_MARKS):
            objects[:] = map(self._without_envelope, objects)
        self.remove_withheld(objects)

    def remove_withheld(self, objects: list[dict[str, Any]]) -> None:
        for name in self.withheld:
            for fields in objects:
                fields.pop(name, None)
            if "." in name:
                remove(objects, name)

    def digests(self, contents: Sequence[Content]) -> list[int]:
        canonical = map(orjson.dumps, contents, repeat(None), repeat(orjson.OPT_SORT_KEYS))
        return [hashed >> 1 for hashed in map(xxh3_64_intdigest, canonical)]

    def _without_envelope(self, fields: dict[str, Any]) -> dict[str, Any]:
        path = open_envelope(fields).path
        return select(fields, [path, *self._text]) if path else fields
