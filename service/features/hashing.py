"""Turns flattened events into sparse vectors, a whole batch in a few numpy passes.

A feature travels as one 64-bit entry: its row, its index, then its float32 value. One sort
then orders the rows, orders the indices within each, and brings duplicates together.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from service.features.flatten import FlatEvents, Runs
from service.features.pieces import hash_pieces, hash_strings
from service.features.vectors import CONSTANT_INDEX, HASH_BITS, Vectors
from service.features.words import SPACE, spaced_words

Entries = NDArray[np.integer[Any]]
"""Always uint64, which numpy's annotations lose track of in a shift."""

# The learner sums squares in float32. These bounds leave room for that at both ends.
LARGEST_VALUE = 1e12
SMALLEST_VALUE = 1e-9

_ROW_SHIFT = 32 + HASH_BITS
_ONE = int(np.float32(1).view(np.uint32))
_WORD, _PAIR, _CATEGORY, _NUMBER, _EMBEDDING = (0x9E3779B97F4A7C15 * kind % 2**64 for kind in range(1, 6))


def hash_features(flat: FlatEvents, embeddings: NDArray[np.float32] | None = None) -> Vectors:
    constants = np.arange(flat.rows, dtype=np.uint64) << _ROW_SHIFT | (CONSTANT_INDEX << 32 | _ONE)
    parts: list[Entries] = [constants]
    if flat.texts:
        parts += _words_and_pairs(flat)
    if flat.categories:
        parts.append(_categories(flat))
    if flat.named.numbers:
        parts.append(_numbers(flat.named, hash_strings(flat.names)))
    if flat.placed.numbers:
        parts.append(_numbers(flat.placed, _places_in_runs(flat.placed)))
    if embeddings is not None:
        parts.append(_dense(embeddings))
    entries = np.concatenate(parts)
    entries.sort(kind="stable")  # it merges, and the parts are already in the order of their rows

    # Of the entries that share a row and an index the last stays: the largest value, a negative one first.
    places = entries >> 32
    is_last = np.ones(len(entries), np.bool_)
    is_last[:-1] = places[:-1] != places[1:]
    entries = entries.compress(is_last)
    return Vectors(
        (entries >> 32).astype(np.int32) & np.int32(2**HASH_BITS - 1),
        entries.astype(np.uint32).view(np.float32),
        np.append(np.searchsorted(entries, constants), len(entries)),
    )


def _words_and_pairs(flat: FlatEvents) -> list[Entries]:
    words, text_ends = spaced_words(flat.texts)
    is_space = np.frombuffer(words, np.uint8) == SPACE
    edges = np.flatnonzero(is_space[:-1] != is_space[1:]) + 1
    starts, ends = edges[::2], edges[1::2]
    hashes = hash_pieces(words, starts, ends).astype(np.uint64)
    counts = starts.searchsorted(text_ends)
    counts[1:] -= counts[:-1]
    text_numbers = np.arange(len(counts)).repeat(counts)
    rows = np.array(flat.text_rows, np.uint64).take(text_numbers)
    pairs = _place(rows[1:], hashes[:-1] << 32 | hashes[1:], _PAIR)[text_numbers[:-1] == text_numbers[1:]]
    return [_place(rows, hashes, _WORD) | _ONE, pairs | _ONE]


def _categories(flat: FlatEvents) -> Entries:
    hashes = np.fromiter(map(xxh32_intdigest, map(str.encode, flat.categories)), np.uint64)
    return _place(np.array(flat.category_rows, np.uint64), hashes, _CATEGORY) | _ONE


def _numbers(runs: Runs, names: NDArray[np.uint32]) -> Entries:
    lengths = np.array(runs.lengths)
    hashes = np.array(runs.stems, np.uint64).repeat(lengths) | names
    places = _place(np.array(runs.rows, np.uint64).repeat(lengths), hashes, _NUMBER)
    return _with_values(places, np.frombuffer(runs.numbers))


def _places_in_runs(runs: Runs) -> NDArray[np.uint32]:
    lengths = np.array(runs.lengths)
    starts: NDArray[np.intp] = (lengths.cumsum() - lengths).repeat(lengths)
    return (np.arange(len(starts)) - starts).astype(np.uint32)


def _dense(matrix: NDArray[np.float32]) -> Entries:
    rows, columns = np.indices(matrix.shape, np.uint64).reshape(2, -1)
    return _with_values(_place(rows, columns, _EMBEDDING), matrix.ravel().astype(np.float64))


def _place(rows: Entries, hashes: Entries, kind: int) -> Entries:
    """Entries with a row and an index, and no value yet. The index comes from SplitMix64's finaliser."""
    mixed = hashes + np.uint64(kind)
    mixed ^= mixed >> 30
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> 27
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed >>= 64 - HASH_BITS
    np.maximum(mixed, CONSTANT_INDEX + 1, out=mixed)
    mixed <<= 32
    mixed |= rows << _ROW_SHIFT
    return mixed


def _with_values(places: Entries, values: NDArray[np.float64]) -> Entries:
    places |= values.clip(-LARGEST_VALUE, LARGEST_VALUE).astype(np.float32).view(np.uint32)
    return places.compress(np.abs(values) >= SMALLEST_VALUE)
