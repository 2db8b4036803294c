"""A model by itself, with the methods of a classifier of scikit-learn."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from epical.api.arguments import AnyPath, as_path, checked
from epical.api.tables import Rows

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from epical.api.predicting import Predicting


class Model:
    """It asks nobody and learns no more. With one `text` column, the rows may be just its strings."""

    def __init__(self, predicting: "Predicting"):
        self._predicting = predicting

    @property
    def labels(self) -> list[str]:
        """Those of the columns of `predict_proba`. With several questions, each is `QUESTION/label`."""
        return list(self._predicting.labels)

    @property
    def classes_(self) -> "NDArray[Any]":
        """The `labels`, as an array."""
        return self._predicting.labels.copy()

    @checked
    def predict(self, rows: Rows | Iterable[str]) -> "NDArray[Any]":
        """Each row's label, or None if the row is rejected."""
        return self._predicting.decisions(rows)

    @checked
    def predict_proba(self, rows: Rows | Iterable[str]) -> "NDArray[np.float64]":
        """For each row, the chance of each of `labels`. Those of a rejected row are NaN."""
        return self._predicting.chances(rows)

    @checked
    def save(self, path: AnyPath) -> None:
        """As one file, for `epical.load` or `epical predict --model`. It replaces only another such file."""
        self._predicting.save(as_path("path", path))

    def __repr__(self) -> str:
        return f"<epical.Model of {len(self.labels):,} labels>"
