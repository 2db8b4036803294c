"""What `label` returns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from epical.errors import EpicalError


class Frame(Protocol):
    """A pandas or polars data frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


Rows = Frame | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Result:
    records: list[dict[str, Any]] = field(repr=False)
    """One label record for each row, in the rows' order."""
    report: dict[str, Any]
    """The figures of `epical label --report`."""
    _predict: Callable[[Rows], list[str | None]] = field(repr=False, compare=False)

    @property
    def labels(self) -> list[str | None]:
        """One for each row. None stands where the oracle did not know, or the row was not used."""
        return [record["label"] for record in self.records]

    def predict(self, rows: Rows) -> list[str | None]:
        """The model's label for each of these rows, or None if it is rejected. Nobody is asked."""
        return self._predict(rows)


class TimedOutError(EpicalError):
    """Questions timed out, so some of the labels in `result` are only guesses."""

    def __init__(self, message: str, result: Result):
        super().__init__(message)
        self.result = result
