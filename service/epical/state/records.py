"""Keyed records that may be too many to hold in memory."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping


class Records(Mapping[str, bytes]):
    """They are read from disk when they are asked for."""

    @abstractmethod
    def with_prefix(self, prefix: str) -> Iterator[tuple[str, bytes]]: ...

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self.with_prefix(""))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return any(self.with_prefix(""))


def with_prefix(prefix: str, records: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """The keys that begin so, with their values, in no particular order."""
    if isinstance(records, Records):
        return records.with_prefix(prefix)
    return ((key, value) for key, value in records.items() if key.startswith(prefix))
