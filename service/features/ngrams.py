"""The `ngrams` view: which short runs of characters, words and word pairs a text has, in any script."""

import numpy as np
from scipy.sparse import csr_array

from service.features.flatten import FlatEvents
from service.features.hashing import Integers, mix, words_and_pairs
from service.features.words import folded

BITS = 20
_MAX_CHARACTERS = 250
"""Of each text. Past this its words say enough, and cost far less."""
_MAX_WORD_CHARACTERS = 4000
"""A fit holds the n-grams of thousands of answers, so each must have a bounded number."""
_FIRST_WIDE = 0x2E80
"""From here on, as in Chinese, Japanese and Korean, one character says about as much as three letters."""
_SIZES, _WIDE_SIZES = (3, 4, 5), (1, 2, 3)
_PRIME = np.uint64(0x100000001B3)


def ngrams(flat: FlatEvents) -> csr_array:
    """A 1 for each that is present. Characters take the even indices, and words the odd ones."""
    entries: list[Integers] = [np.empty(0, np.uint64)]
    if flat.texts:
        words = words_and_pairs([text[:_MAX_WORD_CHARACTERS] for text in flat.texts], flat.text_rows)
        entries += [rows << BITS | mix(hashes, BITS - 1) << 1 for rows, hashes in _characters(flat)]
        entries += [rows << BITS | mix(hashes, BITS - 1) << 1 | 1 for rows, hashes, _ in words]
    found = np.sort(np.concatenate(entries).astype(np.int64))
    found = found[np.diff(found, prepend=-1) > 0]
    offsets = found.searchsorted(np.arange(flat.rows + 1) << BITS).astype(np.int32)
    indices = (found & 2**BITS - 1).astype(np.int32)
    return csr_array((np.ones(len(found), np.int8), indices, offsets), (flat.rows, 2**BITS))


def _characters(flat: FlatEvents) -> list[tuple[Integers, Integers]]:
    """The row and the hash of each n-gram."""
    texts = [" ".join(["", *folded(text[:_MAX_CHARACTERS]).split(), ""]) for text in flat.texts]
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32).astype(np.uint64)
    lengths = np.array(list(map(len, texts)))
    rows = np.array(flat.text_rows, np.uint64).repeat(lengths)
    room = lengths.cumsum().repeat(lengths) - np.arange(len(codes))
    is_wide, hashes, found = codes >= _FIRST_WIDE, np.ones(len(codes), np.uint64), []
    for size in range(1, max(_SIZES) + 1):
        hashes = hashes * _PRIME + np.roll(codes, 1 - size)
        wanted = (room >= size) & np.where(is_wide, size in _WIDE_SIZES, size in _SIZES)
        found.append((rows[wanted], hashes[wanted]))
    return found
