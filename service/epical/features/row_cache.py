"""Bounds the bytes of the rows that large events keep of their views. A dropped row is computed again."""

import threading
from collections.abc import Iterable
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

_KEPT_SHARE = 0.75
"""Of the limit, after rows were dropped, so that they need not be counted again soon."""


class Holder(Protocol):
    rows: dict[Any, Any]


class RowCache:
    """The stream's thread and a fit's both use it."""

    def __init__(self, max_bytes: int):
        self._max_bytes = max_bytes
        self._holders: WeakKeyDictionary[Holder, None] = WeakKeyDictionary()
        """The one that last gained a row is last."""
        self._bytes = 0
        """It includes rows that have gone since they were last counted."""
        self._lock = threading.Lock()

    def note(self, holder: Holder, new_rows: Iterable[Any]) -> None:
        with self._lock:
            self._holders.pop(holder, None)
            self._holders[holder] = None
            self._bytes += sum(map(_row_bytes, new_rows))
            if self._bytes > self._max_bytes:
                self._drop_oldest()

    def _drop_oldest(self) -> None:
        sizes = {holder: sum(map(_row_bytes, list(holder.rows.values()))) for holder in self._holders}
        self._bytes = sum(sizes.values())
        for holder, size in sizes.items():
            if self._bytes <= _KEPT_SHARE * self._max_bytes:
                break
            holder.rows.clear()
            del self._holders[holder]
            self._bytes -= size


def _row_bytes(row: Any) -> int:
    """A sparse row is its values, its indices and its width."""
    return int(row.nbytes if isinstance(row, np.ndarray) else row[0].nbytes + row[1].nbytes)
