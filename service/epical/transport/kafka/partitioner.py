"""Kafka's default partitioner, for many keys at once. The client's own takes as long as labelling does."""

from collections.abc import Sequence

import numpy as np

_SEED, _FACTOR = np.uint32(0x9747B28C), np.uint32(0x5BD1E995)


def partition_numbers(keys: Sequence[bytes], partitions: int) -> list[int]:
    """By MurmurHash2, which takes in four bytes at a time, then the rest together, and then mixes."""
    lengths = np.fromiter(map(len, keys), np.intp, len(keys))
    lane_count = int(lengths.max(initial=0)) // 4 + 1
    lanes = np.array(keys, f"S{4 * lane_count}").view("<u4").reshape(-1, lane_count)
    hashes = lengths.astype(np.uint32) ^ _SEED
    for number, lane in enumerate(lanes.T):
        left, mixed = lengths - 4 * number, lane * _FACTOR
        with_four = (hashes * _FACTOR) ^ ((mixed ^ mixed >> 24) * _FACTOR)
        with_rest = np.where(left > 0, (hashes ^ lane) * _FACTOR, hashes)
        hashes = np.where(left >= 4, with_four, with_rest)
    hashes = (hashes ^ hashes >> 13) * _FACTOR
    numbers: list[int] = (((hashes ^ hashes >> 15) & 0x7FFFFFFF) % partitions).tolist()
    return numbers
