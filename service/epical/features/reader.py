"""Reads messages as events with their views."""

import sys
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, partial
from math import isqrt
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import orjson
from xxhash import xxh3_64_hexdigest

from epical.errors import missing_extra
from epical.events.columns import Columns, joined
from epical.events.content import Content, ContentFilter
from epical.events.event import Event, Message, Rejection
from epical.events.images.seen import SeenImages
from epical.events.parsing import parse_messages
from epical.events.settings import NONE, InputSettings
from epical.features.encoders import EncoderChoice, FieldEncoder, ImagesEncoder, side_by_side
from epical.features.flatten import FlatEvents
from epical.features.hashing import MAX_BITS, MAX_ROWS
from epical.features.views import KeptEvent, View, Views
from epical.features.words import split_words
from oracle_adapters import images_in

if TYPE_CHECKING:
    from epical.events.images.fields import ImageFields

# Raise this whenever the same event and settings would give other views or another digest.
FEATURE_SCHEME = 3

_BYTES_AT_ONCE = 2**17
"""What one pass reads stays in the processor's cache."""
_MAX_FEATURES_PER_BYTE = 3
"""One Arabic ligature of three bytes stands for four words."""


@dataclass(frozen=True, slots=True)
class EventBatch:
    views: Views
    rejections: list[Rejection] = field(default_factory=list)

    @property
    def events(self) -> Sequence[Event]:
        return self.views.events


class Encoding:
    """The encoders in use, as a view. That of images is the last, and `model` names the text's."""

    def __init__(self, encoders: Sequence[FieldEncoder] = (), model: str | None = None):
        self.model, self._encoders = model, encoders
        self.view: View | None = partial(side_by_side, encoders) if encoders else None
        self.fingerprint = "+".join(encoder.fingerprint for encoder in encoders) or None
        self.image_width = sum(each.width for each in encoders if isinstance(each, ImagesEncoder))

    def events_in(self, seconds: float) -> int:
        """How many could be encoded in that time, and at least one."""
        each = sum(encoder.seconds_each for encoder in self._encoders)
        return max(1, int(seconds / each)) if each else sys.maxsize


