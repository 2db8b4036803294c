"""Takes items by their bytes as well as by their number, so that large events come fewer at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from epical.events.event import Event
from epical.parameters import MEMORY

Item = TypeVar("Item")


def event_bytes(event: Event) -> int:
    return len(event.payload)


def first_chunk(
    items: Iterable[Item], size: Callable[[Item], int], max_count: int, max_bytes: int = MEMORY.chunk_bytes
) -> list[Item]:
    """It ends with the item that reaches `max_bytes`, so no item is too large, and an iterator loses none.

    >>> first_chunk(["one", "two", "three"], len, 10, max_bytes=4)
    ['one', 'two']
    """
    chunk = []
    for item in islice(items, max_count):
        chunk.append(item)
        if (max_bytes := max_bytes - size(item)) <= 0:
            break
    return chunk


def chunks(
    items: Iterable[Item], size: Callable[[Item], int], max_count: int, max_bytes: int = MEMORY.chunk_bytes
) -> Iterator[list[Item]]:
    rest = iter(items)
    while chunk := first_chunk(rest, size, max_count, max_bytes):
        yield chunk


def newest(items: Sequence[Item], size: Callable[[Item], int], max_count: int, max_bytes: int) -> list[Item]:
    """The last ones, in their order."""
    return first_chunk(reversed(items), size, max_count, max_bytes)[::-1]
