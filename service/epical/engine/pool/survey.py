"""What is known of each row of a pool, in columns. Rows with the same content share one entry."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from epical.arrays import Indices
from epical.engine.pool.palette import LabelColumn, Palette
from epical.label_space import NO_LABEL, Coding
from epical.models.boundary import Parts

_ENTRIES_PER_PART = 2**16
_MIXER = np.uint64(0x9E3779B97F4A7C15)

UNSCORED = _NO_VOTER = -1


class Place(IntEnum):
    REST = 0
    """Nobody has been asked, or only an oracle before the reference."""
    ASKED = 2


class Doubt(IntEnum):
    """Whether the guard expects an abstention, or the model has nothing to go by."""

    NONE = 0
    UNDECIDED = 2
    UNREADABLE = 3
    """Only its `show_only` fields tell anything. It is asked about before the labels are frozen."""


_COLUMNS: dict[str, tuple[type, int]] = {
    "keys": (np.uint64, 0),
    "numbers": (np.int64, 0),
    "copies": (np.uint32, 0),
    "places": (np.uint8, Place.REST),
    "confidences": (np.float32, 0),
    "reverting_weights": (np.float32, 0),
    "suspicions": (np.float32, 0),
    "doubts": (np.uint8, Doubt.NONE),
    "scored_at": (np.int32, UNSCORED),
    "is_due": (np.bool_, False),
    "frozen_confidences": (np.float32, 0),
    "is_held": (np.bool_, False),
    "voters": (np.int8, _NO_VOTER),
    "vote_confidences": (np.float32, 0),
}
_LABEL_COLUMNS = {"labels": 0, "frozen_labels": 0, "votes": NO_LABEL}


class Survey:
    """In the order of the keys, which the seed and the contents fix. So any slice is a random sample."""

    keys: NDArray[np.uint64]
    numbers: Indices
    """Of the first row with that content."""
    copies: Indices
    places: Indices
    labels: LabelColumn
    confidences: NDArray[np.float32]
    reverting_weights: NDArray[np.float32]
    suspicions: NDArray[np.float32]
    doubts: Indices
    scored_at: Indices
    """The replies that there had been by then."""
    is_due: NDArray[np.bool_]
    frozen_labels: LabelColumn
    frozen_confidences: NDArray[np.float32]
    is_held: NDArray[np.bool_]
    """It lay in an undecided region when the labels were frozen, so the proof leaves it out."""
    voters: Indices
    """The place in the chain of the last oracle that was asked."""
    votes: LabelColumn
    vote_confidences: NDArray[np.float32]

    def __init__(self, seed: int, palette: Palette, size: int = 0):
        self.palette = palette
        self._salt = np.random.default_rng(seed % 2**64).integers(2**64, dtype=np.uint64)
        for name, (kind, first) in _COLUMNS.items():
            setattr(self, name, np.full(size, first, kind))
        for name, first in _LABEL_COLUMNS.items():
            setattr(self, name, LabelColumn(palette, np.full(size, first, np.int32)))

    @classmethod
    def of(cls, seed: int, numbers: Indices, digests: Indices, before: "Survey") -> Self:
        """It keeps what was known `before` of the same contents."""
        keys, first_rows, copies = np.unique(before.keys_of(digests), return_index=True, return_counts=True)
        survey = cls(seed, before.palette, len(keys))
        _, here, there = np.intersect1d(keys, before.keys, assume_unique=True, return_indices=True)
        for column, known in zip(survey._columns().values(), before._columns().values(), strict=True):
            column[here] = known[there]
        survey.keys[:], survey.numbers[:], survey.copies[:] = keys, numbers[first_rows], copies
        return survey

    @classmethod
    def load(cls, seed: int, coding: Coding, parts: Parts) -> Self:
        def joined(name: str) -> bytes:
            return b"".join(parts[each] for each in sorted(parts) if each.startswith(f"{name}."))

        survey = cls(seed, Palette(coding, parts.get("palette", b"")), len(joined("keys")) // 8)
        for name, column in survey._columns().items():
            column[:] = np.frombuffer(joined(name), survey._stored(name))
        return survey

    def __len__(self) -> int:
        return len(self.keys)

    def parts(self) -> Parts:
        """Small ones, so that a change of a few entries rewrites little."""
        return dict(self._pieces()) | ({"palette": packed} if (packed := self.palette.packed()) else {})

    def keys_of(self, digests: Any) -> NDArray[np.uint64]:
        keys = (np.asarray(digests, np.uint64) ^ self._salt) * _MIXER
        return np.asarray((keys ^ (keys >> np.uint64(32))) * _MIXER)

    def find(self, digests: Any) -> Indices:
        """The entry of each content, or -1."""
        keys = self.keys_of(digests)
        if not len(self):
            return np.full(len(keys), -1)
        entries = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        return np.asarray(np.where(self.keys[entries] == keys, entries, -1))

    def copies_of(self, digest: int) -> int:
        entry = self.find([digest])[0]
        return int(self.copies[entry]) if entry >= 0 else 0

    def _columns(self) -> dict[str, Indices]:
        plain = {name: getattr(self, name) for name in _COLUMNS}
        return plain | {name: getattr(self, name).places for name in _LABEL_COLUMNS}

    def _pieces(self) -> Iterator[tuple[str, bytes]]:
        for name, column in self._columns().items():
            stored = column.astype(self._stored(name), copy=False)
            for number, first in enumerate(range(0, len(self), _ENTRIES_PER_PART)):
                yield f"{name}.{number:05}", stored[first : first + _ENTRIES_PER_PART].tobytes()

    def _stored(self, name: str) -> np.dtype[Any]:
        return np.dtype(_COLUMNS[name][0] if name in _COLUMNS else self.palette.place_type).newbyteorder("<")
