"""Encoders turn what a field holds into a vector. They are slow, so their newest vectors are kept."""

import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from xxhash import xxh3_128_digest

from epical.arrays import Singles, unit_rows
from epical.cores import on_every_core
from epical.features.flatten import FlatEvents
from epical.features.postponing import stop_if_postponed
from epical.features.vector_file import VectorFile
from epical.features.views import joined_texts
from epical.parameters import MEMORY

_MIN_VECTORS = 32_000
"""However wide they are, it keeps those of a fit's unlabelled rows, and of a pool's largest step."""
_CONTENTS_AT_ONCE = 64
"""Another thread sees their vectors that soon, and a process that ends waits for no more."""


@dataclass(frozen=True, slots=True)
class EncoderChoice:
    """What a state remembers, so that every process that opens it reads events alike."""

    key: str | None = None
    """`input.embeddings` as it was written, if it was."""
    model: str | None = None
    """The encoder that came of it."""


class Encoder(Protocol):
    fingerprint: str
    """It changes whenever the vectors would."""
    width: int

    def encode(self, content: str) -> Singles:
        """Several threads call this at once, so it should let go of Python's lock."""


class FieldEncoder:
    """An encoder, the fields that it reads as one content, and the vectors that it gave last.

    The stream's thread and a fit's both use it.
    """

    seconds_each = 0.0025
    """By the clock, of late. It depends on the contents' length and on the cores."""

    def __init__(self, encoder: Encoder, fields: Collection[str]):
        self.fingerprint, self.width = encoder.fingerprint, encoder.width
        self._encoder, self._fields = encoder, frozenset(fields)
        fitting = MEMORY.cached_vector_bytes // (np.float32().nbytes * encoder.width)
        self._max_vectors = max(_MIN_VECTORS, fitting)
        self._vectors: OrderedDict[bytes, Singles] = OrderedDict()
        """By the digest of their content. The one that was used last is last."""
        self._lock = threading.Lock()
        self.file: VectorFile | None = None

    def vectors(self, flat: FlatEvents) -> Singles:
        """A row for each event, which is zero if its fields are empty."""
        contents = joined_texts(flat, self._fields).tolist()
        return self._vectors_of(contents, list(map(_digest, contents)))

    def _vectors_of(self, contents: Sequence[str], digests: Sequence[bytes]) -> Singles:
        wanted = {digest: each for digest, each in zip(digests, contents, strict=True) if each.strip()}
        found = self._recall(wanted)
        if missing := [digest for digest in wanted if digest not in found]:
            stop_if_postponed()
        for first in range(0, len(missing), _CONTENTS_AT_ONCE):
            found |= self._encode({each: wanted[each] for each in missing[first : first + _CONTENTS_AT_ONCE]})
        nothing = np.zeros(self.width, np.float32)
        return np.array([found.get(each, nothing) for each in digests], np.float32).reshape(-1, self.width)

    def _recall(self, digests: Collection[bytes]) -> dict[bytes, Singles]:
        with self._lock:
            found = {digest: self._vectors[digest] for digest in digests if digest in self._vectors}
            for digest in found:
                self._vectors.move_to_end(digest)
        if self.file and (others := [digest for digest in digests if digest not in found]):
            self._remember(stored := self.file.read(others))
            found |= stored
        return found

    def _encode(self, contents: Mapping[bytes, str]) -> dict[bytes, Singles]:
        """Another thread may have come to some of them first."""
        found, started = self._recall(contents), time.monotonic()
        missing = {digest: content for digest, content in contents.items() if digest not in found}
        new = dict(zip(missing, on_every_core(self._encoder.encode, [*missing.values()]), strict=True))
        self._remember(new)
        overrun = time.monotonic() - started - len(missing) * self.seconds_each
        self.seconds_each += overrun / _CONTENTS_AT_ONCE
        if self.file and new:  # An image that has gone may come back.
            self.file.write({digest: vector for digest, vector in new.items() if vector.any()})
        return found | new

    def _remember(self, vectors: Mapping[bytes, Singles]) -> None:
        with self._lock:
            self._vectors.update(vectors)
            while len(self._vectors) > self._max_vectors:
                self._vectors.popitem(last=False)


class ImagesEncoder(FieldEncoder):
    """An event's vector is the mean direction of its images' vectors."""

    seconds_each = 0.02

    def vectors(self, flat: FlatEvents) -> Singles:
        identities = [_digest(image.identity) for image in flat.images]
        # In an order of their own, so that the last bits of the sum do not depend on the batch.
        order = sorted(range(len(identities)), key=identities.__getitem__)
        sums = np.zeros((flat.rows, self.width), np.float32)
        rows = np.array(flat.image_rows, np.intp)
        np.add.at(sums, rows[order], self._vectors_of(flat.images, identities)[order])
        return unit_rows(sums)

    def has_encoded(self, identity: str) -> bool:
        return any(vector.any() for vector in self._recall([_digest(identity)]).values())


def _digest(content: str) -> bytes:
    return xxh3_128_digest(content.encode())


def side_by_side(encoders: Sequence[FieldEncoder], flat: FlatEvents) -> Singles:
    """The `dense` view."""
    return np.hstack([encoder.vectors(flat) for encoder in encoders])
