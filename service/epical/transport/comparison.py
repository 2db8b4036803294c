"""Tells an edit of an earlier input from an unrelated file, by what the state remembers of each id.

Each row is paired with the event that it would replace: by its id, or else by its content and its place.
The share of unchanged pairs shows most edits. The events that were asked about are kept whole, and
they show those in which every row has changed, as when a column is added.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from itertools import islice, product
from typing import NamedTuple, Protocol

import orjson

from epical.events.event import Event
from epical.events.repeated_ids import Parts
from epical.transport.listing import Listing
from epical.transport.row_diff import overlap, pair_rows

_EDIT_SHARE, _UNRELATED_SHARE = 0.75, 0.02
"""Of the pairs, the share that is unchanged: in an edit at least, and in an unrelated file at most."""
_EDIT_KAPPA, _UNRELATED_KAPPA = 0.6, 0.1
"""Without ids. Where no row repeats, that is three quarters of the rows in common, and about a sixth."""
_SIMILAR_SHARE = 0.25
_SAMPLE_PAIRS, _SAMPLE_KEPT, _MIN_KEPT = 2000, 100, 3
_MAX_BLANK_TRIES = 200_000

MIN_PAIRS = 10
"""Fewer rows that differ may as well be rewritten as unrelated."""


class Relation(IntEnum):
    UNRELATED = 0
    UNCLEAR = 1
    EDIT = 2


class Memory(Protocol):
    def digests(self, ids: Sequence[str]) -> dict[str, int | None]:
        """Of those that name an event. None for one whose content is forgotten."""

    def kept_event(self, event_id: str) -> Event | None: ...

    def is_edit(self, event: Event) -> bool: ...

    def spellings(self, ids: Iterable[str]) -> Callable[[Event], list[int]] | None:
        """If a migration could not convert the digest of any of them: which it may be, for an event."""


class Comparison(NamedTuple):
    relation: Relation
    unchanged: int
    pairs: dict[str, int]
    """By the id of an earlier event, the place of the row that would replace it."""


class Comparer:
    def __init__(self, listing: Listing, memory: Memory, parts: Parts):
        self._listing, self._memory, self._parts = listing, memory, parts

    def by_ids(self, namespace: str) -> Comparison:
        listing = self._listing
        places = {namespace + given: place for given, place in listing.ids.items()}
        known = self._memory.digests(list(places))
        pairs = {event_id: places[event_id] for event_id in known}
        remembered = {event_id: pairs[event_id] for event_id, digest in known.items() if digest is not None}
        share = self._share_unchanged(remembered)
        unchanged = round(share * len(remembered))
        if not pairs:
            return Comparison(Relation.UNRELATED, 0, pairs)
        if share >= _EDIT_SHARE or (unchanged and unchanged == len(remembered) - 1):
            return Comparison(Relation.EDIT, unchanged, pairs)
        old = Counter(known.values())
        by_chance = sum(old[listing.digests[place]] for place in pairs.values()) / len(pairs) ** 2
        is_plain = share <= _UNRELATED_SHARE + 2 * by_chance and len(pairs) >= MIN_PAIRS
        relation = self._by_kept_events(pairs, Relation.UNCLEAR)
        return Comparison(relation if is_plain else max(relation, Relation.UNCLEAR), unchanged, pairs)

    def by_content(self, known: Mapping[str, int | None]) -> Comparison:
        """`known` has the digests of an earlier input's events, in the order of its rows."""
        places = list(self._listing.numbers.values())
        if not (known and places):
            return Comparison(Relation.UNRELATED, 0, {})
        new = self._as_remembered(places, known)
        ids, old = list(known), self._with_blanks(known, set(new))
        pairs = {
            ids[at]: place for at, place in zip(pair_rows(old, new), places, strict=True) if at is not None
        }
        remembered = [digest for digest in old if digest is not None]
        unchanged, by_chance = overlap(remembered, new)
        most = min(len(remembered), len(new))
        kappa = (unchanged - by_chance) / (most - by_chance) if most - by_chance > 0.01 else None
        is_nearly_same = unchanged >= max(1, len(remembered) - 1, len(new) - 1)
        if is_nearly_same or (kappa is not None and kappa >= _EDIT_KAPPA):
            return Comparison(Relation.EDIT, unchanged, pairs)
        is_plain = not unchanged or (kappa is not None and kappa <= _UNRELATED_KAPPA)
        relation = self._by_kept_events(pairs, Relation.UNRELATED)
        return Comparison(relation if is_plain else max(relation, Relation.UNCLEAR), unchanged, pairs)

    def _share_unchanged(self, pairs: Mapping[str, int]) -> float:
        sample = list(pairs.items())[:: _step(len(pairs), _SAMPLE_PAIRS)]
        events = (self._listing.event(place, event_id) for event_id, place in sample)
        return sum(not self._memory.is_edit(event) for event in events) / max(1, len(sample))

    def _by_kept_events(self, pairs: Mapping[str, int], without_evidence: Relation) -> Relation:
        """Of the pairs that differ. One is similar if it has more in common than either has by chance."""
        old, new = [], []
        for kept in filter(None, map(self._memory.kept_event, pairs)):
            if kept.digest != (event := self._listing.event(pairs[kept.id], kept.id)).digest:
                old.append(self._parts(orjson.loads(kept.payload)))
                new.append(self._parts(orjson.loads(event.payload)))
            if len(old) == _SAMPLE_KEPT:
                break
        if len(old) < _MIN_KEPT:
            return without_evidence
        similar = intact = 0
        for at, before in enumerate(old):
            scores = [len(before & after) / max(1, len(before | after)) for after in new]
            own = scores.pop(at)
            similar += own >= 0.5 and own > max(scores)
            intact += own >= 0.5 and before <= new[at]
        if intact >= _EDIT_SHARE * len(old) and similar >= _SIMILAR_SHARE * len(old):
            return Relation.EDIT
        is_alike = similar >= max(2, _SIMILAR_SHARE * len(old)) or intact >= _EDIT_SHARE * len(old)
        return Relation.UNCLEAR if is_alike else Relation.UNRELATED

    def _as_remembered(self, places: Sequence[int], known: Mapping[str, int | None]) -> list[int]:
        digests = [self._listing.digests[place] for place in places]
        if spellings := self._memory.spellings(known):
            old = set(known.values())
            for at, place in enumerate(places):
                if digests[at] not in old:
                    found = old.intersection(spellings(self._listing.event(place, "")))
                    digests[at] = next(filter(None, found), digests[at])
        return digests

    def _with_blanks(self, known: Mapping[str, int | None], new: Collection[int]) -> list[int | None]:
        """A blank event's digest holds its id, so each blank row is tried under the ids that are left."""
        digests, listing = dict(known), self._listing
        left = [event_id for event_id, digest in known.items() if digest not in new]
        for event_id, (nameless, place) in islice(product(left, listing.blanks.items()), _MAX_BLANK_TRIES):
            if listing.event(place, event_id).digest == known[event_id]:
                digests[event_id] = nameless
        return list(digests.values())


def _step(count: int, most: int) -> int:
    """Odd, so that a change to every other row is not missed."""
    return count // most | 1
