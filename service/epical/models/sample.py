"""The answers that one fit may look at. They are bounded, however long the answer log grows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from epical.arrays import Floats, Indices, Mask
from epical.features.views import Views
from epical.label_space import Coding, number_array
from epical.models.boundary import History, Lessons, TrainingExample
from epical.models.neighbours import Unlabelled
from epical.parameters import BATCH, MEMORY

Item = TypeVar("Item")


@dataclass(frozen=True)
class Sample:
    """One answer or more, the oldest first."""

    views: Views
    labels: Indices
    probabilities: Floats
    is_old: NDArray[np.bool_]
    """From before the last drift."""
    coding: Coding
    hints: Sequence[TrainingExample] = ()
    unlabelled: Unlabelled | None = None
    lessons: Sequence[Lessons] = ()

    @classmethod
    def of(cls, history: History, coding: Coding) -> Self:
        """The newest answers, and ever fewer of the earlier ones. Those from before a drift go first."""
        count = len(history.examples)
        start = history.drift_start if history.drift_start < count else 0
        places = _thinned(range(start, count), BATCH.max_answers)
        places[:0] = range(max(0, start - BATCH.max_old_answers + len(places) // 2), start)
        places = _thinned(places, _max_loaded(places, history))
        examples = history.take(places)
        outdated = {place for place, example in enumerate(examples) if place and example.is_outdated}
        if left_out := outdated | _too_wide(examples):
            places, examples = _without(left_out, places), _without(left_out, examples)
        events, labels, probabilities, *_ = zip(*examples, strict=True)
        return cls(
            Views.stack(events),
            number_array(labels),
            np.array(probabilities),
            np.array(places) < start,
            coding,
            history.hints,
            history.unlabelled,
            history.lessons,
        )

    @property
    def label_count(self) -> int:
        return self.coding.columns

    @cached_property
    def marks(self) -> Mask:
        return self.coding.marks(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Indices) -> Self:
        parts = self.views[rows], self.labels[rows], self.probabilities[rows], self.is_old[rows]
        return type(self)(*parts, self.coding, self.hints, self.unlabelled, self.lessons)

    def after_hints(self) -> Self:
        """With the hints as its first rows. They are as old as its oldest answer, and know no columns."""
        if not (self.hints and self.views.ngrams.nnz):
            return self
        events, labels, probabilities, *_ = zip(*self.hints, strict=True)
        return replace(
            self,
            views=Views.stack(events).then(self.views),
            labels=np.append(number_array(labels), self.labels),
            probabilities=np.append(probabilities, self.probabilities),
            is_old=np.append(np.full(len(labels), self.is_old[0]), self.is_old),
            hints=(),
        )

    def spread(self, count: int) -> Indices:
        """So many rows at most, evenly spaced. Old ones take a third, or the room that is left."""
        old, new = np.flatnonzero(self.is_old), np.flatnonzero(~self.is_old)
        new = _evenly(new, count - min(len(old), count // 3))
        return np.concatenate([_evenly(old, count - len(new)), new])


def _thinned(places: Sequence[int], max_count: int) -> list[int]:
    half = max_count // 2
    recent = max(0, len(places) - half)
    # A power of two keeps the choice the same from fit to fit.
    step = 1 << (max(0, recent - 1) // half).bit_length()
    return [*places[:recent:step], *places[recent:]]


def _max_loaded(places: list[int], history: History) -> int:
    """How many of these events fit in memory, going by a few of them."""
    probed = history.take(places[:: 1 + len(places) // MEMORY.sized_answers])
    probed_bytes = 1 + sum(example.event.size() for example in probed)
    return max(MEMORY.min_large_answers, MEMORY.sample_event_bytes * len(probed) // probed_bytes)


def _too_wide(examples: Sequence[TrainingExample]) -> set[int]:
    """Large events are thinned by the size of their views, which for a long text are small."""
    large = [place for place, example in enumerate(examples) if example.event.is_large()]
    if len(large) <= MEMORY.min_large_answers:
        return set()
    probed = [examples[place].event for place in _evenly(np.array(large), MEMORY.min_large_answers)]
    views = Views.stack(probed)
    probed_bytes = sum(view.data.nbytes + view.indices.nbytes for view in (views.table, views.ngrams))
    scale = sum(examples[place].event.size() for place in large) / sum(event.size() for event in probed)
    max_count = int(len(large) * MEMORY.sample_view_bytes / (1 + scale * probed_bytes))
    return set(large).difference(_thinned(large, max(MEMORY.min_large_answers, max_count)))


def _without(left_out: set[int], items: list[Item]) -> list[Item]:
    return [item for place, item in enumerate(items) if place not in left_out]


def _evenly(rows: Indices, count: int) -> Indices:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(np.intp)]
