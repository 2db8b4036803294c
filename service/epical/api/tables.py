"""The types of the rows that the package takes."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol


class Frame(Protocol):
    """A pandas or polars data frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


Rows = Frame | Iterable[Mapping[str, Any]]
