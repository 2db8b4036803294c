"""Reads messages as events, and events as vectors."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

import numpy as np
import orjson
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from oracle_adapters.field_paths import find, remove
from service.features.events import Event, EventBatch, Message, Rejection
from service.features.flatten import FlatEvents
from service.features.hashing import hash_features
from service.features.parsing import BadEventError, event_id, parse_object
from service.features.settings import InputSettings
from service.features.vectors import HASH_BITS, Vectors
from service.features.words import split_words

# Raise this whenever the same event and settings would give another vector or digest.
FEATURE_SCHEME = 1

# Few enough to stay in the processor's cache, and far under the 2 ** (32 - HASH_BITS) that hashing can hold.
_ROWS_AT_ONCE = 512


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
        self._withheld = sorted({settings.id, *settings.ignore, *hidden})
        self._withheld_nested = [path for path in self._withheld if "." in path]
        self._text_fields = frozenset(settings.text).difference(self._withheld)
        scheme = [FEATURE_SCHEME, HASH_BITS, self._withheld, sorted(self._text_fields)]
        self.fingerprint = xxh3_64_hexdigest(orjson.dumps([*scheme, embedder and embedder.fingerprint]))
        """Changes exactly when vectors or digests would."""

    def read(self, messages: Sequence[Message]) -> EventBatch:
        batches = [
            self._read_some(messages[first : first + _ROWS_AT_ONCE])
            for first in range(0, len(messages), _ROWS_AT_ONCE)
        ]
        return EventBatch(
            [event for batch in batches for event in batch.events],
            Vectors.join([batch.vectors for batch in batches]),
            [rejection for batch in batches for rejection in batch.rejections],
        )

    def content(self, event: Event) -> dict[str, Any]:
        """What a labeller may see: the event without its id, ignored fields and hidden fields."""
        return self._withhold(orjson.loads(event.payload))

    def digest(self, event: Event) -> int:
        """The event's digest under the current settings, which may not be those that it was read with."""
        return _digest(self.content(event))

    def vectors(self, events: Sequence[Event]) -> Vectors:
        """The vectors of events that were accepted earlier. No limit applies to them."""
        return Vectors.join(
            [
                self._hash(self._flatten(events[first : first + _ROWS_AT_ONCE]))
                for first in range(0, len(events), _ROWS_AT_ONCE)
            ]
        )

    def words(self, event: Event) -> list[str]:
        """The event's words in order, then `field=value` for each category."""
        flat = self._flatten([event])
        return [word.decode() for text in flat.texts for word in split_words(text)] + flat.categories

    def _read_some(self, messages: Sequence[Message]) -> EventBatch:
        settings, flat = self._settings, FlatEvents(self._text_fields)
        accepted: list[Message] = []
        events: list[Event] = []
        rejections: list[Rejection] = []
        for message in messages:
            try:
                fields, payload = parse_object(message.payload, settings)
                identity = event_id(find(fields, settings.id), message.origin, settings)
            except BadEventError as error:
                rejections.append(error.rejection(message.origin, message.payload))
                continue
            flat.add(self._withhold(fields))
            events.append(Event(identity, payload, _digest(fields)))
            accepted.append(message)
        return self._within_feature_limit(EventBatch(events, self._hash(flat), rejections), accepted)

    def _within_feature_limit(self, batch: EventBatch, messages: list[Message]) -> EventBatch:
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

    def _withhold(self, fields: dict[str, Any]) -> dict[str, Any]:
        for name in self._withheld:
            fields.pop(name, None)
        for path in self._withheld_nested:
            remove(fields, path)
        return fields

    def _flatten(self, events: Sequence[Event]) -> FlatEvents:
        flat = FlatEvents(self._text_fields)
        for event in events:
            flat.add(self.content(event))
        return flat

    def _hash(self, flat: FlatEvents) -> Vectors:
        if self._embedder is None:
            return hash_features(flat)
        texts: list[list[str]] = [[] for _ in range(flat.rows)]
        for row, text in zip(flat.text_rows, flat.texts, strict=True):
            texts[row].append(text)
        # Shortest first: the order of an event's keys must not matter, and a subject should outlast a cut.
        joined = ["\n".join(sorted(parts, key=lambda text: (len(text), text))) for parts in texts]
        return hash_features(flat, self._embedder.embed(joined))


def _digest(content: dict[str, Any]) -> int:
    return xxh3_64_intdigest(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)) >> 1
