"""A Bloom filter of event ids, which spares nearly every new event a look at the disk."""

from collections.abc import Sequence
from itertools import compress, count

import numpy as np

_BITS = 2**27
"""With a million ids, it is wrong about one in 140 others. That only costs time."""
_MIN_IDS_FOR_NUMPY = 20


class IdFilter:
    """It has one hash: Python's own, which a string has already."""

    def __init__(self) -> None:
        self._bytes = bytearray(_BITS // 8)
        self._array = np.frombuffer(self._bytes, np.uint8)

    def add(self, event_id: str) -> None:
        bit = hash(event_id) & (_BITS - 1)
        self._bytes[bit >> 3] |= 1 << (bit & 7)

    def may_hold(self, event_id: str) -> bool:
        bit = hash(event_id) & (_BITS - 1)
        return bool(self._bytes[bit >> 3] >> (bit & 7) & 1)

    def candidates(self, ids: Sequence[str]) -> list[int]:
        """The places of those that it may hold."""
        if len(ids) < _MIN_IDS_FOR_NUMPY:
            return list(compress(count(), map(self.may_hold, ids)))
        bits = np.fromiter(map(hash, ids), np.int64, len(ids)) & (_BITS - 1)
        places: list[int] = (self._array[bits >> 3] >> (bits & 7) & 1).nonzero()[0].tolist()
        return places
