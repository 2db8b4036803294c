"""Who sees what of an event, and which events are the same.

An event's content is what the model sees: all but the id, the ignored, hidden and `show_only` fields, and its
envelope's own members. Labellers see the content and the `show_only` fields.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import compress, repeat
from typing import Any

import orjson
from xxhash import xxh3_64_intdigest

from epical.events.columns import Columns
from epical.events.envelopes import ENVELOPE_MARKS, open_envelope
from epical.events.event import Event
from epical.events.quantities import MISSING
from epical.events.settings import InputSettings
from epical.events.times import is_time
from oracle_adapters.field_paths import as_text, remove, select

Content = dict[str, Any]

_BLANK_DIGEST_BITS = 53
"""A blank event's digest is this short, so that few others need be parsed to find the blank ones."""
_RANDOM_CODE = re.compile(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){4,}")
_LONGEST_MISSING = max(map(len, MISSING))


class _Selection:
    def __init__(self, fields: list[str] | None, named: list[str], withheld: Collection[str]):
        """The `named` fields are kept whatever `fields` lists, and wherever an envelope has them."""
        self.withheld, self._named = sorted(withheld), named
        self.listed = list(dict.fromkeys([*fields, *named])) if fields else []

    def of(self, payloads: Sequence[bytes]) -> list[Content]:
        objects = list(map(orjson.loads, payloads))
        self.withhold(objects)
        return objects

    def withhold(self, objects: list[dict[str, Any]]) -> None:
        """Reduce parsed events to the selection, in place."""
        if self.listed:
            objects[:] = map(select, objects, repeat(self.listed))
        elif not set().union(*objects).isdisjoint(ENVELOPE_MARKS):
            objects[:] = map(self._without_envelope, objects)
        self.remove_withheld(objects)

    def remove_withheld(self, objects: list[dict[str, Any]]) -> None:
        for name in self.withheld:
            for fields in objects:
                fields.pop(name, None)
            if "." in name:
                remove(objects, name)

    def _without_envelope(self, fields: dict[str, Any]) -> dict[str, Any]:
        path = open_envelope(fields).path
        return select(fields, [path, *self._named]) if path else fields


class ContentFilter(_Selection):
    def __init__(self, settings: InputSettings, hidden: Collection[str] = ()):
        self._text, self.show_only = settings.text, settings.show_only
        unseen = {*settings.ignore, *hidden}
        super().__init__(settings.fields, self._text, {settings.id, *unseen, *self.show_only})
        unseen |= {settings.id}.difference(self.show_only)
        self._shown = _Selection(settings.fields, [*self._text, *self.show_only], unseen)
        scheme = [self.withheld, sorted(self.listed)] if self.listed else self.withheld
        self.scheme = [scheme, sorted(self.show_only), sorted(unseen)] if self.show_only else scheme
        """All that decides which fields are content, and which are shown."""

    def contents(self, events: Sequence[Event]) -> list[Content]:
        return self.of(Columns.of(Event, events).fields[1])

    def shown(self, payload: bytes) -> Content:
        return self._shown.of([payload])[0]

    def digests(self, contents: Sequence[Any]) -> list[int]:
        canonical = map(orjson.dumps, contents, repeat(None), repeat(orjson.OPT_SORT_KEYS))
        return [hashed >> 1 for hashed in map(xxh3_64_intdigest, canonical)]

    def event_digests(
        self, ids: Sequence[str], payloads: Sequence[bytes], contents: Sequence[Content]
    ) -> list[int]:
        """Equal for events that may share one answer.

        Without a text, a labeller goes by what else is shown. A blank event is a copy of no other.
        """
        digests = self.digests(contents)
        for row in compress(
            range(len(digests)), map(self._lacks_text if self.show_only else is_blank, contents)
        ):
            clues = self._clues(payloads[row])
            if is_blank(contents[row]):
                digests[row] = self.digests([[ids[row], contents[row], clues]])[0] % 2**_BLANK_DIGEST_BITS
            elif clues:
                digests[row] = self.digests([[contents[row], clues]])[0]
        return digests

    def blank_rows(self, events: Sequence[Event]) -> list[int]:
        digests, limit = Columns.of(Event, events).fields[2], 2**_BLANK_DIGEST_BITS
        rows = compress(range(len(digests)), map(limit.__gt__, digests))
        return [row for row in rows if is_blank(self.of([events[row].payload])[0])]

    def unreadable_rows(self, events: Sequence[Event]) -> list[int]:
        """The events that give the model nothing, and a labeller something to go by."""
        return (
            [row for row in self.blank_rows(events) if self._clues(events[row].payload)]
            if self.show_only
            else []
        )

    def _lacks_text(self, content: Content) -> bool:
        return all(map(is_blank, map(content.get, self._text))) and is_blank(select(content, self._text))

    def _clues(self, payload: bytes) -> list[str]:
        """The `show_only` values from which a labeller might tell the label. A time or a UUID is none."""
        if not self.show_only:
            return []
        values = _values(select(self.shown(payload), self.show_only))
        return sorted(text for text in values if not (is_time(text) or _RANDOM_CODE.fullmatch(text)))


def is_blank(value: Any) -> bool:
    """Whether it holds only nulls, spaces and marks such as `N/A`."""
    if type(value) is str:
        return len(text := value.strip()) <= _LONGEST_MISSING and (not text or text.lower() in MISSING)
    if type(value) is dict:
        return all(map(is_blank, value.values()))
    return all(map(is_blank, value)) if type(value) is list else value is None


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    elif not is_blank(value):
        yield as_text(value)
