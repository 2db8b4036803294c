"""The blocks of ids that have left memory but are not forgotten. Each id still takes 16 bytes there."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from epical.arrays import Indices
from epical.engine.answers.cold import ColdStore


class ColdBlock(NamedTuple):
    number: int
    record: bytes


class ColdIds:
    """An id is found by Python's own hash of it, which may by chance be another's."""

    def __init__(self, store: ColdStore):
        self._table = store.table(ColdBlock)
        self._hashes = self._places = np.empty(0, np.int64)

    def put(self, blocks: Iterable[ColdBlock]) -> None:
        self._table.put(blocks)

    def index(self, hashes: Indices, places: Indices) -> None:
        order = hashes.argsort()
        before = self._hashes.searchsorted(hashes[order])
        self._hashes = np.insert(self._hashes, before, hashes[order])
        self._places = np.insert(self._places, before, places[order])

    def record(self, number: int) -> bytes | None:
        block = self._table.get(number)
        return block.record if block else None

    def places_of(self, event_id: str) -> Iterator[int]:
        hashes, wanted = self._hashes, hash(event_id)
        at = int(hashes.searchsorted(wanted)) if len(hashes) else 0
        while at < len(hashes) and hashes[at] == wanted:
            yield int(self._places[at])
            at += 1

    def count_absent(self, ids: Sequence[str]) -> int:
        """How many ids come before the first that may be here."""
        if not len(self._hashes):
            return len(ids)
        wanted = hashes_of(ids)
        found = self._hashes.take(self._hashes.searchsorted(wanted), mode="clip") == wanted
        return int(found.argmax()) if found.any() else len(ids)


def hashes_of(ids: Sequence[str | None]) -> Indices:
    return np.fromiter(map(hash, ids), np.int64, len(ids))
