"""What was last published for each recent event id. The oldest are forgotten a block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from epical.engine.counts import Counts
from epical.engine.messages import Source
from epical.state import schemas
from epical.state.codec import Changes, Stored, decode, encode, under

_PREFIX = "ids/"
_BLOCK_IDS = 250

UNKNOWN_CONTENT = -1
"""No event has this digest."""


class Published(NamedTuple):
    digest: int
    revision: int
    source: Source
    is_believed: bool = False
    """An oracle other than the reference gave the label."""

    @property
    def is_unchecked(self) -> bool:
        return self.is_believed or self.source == "imputed"


@dataclass(slots=True)
class _Block:
    """In columns, which a run of events extends at once. An erased id leaves None in its slot."""

    ids: list[str | None] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)
    revisions: list[int] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    believed: list[int] = field(default_factory=list)
    """Slots, as few events are."""
    inherited: list[int] = field(default_factory=list)
    """The slots whose digests a migration could not convert, as their events were not stored."""


def count_absent(keys: Sequence[Any], known: dict[Any, Any]) -> int:
    """How many keys come before the first that is known."""
    if not known or known.keys().isdisjoint(keys):
        return len(keys)
    return next(row for row, key in enumerate(keys) if key in known)


class IdMemory:
    def __init__(self, limit: int, counts: Counts, stored: Stored):
        self._limit = limit
        self._counts = counts
        saved = under(_PREFIX, stored)
        self._blocks = {
            number: decode(schemas.IdBlock, _Block, packed) for number, packed in saved.items()
        } or {0: _Block()}
        self.places = {
            event_id: place
            for number, block in self._blocks.items()
            for place, event_id in enumerate(block.ids, number * _BLOCK_IDS)
            if event_id is not None
        }
        """Of every id that is remembered. A place gives the block, and the slot in it."""
        self._newest = max(self._blocks)
        self._changed: set[int] = set()

    def get(self, event_id: str) -> Published | None:
        if (place := self.places.get(event_id)) is None:
            return None
        block, slot = self._blocks[place // _BLOCK_IDS], place % _BLOCK_IDS
        return Published(
            block.digests[slot], block.revisions[slot], block.sources[slot], slot in block.believed
        )

    def with_digest(self, digest: int) -> list[str]:
        blocks = (block for block in self._blocks.values() if digest in block.digests)
        pairs = (pair for block in blocks for pair in zip(block.ids, block.digests, strict=True))
        return [event_id for event_id, own in pairs if own == digest and event_id is not None]

    def is_inherited(self, event_id: str) -> bool:
        place = self.places.get(event_id)
        return place is not None and place % _BLOCK_IDS in self._blocks[place // _BLOCK_IDS].inherited

    def count_new(self, ids: Sequence[str]) -> int:
        """How many ids come before the first that is remembered, or repeats one of them."""
        absent = count_absent(ids, self.places)
        if len(set(ids)) == len(ids):
            return absent
        first_rows: dict[str, int] = {}
        return min(
            absent, next(row for row, each in enumerate(ids) if first_rows.setdefault(each, row) < row)
        )

    def put(self, event_id: str, entry: Published) -> None:
        if event_id not in self.places:
            self.put_new([event_id], [entry.digest], entry.source)
        block, slot = self._change(self.places[event_id])
        if entry.digest != block.digests[slot] and slot in block.inherited:
            block.inherited.remove(slot)
        # A record that is only remembered again is as believed as it was.
        if entry.revision != block.revisions[slot] and slot in block.believed:
            block.believed.remove(slot)
        if entry.is_believed and slot not in block.believed:
            block.believed.append(slot)
        block.digests[slot], block.revisions[slot], block.sources[slot] = entry[:3]

    def put_new(self, ids: Sequence[str], digests: Sequence[int], source: Source) -> None:
        """`put` at revision 0, for distinct ids of which none is remembered."""
        while ids:
            block = self._open_block()
            fitting = ids[: _BLOCK_IDS - len(block.ids)]
            self.places.update(zip(fitting, count(self._newest * _BLOCK_IDS + len(block.ids))))
            block.ids += fitting
            block.digests += digests[: len(fitting)]
            block.revisions += [0] * len(fitting)
            block.sources += [source] * len(fitting)
            ids, digests = ids[len(fitting) :], digests[len(fitting) :]

    def forget(self, event_id: str) -> None:
        if (place := self.places.pop(event_id, None)) is not None:
            block, slot = self._change(place)
            block.ids[slot], block.digests[slot] = None, 0

    def changes(self) -> Changes:
        changed, self._changed = sorted(self._changed), set()
        return {
            f"{_PREFIX}{number}": encode(schemas.IdBlock, self._blocks[number])
            if number in self._blocks
            else None
            for number in changed
        }

    def _change(self, place: int) -> tuple[_Block, int]:
        number, slot = divmod(place, _BLOCK_IDS)
        self._changed.add(number)
        return self._blocks[number], slot

    def _open_block(self) -> _Block:
        """The newest block, with room for an id."""
        if len(self._blocks[self._newest].ids) >= _BLOCK_IDS:
            while (len(self._blocks) + 1) * _BLOCK_IDS > self._limit:
                self._forget_oldest_block()
            self._newest += 1
            self._blocks[self._newest] = _Block()
        self._changed.add(self._newest)
        return self._blocks[self._newest]

    def _forget_oldest_block(self) -> None:
        oldest, places = next(iter(self._blocks)), self.places
        before = len(places)
        for event_id in self._blocks.pop(oldest).ids:
            if event_id is not None:
                del places[event_id]
        self._counts.evictions["remembered_ids"] += before - len(places)
        self._changed.add(oldest)