class EventReader:
    """Pure: an event's id, digest and views depend on it, its images and the settings, never on its batch."""

    def __init__(
        self,
        settings: InputSettings,
        hidden: Collection[str] = (),
        encoders: Sequence[FieldEncoder] = (),
        origins: Collection[str] = (),
    ):
        """`origins` are the sites from which images may be fetched."""
        self._settings, self._encoding = settings, Encoding(encoders)
        self.images = _image_fields(settings, origins, hidden) if settings.images else None
        self.shown_images = SeenImages()
        self._filter = ContentFilter(settings, hidden, self.images.mark if self.images else None)
        self._text_fields = frozenset(settings.text).difference(self._filter.withheld)
        self.reads_text = bool(self._text_fields)
        self._scheme = [FEATURE_SCHEME, self._filter.scheme, sorted(self._text_fields), settings.decimal]
        self._scheme += [sorted(settings.images)] if settings.images else []
        self.content_fingerprint = self._fingerprint(None)
        """As `fingerprint`, for all but the encoder's view."""

    @property
    def encoding(self) -> Encoding:
        return self._encoding

    @property
    def embed(self) -> View | None:
        return self.encoding.view

    @property
    def image_width(self) -> int:
        return self.encoding.image_width

    @property
    def fingerprint(self) -> str:
        """Changes whenever views or digests would."""
        return self._fingerprint(self.encoding.fingerprint)

    @property
    def settings(self) -> InputSettings:
        """With the encoder spelled out, so that `build_reader` makes the same reader of them anywhere."""
        return self._settings.model_copy(update={"embeddings": self.encoding.model or NONE})

    def choose_encoder(self, stored: EncoderChoice | None, *, gains: bool = True) -> EncoderChoice:
        """Follow what a state has stored, if there is one, and return what it should store now.

        `gains` is whether the task's model is worth an encoder. This class keeps those that it was given.
        """
        return EncoderChoice()

    def keep_vectors_in(self, state: Path | None) -> None:
        """Those of images, which take ten times as long as a text's. This class keeps none."""

    def read(self, messages: Sequence[Message], prefix: str = "") -> EventBatch:
        """An event that has no id is named by the prefix and its origin."""
        messages = Columns.of(Message, messages)
        passes = [self._read_some(messages[some], prefix) for some in _passes(messages.fields[0])]
        events, flats, rejections = zip(*passes, strict=True)
        return EventBatch(Views.of(joined(events), self, lambda: flats), [*joined(rejections)])

    def views(self, events: Sequence[Event]) -> Views:
        """Of events that were accepted earlier. No limit applies to them."""
        return Views.of(events, self, cache(partial(self.flatten, events)))

    def keep(self, event: Event) -> KeptEvent:
        return KeptEvent(event, self)

    def of_text(self, text: str) -> KeptEvent:
        """An event that has nothing else."""
        return self.keep(Event("", orjson.dumps({min(self._text_fields): text}), 0))

    def content(self, event: Event) -> Content:
        """What a labeller may see: the event without its id, ignored fields and hidden fields."""
        content = self._filter.shown(event.payload)
        if self.images:
            self.shown_images.add(images_in(content))
        return content

    def digest(self, event: Event) -> int:
        """The event's digest under the current settings, which may not be those that it was read with."""
        return self._filter.reduce([event.id], [orjson.loads(event.payload)])[0]

    def redigested(self, events: Sequence[Event]) -> Sequence[Event]:
        """For events that were given other ids after they were read. A blank one's digest holds its id."""
        if blank := self._filter.blank_rows(events):
            events = list(events)
            for row in blank:
                events[row] = events[row]._replace(digest=self.digest(events[row]))
        return events

    def unreadable_rows(self, events: Sequence[Event]) -> list[int]:
        return self._filter.unreadable_rows(events)

    def words(self, content: Content) -> list[str]:
        """Its words in order, then `field=value` for each category, of what the model sees."""
        if self._filter.show_only:
            self._filter.remove_withheld([content := deepcopy(content)])
        flat = self._flat([content])
        words = [word.decode() for text in flat.texts for word in split_words(text)]
        return words + [flat.categories[code] for code in flat.category_codes]

    def flatten(self, events: Sequence[Event]) -> list[FlatEvents]:
        passes = _passes(Columns.of(Event, events).fields[1])
        return [self._flat(self._filter.contents(events[some])) for some in passes]

    def _fingerprint(self, encoding: str | None) -> str:
        return xxh3_64_hexdigest(orjson.dumps([*self._scheme, encoding]))

    def _flat(self, contents: Sequence[Content]) -> FlatEvents:
        return FlatEvents(contents, self._text_fields, self._settings.decimal)

    def _read_some(
        self, messages: Sequence[Message], prefix: str
    ) -> tuple[Sequence[Event], FlatEvents, list[Rejection]]:
        parsed = parse_messages(messages, self._settings, prefix)
        accepted, ids, payloads, objects, rejections = self.images.checked(parsed) if self.images else parsed
        digests = self._filter.reduce(ids, objects)
        events, flat = Columns(Event, ids, payloads, digests), self._flat(objects)
        limit = self._settings.max_features
        if _MAX_FEATURES_PER_BYTE * max(map(len, payloads), default=0) <= limit:
            return events, flat, rejections
        counts = (np.diff(Views.of(events, self, lambda: [flat]).sparse(MAX_BITS).indptr) - 1).tolist()
        if max(counts) <= limit:
            return events, flat, rejections
        for (sent, origin), count in zip(accepted, counts, strict=True):
            if count > limit:
                detail = f"{count} features, over {limit} (input.max_features)"
                rejections.append(Rejection(origin, "too_many_features", detail, sent))
        kept = [row for row, count in enumerate(counts) if count <= limit]
        return [events[row] for row in kept], self._flat([objects[row] for row in kept]), rejections


def _image_fields(
    settings: InputSettings, origins: Collection[str], hidden: Collection[str]
) -> "ImageFields":
    try:
        from epical.events.images.fields import ImageFields
    except ImportError:
        raise missing_extra("input.images", "images") from None
    return ImageFields(settings, origins, hidden)


def _passes(payloads: Sequence[bytes]) -> list[slice]:
    """At least one, so that a batch with no events has empty views.

    A pass has a fixed cost for each field, which enough rows must share however wide they are.
    """
    fitting = _BYTES_AT_ONCE * len(payloads) // (1 + sum(map(len, payloads)))
    fields = payloads[0].count(b'":') if payloads else 0
    rows = min(MAX_ROWS, max(1, fitting, isqrt(fields)))
    return [slice(first, first + rows) for first in range(0, len(payloads) or 1, rows)]
