"""What was last published for each recent event id. The oldest are forgotten a block at a time."""

from service.engine.codec import Changes, Stored, pack, under, unpack
from service.engine.counts import Counts
from service.engine.messages import Source

_PREFIX = "ids/"
_BLOCK_IDS = 250

Entry = tuple[int, int, Source]
"""Digest, revision and source."""


class IdMemory:
    def __init__(self, limit: int, counts: Counts, stored: Stored):
        self._limit = limit
        self._counts = counts
        self._blocks = {
            number: unpack(dict[str, Entry], packed) for number, packed in under(_PREFIX, stored).items()
        } or {0: {}}
        self.block_of = {event_id: number for number, block in self._blocks.items() for event_id in block}
        self._newest = max(self._blocks)
        self._changed: set[int] = set()

    def get(self, event_id: str) -> Entry | None:
        number = self.block_of.get(event_id)
        return None if number is None else self._blocks[number][event_id]

    def put(self, event_id: str, entry: Entry) -> None:
        number = self.block_of.get(event_id)
        if number is None:
            if len(self._blocks[self._newest]) >= _BLOCK_IDS:
                self._begin_block()
            number = self.block_of[event_id] = self._newest
        self._blocks[number][event_id] = entry
        self._changed.add(number)

    def forget(self, event_id: str) -> None:
        if (number := self.block_of.pop(event_id, None)) is not None:
            del self._blocks[number][event_id]
            self._changed.add(number)

    def changes(self) -> Changes:
        changed, self._changed = sorted(self._changed), set()
        return {
            f"{_PREFIX}{number}": pack(self._blocks[number]) if number in self._blocks else None
            for number in changed
        }

    def _begin_block(self) -> None:
        while (len(self._blocks) + 1) * _BLOCK_IDS > self._limit:
            oldest = next(iter(self._blocks))
            forgotten = self._blocks.pop(oldest)
            for event_id in forgotten:
                del self.block_of[event_id]
            self._counts.evictions["remembered_ids"] += len(forgotten)
            self._changed.add(oldest)
        self._newest += 1
        self._blocks[self._newest] = {}
