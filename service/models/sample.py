"""The answers that one fit may look at. Their number is bounded, however long the answer log grows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from service.arrays import Floats, Indices
from service.features.views import Views
from service.models.boundary import History
from service.parameters import BATCH


@dataclass(frozen=True)
class Sample:
    """One answer or more, the oldest first."""

    views: Views
    labels: Indices
    probabilities: Floats
    is_old: NDArray[np.bool_]
    """From before the last drift."""
    label_count: int

    @classmethod
    def of(cls, history: History, label_count: int) -> Self:
        """The newest answers, and ever fewer of the earlier ones. Those from before a drift go first."""
        count, half = len(history.examples), BATCH.max_answers // 2
        start = history.drift_start if history.drift_start < count else 0
        recent = max(start, count - half)
        # A power of two keeps the choice the same from fit to fit.
        step = 1 << (max(0, recent - start - 1) // half).bit_length()
        places = [*range(start, recent, step), *range(recent, count)]
        places[:0] = range(max(0, start - BATCH.max_old_answers + len(places) // 2), start)
        events, labels, probabilities = zip(*(history.examples[place] for place in places), strict=True)
        return cls(
            Views.stack(events),
            np.array(labels),
            np.array(probabilities),
            np.array(places) < start,
            label_count,
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Indices) -> Self:
        parts = self.views[rows], self.labels[rows], self.probabilities[rows], self.is_old[rows]
        return type(self)(*parts, self.label_count)

    @property
    def tuning_weights(self) -> Floats:
        """An audit speaks for many events, but its full weight would leave a choice to a few of them."""
        return np.asarray(~self.is_old / self.probabilities**BATCH.audit_power)

    def spread(self, count: int) -> Indices:
        """So many rows at most, evenly spaced. Old ones take a third, or the room that is left."""
        old, new = np.flatnonzero(self.is_old), np.flatnonzero(~self.is_old)
        new = _evenly(new, count - min(len(old), count // 3))
        return np.concatenate([_evenly(old, count - len(new)), new])


def _evenly(rows: Indices, count: int) -> Indices:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(np.intp)]
