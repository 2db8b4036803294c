"""Where old answers wait, so that memory need not hold them. An answer is either *resident* or *cold*.

The cold store is no part of the state. It lasts for one session, and each restore fills a new one.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

Row = TypeVar("Row", bound=tuple[Any, ...])

KEPT_SHARE = 0.95
"""Of the resident answers when there are too many, so that they go cold many at a time."""


class ColdTable(Protocol[Row]):
    """Of named tuples. The first field is a number, which is the row's key. Any thread may read it."""

    def put(self, rows: Iterable[Row]) -> None: ...

    def get(self, number: int) -> Row | None: ...

    def find(self, field: str, value: int | str) -> list[int]:
        """The numbers of the rows that have this value."""

    def numbers(self) -> Iterator[int]:
        """In rising order. The table may change meanwhile."""

    def remove(self, field: str, value: int | str) -> None: ...


class ColdStore(Protocol):
    def table(self, row_type: type[Row]) -> ColdTable[Row]:
        """A new one."""


class EmptyTable(ColdTable[Row]):
    def put(self, rows: Iterable[Row]) -> None:
        for _ in rows:
            raise AssertionError("without a cold store, every answer must stay resident")

    def get(self, number: int) -> Row | None:
        return None

    def find(self, field: str, value: int | str) -> list[int]:
        return []

    def numbers(self) -> Iterator[int]:
        return iter(())

    def remove(self, field: str, value: int | str) -> None:
        pass


@dataclass(frozen=True)
class Residence:
    """How many answers stay in memory, and where the others go. By default, all stay."""

    cold: ColdStore | None = None
    max_count: int = sys.maxsize
    max_bytes: int = sys.maxsize
    """Of their events."""

    def table(self, row_type: type[Row]) -> ColdTable[Row]:
        return self.cold.table(row_type) if self.cold else EmptyTable()
