"""Reads messages as events, and events as vectors."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import orjson
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from service.events.columns import Columns, joined
from service.events.content import ContentFilter
from service.events.event import Event, Message, Rejection
from service.events.parsing import parse_messages
from service.events.settings import InputSettings
from service.features.flatten import FlatEvents
from service.features.hashing import hash_features
from service.features.vectors import HASH_BITS, Vectors
from service.features.words import split_words

# Raise this whenever the same event and settings would give another vector or digest.
FEATURE_SCHEME = 1

# What one pass reads stays in the processor's cache. Hashing can hold 2 ** (32 - HASH_BITS) rows.
_BYTES_AT_ONCE = 2**17
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True, slots=True)
class EventBatch:
    events: Sequence[Event]
    vectors: Vectors
    """One row for each event."""
    rejections: list[Rejection] = field(default_factory=list)


class Embedder(Protocol):
    fingerprint: str

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row for each text, which depends on that text alone."""


class EventReader:
    """Pure: an event's id, digest and vector depend on that event and the settings, never on its batch."""

    def __init__(
        self, settings: InputSettings, hidden: Collection[str] = (), embedder: Embedder | None = None
    ):
        self._settings = settings
        self._embedder = embedder
        self._filter = ContentFilter(settings, hidden)
        self._text_fields = frozenset(settings.text).difference(self._filter.withheld)
        scheme = [FEATURE_SCHEME, HASH_BITS, self._filter.withheld, sorted(self._text_fields)]
        self.fingerprint = xxh3_64_hexdigest(orjson.dumps([*scheme, embedder and embedder.fingerprint]))
        """Changes exactly when vectors or digests would."""

    def read(self, messages: Sequence[Message]) -> EventBatch:
        messages = Columns.of(Message, messages)
        batches = [self._read_some(messages[some]) for some in _passes(messages.fields[0])]
        return EventBatch(
            joined([batch.events for batch in batches]),
            Vectors.join([batch.vectors for batch in batches]),
            [rejection for batch in batches for rejection in batch.rejections],
        )

    def content(self, event: Event) -> dict[str, Any]:
        """What a labeller may see: the event without its id, ignored fields and hidden fields."""
        return self._filter.contents([event])[0]

    def digest(self, event: Event) -> int:
        """The event's digest under the current settings, which may not be those that it was read with."""
        return self._filter.digests(self._filter.contents([event]))[0]

    def vectors(self, events: Sequence[Event]) -> Vectors:
        """The vectors of events that were accepted earlier. No limit applies to them."""
        passes = _passes([event.payload for event in events])
        return Vectors.join([self._hash(self._flatten(events[some])) for some in passes])

    def words(self, event: Event) -> list[str]:
        """The event's words in order, then `field=value` for each category."""
        flat = self._flatten([event])
        return [word.decode() for text in flat.texts for word in split_words(text)] + flat.categories

    def _read_some(self, messages: Sequence[Message]) -> EventBatch:
        accepted, ids, payloads, objects, rejections = parse_messages(messages, self._settings)
        self._filter.withhold(objects)
        events = Columns(Event, ids, payloads, self._filter.digests(objects))
        vectors = self._hash(FlatEvents(objects, self._text_fields))
        return self._within_feature_limit(EventBatch(events, vectors, rejections), accepted)

    def _within_feature_limit(self, batch: EventBatch, messages: Sequence[Message]) -> EventBatch:
        limit = self._settings.max_features
        counts = np.diff(batch.vectors.offsets) - 1
        if counts.max(initial=0) <= limit:
            return batch
        kept = np.flatnonzero(counts <= limit).tolist()
        rejections = [
            Rejection(
                origin, "too_many_features", f"{count} features, over {limit} (input.max_features)", sent
            )
            for (sent, origin), count in zip(messages, counts.tolist(), strict=True)
            if count > limit
        ]
        vectors = Vectors.stack([batch.vectors.row(row) for row in kept])
        return EventBatch([batch.events[row] for row in kept], vectors, batch.rejections + rejections)

    def _flatten(self, events: Sequence[Event]) -> FlatEvents:
        return FlatEvents(self._filter.contents(events), self._text_fields)

    def _hash(self, flat: FlatEvents) -> Vectors:
        if self._embedder is None:
            return hash_features(flat)
        texts: list[list[str]] = [[] for _ in range(flat.rows)]
        for row, text in zip(flat.text_rows, flat.texts, strict=True):
            texts[row].append(text)
        # Shortest first: the order of an event's keys must not matter, and a subject should outlast a cut.
        joined = ["\n".join(sorted(parts, key=lambda text: (len(text), text))) for parts in texts]
        return hash_features(flat, self._embedder.embed(joined))


def _passes(payloads: Sequence[bytes]) -> list[slice]:
    fitting = _BYTES_AT_ONCE * len(payloads) // (1 + sum(map(len, payloads)))
    rows = min(_ROWS_AT_ONCE, max(1, fitting))
    return [slice(first, first + rows) for first in range(0, len(payloads), rows)]
