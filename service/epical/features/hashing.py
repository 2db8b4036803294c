"""The `sparse` view: hashes the features of a whole batch in a few numpy passes.

A feature travels as one 64-bit entry: its row, its index, then its float32 value. One sort
then orders the rows, orders the indices within each, and brings duplicates together.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from xxhash import xxh3_64_intdigest

from epical.arrays import sparse_rows
from epical.features.flatten import FlatEvents, Runs
from epical.features.words import SPACE, spaced_words

Integers = NDArray[np.integer[Any]]
"""Always uint64, which numpy's annotations lose track of in a shift."""
Features = tuple[Integers, Integers, NDArray[np.float64] | None]
"""The row, the hash and the value of each. Without values, all are 1."""
Numbers = tuple[Integers, Integers, NDArray[np.float64]]

CONSTANT_INDEX = 0
MAX_BITS = 22
"""That leaves ten bits of an entry for its row."""
MAX_ROWS = 2 ** (32 - MAX_BITS)
# A learner sums squares in float32. These bounds leave room for that at both ends.
MAX_VALUE = 1e12
MIN_VALUE = 1e-9

_ONE = int(np.float32(1).view(np.uint32))
_MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], np.uint64)
_WORD, _PAIR, _CATEGORY, _NUMBER = (np.uint64(0x9E3779B97F4A7C15 * kind % 2**64) for kind in range(1, 5))


@cache
def hashed(bits: int) -> Callable[[FlatEvents], csr_array]:
    """In each row the indices rise strictly and begin with the constant feature. No value is zero."""
    return partial(_hash_features, bits)


def _hash_features(bits: int, flat: FlatEvents) -> csr_array:
    constants = np.arange(flat.rows, dtype=np.uint64) << 32 + bits | (CONSTANT_INDEX << 32 | _ONE)
    entries = np.concatenate([constants, *(_entries(features, bits) for features in _features(flat))])
    entries.sort()

    # Of the entries that share a row and an index the last stays: the largest value, a negative one first.
    places = entries >> 32
    is_last = np.ones(len(entries), np.bool_)
    is_last[:-1] = places[:-1] != places[1:]
    entries = entries.compress(is_last)
    indices = (entries >> 32).astype(np.int32) & np.int32(2**bits - 1)
    offsets = np.append(np.searchsorted(entries, constants), len(entries)).astype(np.int32)
    return sparse_rows(entries.astype(np.uint32).view(np.float32), indices, offsets, 2**bits)


def _features(flat: FlatEvents) -> Iterator[Features]:
    if flat.texts:
        yield from words_and_pairs(flat.texts, flat.text_rows)
    if flat.categories:
        yield np.array(flat.category_rows, np.uint64), _string_keys(flat.categories) + _CATEGORY, None
    for rows, names, values in numbers(flat):
        yield rows, names + _NUMBER, values


def numbers(flat: FlatEvents) -> Iterator[Numbers]:
    """The upper half of a number's hash is that of its parent."""
    if flat.named.numbers:
        yield _numbers(flat.named, mix(_string_keys(flat.names), 32))
    if flat.placed.numbers:
        lengths = np.array(flat.placed.lengths)
        starts = (lengths.cumsum() - lengths).repeat(lengths)
        yield _numbers(flat.placed, (np.arange(len(starts)) - starts).astype(np.uint64))


def words_and_pairs(texts: list[str], text_rows: list[int]) -> Iterator[Features]:
    words, text_ends = spaced_words(texts)
    is_space = np.frombuffer(words, np.uint8) == SPACE
    edges = np.flatnonzero(is_space[:-1] != is_space[1:]) + 1
    starts, hashes = edges[::2], _keys(words, edges[::2], edges[1::2])
    text_numbers = np.arange(len(text_ends)).repeat(np.diff(starts.searchsorted(text_ends), prepend=0))
    rows = np.array(text_rows, np.uint64).take(text_numbers)
    yield rows, hashes + _WORD, None
    in_one_text = text_numbers[:-1] == text_numbers[1:]
    yield rows[1:][in_one_text], (mix(hashes[:-1] + _PAIR, 64) + hashes[1:])[in_one_text], None


def _numbers(runs: Runs, names: Integers) -> Numbers:
    lengths = np.array(runs.lengths)
    hashes = np.array(runs.stems, np.uint64).repeat(lengths) | names
    return np.array(runs.rows, np.uint64).repeat(lengths), hashes, np.frombuffer(runs.numbers)


def _string_keys(strings: list[str]) -> Integers:
    buffer = "\0".join(strings).encode()
    ends = np.flatnonzero(np.frombuffer(buffer + b"\0", np.uint8) == 0)
    if len(ends) > len(strings):
        return _string_keys([each.replace("\0", "\ufffd") for each in strings])
    return _keys(buffer, np.append(0, ends[:-1] + 1), ends)


def _keys(buffer: bytes, starts: NDArray[np.intp], ends: NDArray[np.intp]) -> Integers:
    """A number for each `buffer[start:end]`. Most are short enough to be their own number."""
    lengths = ends - starts
    eight_bytes_at = np.ndarray(len(buffer) + 1, "<u8", buffer + bytes(8), strides=1)
    keys: Integers = eight_bytes_at[starts] & _MASKS.take(lengths, mode="clip")
    long = np.flatnonzero(lengths > 8)
    pieces = map(buffer.__getitem__, map(slice, starts[long].tolist(), ends[long].tolist()))
    keys[long] = np.fromiter(map(xxh3_64_intdigest, pieces), np.uint64, len(long))
    return keys


def mix(mixed: Integers, bits: int) -> Integers:
    """Turn hashes into indices, in place, by SplitMix64's finaliser."""
    mixed ^= mixed >> 30
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> 27
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed >>= 64 - bits
    return mixed


def _entries(features: Features, bits: int) -> Integers:
    rows, hashes, values = features
    mixed = mix(hashes, bits)
    np.maximum(mixed, CONSTANT_INDEX + 1, out=mixed)
    mixed <<= 32
    mixed |= rows << 32 + bits
    if values is None:
        return mixed | _ONE
    mixed |= values.clip(-MAX_VALUE, MAX_VALUE).astype(np.float32).view(np.uint32)
    return mixed.compress(np.abs(values) >= MIN_VALUE)
