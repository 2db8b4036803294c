"""What `label` and `simulate` return."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from epical.api.host import lent_settings
from epical.api.html_table import html_table
from epical.api.model import Model
from epical.api.tables import Rows
from epical.errors import EpicalError


@dataclass(frozen=True, repr=False)
class Result:
    records: list[dict[str, Any]]
    """One label record for each row, in the rows' order."""
    report: dict[str, Any]
    """The figures of `epical label --report`."""
    summary: str
    """The verdict, in words."""
    _model: Model | None = field(compare=False)
    _frame: Callable[[], Any] = field(compare=False)
    _html: Callable[[], str] = field(compare=False)

    @property
    def labels(self) -> list[Any]:
        """For each row a name, a list of tags, or a dict by question. None stands where it has no label."""
        return [record["label"] for record in self.records]

    @cached_property
    def frame(self) -> Any:
        """The rows as they were given, with Epical's columns added. Dicts come back as a list."""
        with lent_settings:  # The collector of garbage would take most of the time.
            return self._frame()

    @property
    def model(self) -> Model:
        if self._model is None:
            raise EpicalError("there is no model: no question has been answered")
        return self._model

    def predict(self, rows: Rows) -> list[Any]:
        """The labels of `model.predict`, as a list."""
        return list(self.model.predict(rows))

    def __reduce__(self) -> tuple[Any, ...]:
        """With its frame and its HTML in the place of what they are made from, which holds the oracles."""
        made = partial(copy, self.frame), partial(str, self._html())
        return type(self), (self.records, self.report, self.summary, self._model, *made)

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        return self._html()


class TimedOutError(EpicalError):
    """Questions timed out, so some of the labels in `result` are only guesses."""

    def __init__(self, message: str, result: Result):
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.result), self.__dict__


@dataclass(frozen=True)
class Price:
    """What one target took."""

    target: float
    answers: int
    share: float
    """The answers for each row."""
    error: float | None
    """The share of the model's labels that were truly wrong; None if it gave none."""
    verdict: str | None


class Prices(list[Price]):
    """One for each target, from the strictest."""

    def _repr_html_(self) -> str:
        rows = (
            [
                f"{each.target * 100:g}%",
                f"{each.answers:,}",
                f"{each.share:.1%}",
                "" if each.error is None else f"{each.error:.2%}",
                each.verdict or "",
            ]
            for each in self
        )
        return html_table(["target", "answers", "of the rows", "true error", "verdict"], rows)
