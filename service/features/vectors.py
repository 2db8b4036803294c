"""Sparse vectors of hashed features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HASH_BITS = 18
CONSTANT_INDEX = 0


class Vector(NamedTuple):
    """Indices rise strictly and begin with the constant feature, so none is empty. No value is zero."""

    indices: NDArray[np.int32]
    values: NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Vectors:
    """Many vectors end to end. Row r is `offsets[r]:offsets[r + 1]`."""

    indices: NDArray[np.int32]
    values: NDArray[np.float32]
    offsets: NDArray[np.int64]

    @classmethod
    def stack(cls, rows: Sequence[Vector]) -> "Vectors":
        return cls(
            np.concatenate([np.empty(0, np.int32), *(row.indices for row in rows)]),
            np.concatenate([np.empty(0, np.float32), *(row.values for row in rows)]),
            np.cumsum([0, *(len(row.indices) for row in rows)]),
        )

    @classmethod
    def join(cls, parts: Sequence["Vectors"]) -> "Vectors":
        if len(parts) <= 1:
            return parts[0] if parts else cls.stack([])
        return cls(
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def row(self, number: int) -> Vector:
        """A copy, so that keeping it does not keep the batch alive."""
        start, stop = self.offsets[number : number + 2].tolist()
        return Vector(self.indices[start:stop].copy(), self.values[start:stop].copy())

    def rows(self, first: int, end: int) -> "Vectors":
        offsets = self.offsets[first : end + 1]
        start, stop = offsets[0], offsets[-1]
        return Vectors(self.indices[start:stop], self.values[start:stop], offsets - start)
