"""Who sees what of an event, and which events are the same.

An event's content is what the model sees: all but the id, the ignored, hidden and `show_only` fields, and its
envelope's own members. Labellers see the content and the `show_only` fields. In both, the name of an image is
an `Image`, and two events are the same if their images' bytes are, whatever those are called.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import compress, repeat
from operator import attrgetter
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
MarkImages = Callable[[Sequence[dict[str, Any]]], None]

IMAGE_DIGESTS = "epical_images"
"""The member that an event gains when it is read: the digest of each of its images, by name."""

_BLANK_DIGEST_BITS = 53
"""A blank event's digest is this short, so that few others need be parsed to find the blank ones."""
_RANDOM_CODE = re.compile(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){4,}")
_LONGEST_MISSING = max(map(len, MISSING))


class _Selection:
    def __init__(
        self, fields: list[str] | None, named: list[str], withheld: Collection[str], mark: MarkImages | None
    ):
        """The `named` fields are kept whatever `fields` lists, and wherever an envelope has them."""
        self.withheld, self._named, self._mark_images = sorted(withheld), named, mark
        self.listed = list(dict.fromkeys([*fields, *named])) if fields else []

    def of(self, payloads: Sequence[bytes]) -> list[Content]:
        objects = list(map(orjson.loads, payloads))
        self.withhold(objects)
        return objects

    def withhold(self, objects: list[dict[str, Any]]) -> None:
        """Reduce parsed events to the selection, in place."""
        if self._mark_images:
            self._mark_images(objects)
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
    def __init__(self, settings: InputSettings, hidden: Collection[str] = (), mark: MarkImages | None = None):
        self.show_only, unseen = settings.show_only, {*settings.ignore, *hidden}
        named, plain_id = [*settings.text, *settings.images], {settings.id}.difference(settings.images)
        self._text = [name for name in named if name not in plain_id | unseen]
        super().__init__(settings.fields, named, {*plain_id, *unseen, *self.show_only}, mark)
        unseen |= plain_id.difference(self.show_only)
        self._shown = _Selection(settings.fields, [*named, *self.show_only], unseen, mark)
        scheme = [self.withheld, sorted(self.listed)] if self.listed else self.withheld
        self.scheme = [scheme, sorted(self.show_only), sorted(unseen)] if self.show_only else scheme
        """All that decides which fields are content, and which are shown."""

    def contents(self, events: Sequence[Event]) -> list[Content]:
        return self.of(Columns.of(Event, events).fields[1])

    def shown(self, payload: bytes) -> Content:
        return self._shown.of([payload])[0]

    def digests(self, contents: Sequence[Any]) -> list[int]:
        options = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_SUBCLASS
        canonical = map(orjson.dumps, contents, repeat(attrgetter("identity")), repeat(options))
        return [hashed >> 1 for hashed in map(xxh3_64_intdigest, canonical)]

    def reduce(self, ids: Sequence[str], objects: list[dict[str, Any]]) -> list[int]:
        """Reduce parsed events to their content, in place. Their digests are equal if they are copies.

        With no text or image, a labeller goes by what else is shown. A blank event is a copy of no other.
        """
        rows = range(len(objects))
        textless = list(compress(rows, map(self._lacks_text, objects))) if self.show_only else []
        clues = dict(zip(textless, self._clues([objects[row] for row in textless]), strict=True))
        self.withhold(objects)
        blank = _blank_rows(objects)
        identities: list[Any] = list(objects)
        for row in filter(clues.get, clues):
            identities[row] = [objects[row], clues[row]]
        for row in blank:
            identities[row] = [ids[row], objects[row], clues.get(row, [])]
        digests = self.digests(identities)
        for row in blank:
            digests[row] %= 2**_BLANK_DIGEST_BITS
        return digests

    def blank_rows(self, events: Sequence[Event]) -> list[int]:
        digests, limit = Columns.of(Event, events).fields[2], 2**_BLANK_DIGEST_BITS
        rows = [row for row, digest in enumerate(digests) if digest < limit]
        return [row for row in rows if is_blank(self.of([events[row].payload]))]

    def unreadable_rows(self, events: Sequence[Event]) -> list[int]:
        """The events that give the model nothing, and a labeller something to go by."""
        rows = self.blank_rows(events) if self.show_only else []
        return list(compress(rows, self._clues([orjson.loads(events[row].payload) for row in rows])))

    def _lacks_text(self, fields: dict[str, Any]) -> bool:
        for name in self._text:
            if not is_blank(fields[name] if name in fields else select(fields, [name])):
                return False
        return True

    def _clues(self, objects: list[dict[str, Any]]) -> list[list[str]]:
        """The `show_only` values from which a labeller might tell the label. A time or a UUID is none."""
        names = self.show_only
        if any("." in name for name in names):
            shown = [select(fields, names) for fields in objects]
        else:  # the same, and much quicker
            shown = [{name: fields.get(name) for name in names} for fields in objects]
        self._shown.remove_withheld(shown)
        return [sorted(filter(_is_clue, _texts(fields))) for fields in shown]


def is_blank(value: Any) -> bool:
    """Whether it holds only nulls, spaces and marks such as `N/A`."""
    if type(value) is str:
        return len(text := value.strip()) <= _LONGEST_MISSING and (not text or text.lower() in MISSING)
    if type(value) is dict:
        return all(map(is_blank, value.values()))
    return all(map(is_blank, value)) if type(value) is list else value is None


def _blank_rows(objects: list[dict[str, Any]]) -> list[int]:
    """A text or a number in the first field settles most of them, without a call for each."""
    firsts = map(next, map(iter, map(dict.values, objects)), repeat(None))
    return [
        row
        for row, first in enumerate(firsts)
        if (len(first.strip()) <= _LONGEST_MISSING if type(first) is str else type(first) not in (int, float))
        and is_blank(objects[row])
    ]


def _is_clue(text: str) -> bool:
    return not (is_time(text) or is_blank(text) or _RANDOM_CODE.fullmatch(text))


def _texts(values: dict[str, Any] | list[Any]) -> Iterator[str]:
    for value in values.values() if isinstance(values, dict) else values:
        if type(value) is str:
            yield value
        elif isinstance(value, dict | list):
            yield from _texts(value)
        elif value is not None:
            yield as_text(value)
