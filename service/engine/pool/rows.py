"""Where a pool's rows wait. There may be millions, so the transport keeps them on disk."""

from collections.abc import Sequence
from typing import Protocol

from service.arrays import Indices
from service.events.event import Event


class PoolRows(Protocol):
    """Changes become durable with the step that made them. A row's number is never given to another."""

    def put(self, events: Sequence[Event]) -> None:
        """Each replaces any row that has its id."""

    def numbers(self) -> Indices:
        """Of every row, in rising order."""

    def read(self, numbers: Indices) -> list[Event]: ...

    def with_content(self, digest: int) -> Indices: ...

    def remove(self, numbers: Indices) -> None: ...
