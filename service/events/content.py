"""An event's content: all of it but the id, the ignored fields and the hidden ones."""

from collections.abc import Collection, Sequence
from itertools import repeat
from typing import Any

import orjson
from xxhash import xxh3_64_intdigest

from oracle_adapters.field_paths import remove
from service.events.event import Event
from service.events.settings import InputSettings

Content = dict[str, Any]


class ContentFilter:
    def __init__(self, settings: InputSettings, hidden: Collection[str] = ()):
        self.withheld = sorted({settings.id, *settings.ignore, *hidden})

    def contents(self, events: Sequence[Event]) -> list[Content]:
        objects = [orjson.loads(event.payload) for event in events]
        self.withhold(objects)
        return objects

    def withhold(self, objects: list[dict[str, Any]]) -> None:
        """Reduce parsed events to their content, in place."""
        for name in self.withheld:
            for fields in objects:
                fields.pop(name, None)
            if "." in name:
                remove(objects, name)

    def digests(self, contents: Sequence[Content]) -> list[int]:
        canonical = map(orjson.dumps, contents, repeat(None), repeat(orjson.OPT_SORT_KEYS))
        return [hashed >> 1 for hashed in map(xxh3_64_intdigest, canonical)]
