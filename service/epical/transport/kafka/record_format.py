"""The records inside a batch, in Kafka's format 2. The client's own code for them takes three times as long.

A record is its length, a byte of attributes, its time and offset relative to the batch's, its key, its value
and its headers. Each number is a varint, and bytes follow their length, which is -1 for null.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

Record = tuple[str, bytes | None, bytes | None]
"""One to be sent: topic, key and value."""
Header = tuple[str, bytes | None]


class Fetched(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[Header]


_fetched = partial(tuple.__new__, Fetched)


def read_batch(
    body: bytes, count: int, partition: int, offset: int, timestamp: int, *, has_own_times: bool
) -> list[Fetched]:
    """Without `has_own_times`, the broker has given all of them the time of their arrival."""
    records, at = [], 0
    for _ in range(count):
        _, at = _read_varint(body, at)
        later, at = _read_varint(body, at + 1)
        further, at = _read_varint(body, at)
        size, at = _read_varint(body, at)
        key = None if size < 0 else body[at : (at := at + size)]
        size, at = _read_varint(body, at)
        value = None if size < 0 else body[at : (at := at + size)]
        headers, at = _read_headers(body, at) if body[at] else ((), at + 1)
        sent_at = timestamp + later if has_own_times else timestamp
        records.append(_fetched((partition, offset + further, sent_at, key, value, headers)))
    if at != len(body):
        raise ValueError(f"the batch of records at offset {offset} is malformed")
    return records


def extend_batch(
    batch: bytearray, count: int, records: Iterator[Record], max_bytes: int
) -> tuple[int, Record | None]:
    """The batch has `count` records. Return how many it has then, and the first that did not fit."""
    for record in records:
        _, key, value = record
        encoded = b"\0\0%b%b%b%b%b\0" % (
            _varint(count),
            _varint(-1 if key is None else len(key)),
            key or b"",
            _varint(-1 if value is None else len(value)),
            value or b"",
        )
        length = _varint(len(encoded))
        if len(batch) + len(length) + len(encoded) > max_bytes:
            return count, record
        batch += length
        batch += encoded
        count += 1
    return count, None


def _read_headers(body: bytes, at: int) -> tuple[list[Header], int]:
    headers = []
    count, at = _read_varint(body, at)
    for _ in range(count):
        size, at = _read_varint(body, at)
        name = body[at : (at := at + size)].decode(errors="replace")
        size, at = _read_varint(body, at)
        headers.append((name, None if size < 0 else body[at : (at := at + size)]))
    return headers, at


def _read_varint(body: bytes, at: int) -> tuple[int, int]:
    """Seven bits in each byte, the lowest first. The very lowest is the sign."""
    number = body[at]
    if number > 127:
        number, shift = number - 128, 7
        while (byte := body[at := at + 1]) > 127:
            number, shift = number | (byte - 128) << shift, shift + 7
        number |= byte << shift
    return ~(number >> 1) if number & 1 else number >> 1, at + 1


@lru_cache(maxsize=2**14)
def _varint(number: int) -> bytes:
    rest, encoded = ~(number << 1) if number < 0 else number << 1, bytearray()
    while rest > 127:
        encoded.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*encoded, rest])
