"""What was last published for each event id.

Memory holds the newest. A topic's oldest are forgotten a block at a time, and a file's go cold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from epical.engine.counts import Counts
from epical.engine.labels.cold_ids import ColdBlock, ColdIds, hashes_of
from epical.engine.messages import Source
from epical.state import schemas
from epical.state.codec import Changes, Stored, encode
from epical.state.records import with_prefix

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
    asked: list[int] = field(default_factory=list)
    """The slots whose events reached an oracle, and have had no case since."""
    inherited: list[int] = field(default_factory=list)
    """The slots whose digests a migration could not convert, as their events were not stored."""


class _Found(NamedTuple):
    number: int
    block: _Block
    slot: int


def _decoded(record: bytes) -> _Block:
    return _Block(**vars(schemas.IdBlock.model_validate_json(record)))


def count_absent(keys: Sequence[Any], known: dict[Any, Any]) -> int:
    """How many keys come before the first that is known."""
    if not known or known.keys().isdisjoint(keys):
        return len(keys)
    return next(row for row, key in enumerate(keys) if key in known)


class IdMemory:
    def __init__(self, limit: int, counts: Counts, stored: Stored, cold: ColdIds | None = None):
        self._limit, self._counts, self._cold = limit, counts, cold
        self._blocks: dict[int, _Block] = {}
        self.places: dict[str | None, int] = {}
        """Of every id in memory. A place gives the block, and the slot in it."""
        self._changed: set[int] = set()
        self._read_cold = lru_cache(maxsize=1)(self._decode_cold)
        self._indexed: set[int] = set()
        self._newest = -1
        for key, record in with_prefix(_PREFIX, stored):
            self._newest = max(self._newest, number := int(key.removeprefix(_PREFIX)))
            self._admit(number, _decoded(record))
            self.spill()
        if self._newest < 0:
            self._blocks[0], self._newest = _Block(), 0

    def get(self, event_id: str) -> Published | None:
        if not (found := self._find(event_id)):
            return None
        _, block, slot = found
        return Published(
            block.digests[slot], block.revisions[slot], block.sources[slot], slot in block.believed
        )

    def with_digest(self, digest: int) -> list[str]:
        spelled, store = b"%d" % digest, self._cold
        cold = (number for number in self._indexed if store and spelled in (store.record(number) or b""))
        blocks = map(self._block, sorted({*cold, *self._blocks}))
        pairs = (zip(each.ids, each.digests, strict=True) for each in blocks if digest in each.digests)
        return [event_id for event_id, own in chain(*pairs) if own == digest and event_id is not None]

    def is_inherited(self, event_id: str) -> bool:
        found = self._find(event_id)
        return found is not None and found.slot in found.block.inherited

    def was_asked(self, event_id: str, digest: int) -> bool:
        found = self._find(event_id)
        return bool(found and found.slot in found.block.asked and found.block.digests[found.slot] == digest)

    def note_asked(self, event_id: str) -> None:
        if (found := self._find(event_id)) and found.slot not in found.block.asked:
            block, slot = self._change(found)
            block.asked.append(slot)

    def count_new(self, ids: Sequence[str]) -> int:
        """How many ids come before the first that may be remembered, or repeats one of them."""
        absent = min(count_absent(ids, self.places), self._cold.count_absent(ids) if self._cold else len(ids))
        if len(set(ids)) == len(ids):
            return absent
        first_rows: dict[str, int] = {}
        return min(
            absent, next(row for row, each in enumerate(ids) if first_rows.setdefault(each, row) < row)
        )

    def put(self, event_id: str, entry: Published) -> None:
        if not (found := self._find(event_id)):
            self.put_new([event_id], [entry.digest], entry.source)
            found = _Found(self._newest, newest := self._blocks[self._newest], len(newest.ids) - 1)
        block, slot = self._change(found)
        if entry.digest != block.digests[slot]:
            for slots in (block.asked, block.inherited):
                if slot in slots:
                    slots.remove(slot)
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
        if found := self._find(event_id):
            block, slot = self._change(found)
            block.ids[slot], block.digests[slot] = None, 0
            del self.places[event_id]

    def spill(self) -> None:
        """If memory holds too many and they can go cold, all but the newest block do."""
        if not self._cold or len(self._blocks) * _BLOCK_IDS <= self._limit:
            return
        newest, old = self._blocks.pop(self._newest), self._blocks
        self._cold.put(ColdBlock(number, encode(schemas.IdBlock, block)) for number, block in old.items())
        if new := sorted(old.keys() - self._indexed):
            places = np.add.outer(np.array(new) * _BLOCK_IDS, np.arange(_BLOCK_IDS)).ravel()
            self._cold.index(np.concatenate([hashes_of(old[number].ids) for number in new]), places)
            self._indexed.update(new)
        self._blocks, self.places = {}, {}
        self._read_cold.cache_clear()
        self._admit(self._newest, newest)

    def changes(self) -> Changes:
        changed, self._changed = sorted(self._changed), set()
        return {f"{_PREFIX}{number}": self._record(number) for number in changed}

    def _record(self, number: int) -> bytes | None:
        if number in self._blocks:
            return encode(schemas.IdBlock, self._blocks[number])
        return self._cold.record(number) if self._cold else None

    def _find(self, event_id: str) -> _Found | None:
        if (place := self.places.get(event_id)) is not None:
            return _Found(number := place // _BLOCK_IDS, self._blocks[number], place % _BLOCK_IDS)
        for place in self._cold.places_of(event_id) if self._cold else ():
            number, slot = divmod(place, _BLOCK_IDS)
            if (block := self._block(number)).ids[slot] == event_id:
                return _Found(number, block, slot)
        return None

    def _block(self, number: int) -> _Block:
        return self._blocks.get(number) or self._read_cold(number)

    def _decode_cold(self, number: int) -> _Block:
        return _decoded(self._record(number) or b"")

    def _admit(self, number: int, block: _Block) -> None:
        self._blocks[number] = block
        self.places.update(zip(block.ids, count(number * _BLOCK_IDS)))
        self.places.pop(None, None)

    def _change(self, found: _Found) -> tuple[_Block, int]:
        if found.number not in self._blocks:
            self._admit(found.number, found.block)
        self._changed.add(found.number)
        return found.block, found.slot

    def _open_block(self) -> _Block:
        """The newest block, with room for an id."""
        if len(self._blocks[self._newest].ids) >= _BLOCK_IDS:
            while not self._cold and (len(self._blocks) + 1) * _BLOCK_IDS > self._limit:
                self._forget_oldest_block()
            self._newest += 1
            self._blocks[self._newest] = _Block()
        self._changed.add(self._newest)
        return self._blocks[self._newest]

    def _forget_oldest_block(self) -> None:
        oldest, places = min(self._blocks), self.places
        before = len(places)
        for event_id in self._blocks.pop(oldest).ids:
            if event_id is not None:
                del places[event_id]
        self._counts.evictions["remembered_ids"] += before - len(places)
        self._changed.add(oldest)
