"""A store of cases, which is bounded in number and in bytes.

Large events lower the limit on the number. So whatever happens when a store is full happens for both.
"""

from typing import Protocol, TypeVar


class _Countable(Protocol):
    number: int
    size: int


Item = TypeVar("Item", bound=_Countable)
Key = TypeVar("Key")
Value = TypeVar("Value")


def capacity(count: int, size: int, max_count: int, max_bytes: int) -> int:
    """How many cases fit, where so many have this size in bytes. There is always room for one.

    >>> capacity(10, 500, 100, 10_000), capacity(10, 5000, 100, 10_000)
    (100, 20)
    """
    return min(max_count, max(1, max_bytes * count // size)) if size else max_count


def discard(index: dict[Key, list[Value]], key: Key, value: Value) -> None:
    index[key].remove(value)
    if not index[key]:
        del index[key]


class Store(dict[int, Item]):
    """By case number, in the order of arrival. Only `add` and `remove` may change it."""

    def __init__(self, max_count: int, max_bytes: int):
        self.max_count, self._max_bytes = max_count, max_bytes
        self.bytes = 0

    @property
    def capacity(self) -> int:
        return capacity(len(self), self.bytes, self.max_count, self._max_bytes)

    def add(self, case: Item) -> None:
        self[case.number] = case
        self.bytes += case.size

    def remove(self, case: Item) -> None:
        del self[case.number]
        self.bytes -= case.size
