"""Hashes the many short pieces of one buffer, such as the words of a batch, all at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

_PRIME_1, _PRIME_2, _PRIME_3, _PRIME_4, _PRIME_5 = np.array(
    [0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F, 0x165667B1], np.uint32
)
_LONG_BYTES = 16
_FEW_PIECES = 300
"""Under this, numpy's cost for each call outweighs the library's for each piece."""


def hash_strings(strings: Sequence[str]) -> NDArray[np.uint32]:
    """The XXH32 of each, in UTF-8."""
    if len(strings) >= _FEW_PIECES:
        buffer = "\0".join(strings).encode()
        ends = np.flatnonzero(np.frombuffer(buffer + b"\0", np.uint8) == 0)
        if len(ends) == len(strings):  # else one of them holds the separator
            return hash_pieces(buffer, np.append(0, ends[:-1] + 1), ends)
    return np.fromiter(map(xxh32_intdigest, map(str.encode, strings)), np.uint32, len(strings))


def hash_pieces(buffer: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> NDArray[np.uint32]:
    """The XXH32 of each `buffer[start:end]`."""
    if len(starts) < _FEW_PIECES:
        return _one_by_one(buffer, starts, ends)
    lengths = ends - starts
    hashes = _short(buffer, starts, lengths.astype(np.uint32) % _LONG_BYTES)
    long = np.flatnonzero(lengths >= _LONG_BYTES)
    hashes[long] = _one_by_one(buffer, starts[long], ends[long])
    return hashes


def _one_by_one(buffer: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> NDArray[np.uint32]:
    pieces = [buffer[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    return np.fromiter(map(xxh32_intdigest, pieces), np.uint32, len(pieces))


def _short(buffer: bytes, starts: NDArray[np.intp], lengths: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """XXH32 under 16 bytes: it takes in four bytes at a time, then the rest singly, then mixes."""
    four_bytes_at = np.ndarray(len(buffer) + 1, "<u4", buffer + bytes(4), strides=1).copy()
    hashes: NDArray[np.uint32] = lengths + _PRIME_5
    for taken in range(0, int(lengths.max()) - 3, 4):
        rows = np.flatnonzero(lengths >= taken + 4)
        lanes = four_bytes_at.take(starts.take(rows) + taken)
        hashes[rows] = _rotated(hashes.take(rows) + lanes * _PRIME_3, 17) * _PRIME_4
    left = lengths & 3
    rest = four_bytes_at.take(starts + (lengths - left))
    for taken in range(3):
        stepped = _rotated(hashes + (rest >> 8 * taken & 0xFF) * _PRIME_5, 11) * _PRIME_1
        hashes += (stepped - hashes) * (left > taken)  # thrice as fast as np.where
    hashes = (hashes ^ hashes >> 15) * _PRIME_2
    hashes = (hashes ^ hashes >> 13) * _PRIME_3
    return np.asarray(hashes ^ hashes >> 16)


def _rotated(numbers: NDArray[Any], bits: int) -> NDArray[Any]:
    return np.asarray(numbers << bits | numbers >> 32 - bits)
