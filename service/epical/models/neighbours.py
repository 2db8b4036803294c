"""What unlabelled events show: which events lie together, and so probably share a label.

An event is moved to the mean of its neighbours in a sample, which were moved in the same way before. That
draws each cluster together, so that one answer speaks for more of it.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from epical.arrays import Singles, squared_lengths, unit_rows
from epical.features.views import Matrix, Views
from epical.models.columns import ColumnEncoder
from epical.models.terms import Points, Term
from epical.parameters import NEIGHBOURS

_LONGEST, _ROWS_AT_ONCE = 127, 256
"""Coordinates are bytes, so single precision gives their distances exactly, whatever the batch."""


class Space:
    """A few coordinates for each event: the main axes of its encoder's vector, or else of its columns."""

    def __init__(self, centre: Singles, axes: Singles, *columns: Any):
        self._centre, self._axes = centre, axes
        self._columns = ColumnEncoder(*columns) if columns else None
        self.is_encoded = not columns

    @classmethod
    def fit(cls, sample: Matrix) -> tuple[Self, Singles]:
        """With the sample's coordinates."""
        is_table = not isinstance(sample, np.ndarray)
        columns = ColumnEncoder.fit(sample, np.zeros(sample.shape[0], np.intp)) if is_table else None
        rows = columns.encode(sample) if columns else sample
        centre = rows.mean(axis=0)
        axes = np.linalg.eigh((rows - centre).T @ (rows - centre))[1][:, -NEIGHBOURS.axes :]
        reach = np.quantile(np.abs((rows - centre) @ axes), 0.9999) if axes.size else 1.0
        space = cls(centre, (axes * _LONGEST / (reach or 1.0)).astype(np.float32), *(columns or ()))
        return space, space._placed(rows)

    def arrays(self) -> list[Any]:
        return [self._centre, self._axes, *(self._columns or ())]

    def place(self, views: Views) -> Singles:
        return self._placed(self._columns.encode(views.table) if self._columns else views.dense)

    def _placed(self, rows: Singles) -> Singles:
        exact = (rows - self._centre) @ self._axes.astype(np.float64)
        return np.asarray(np.rint(exact).clip(-_LONGEST, _LONGEST), np.float32)


class Neighbourhood:
    """The sample is cut into parts, and an event's neighbours are the nearest of each.

    That is much like its nearest few in the whole sample, and several times quicker to find.
    """

    def __init__(self, points: NDArray[Any], moved: NDArray[Any], reach: float, space: Space):
        self._points, self._moved = points.astype(np.float32), moved.astype(np.float32)
        self._reach, self._space = float(reach), space
        self._factors = np.vstack([-2 * self._points.T, squared_lengths(self._points).T])

    @classmethod
    def of(cls, sample: Matrix) -> Self:
        space, points = Space.fit(sample)
        unmoved = cls(points, points, 1.0, space)
        neighbours, squares = unmoved._nearest(points)
        unmoved._reach = NEIGHBOURS.reach * float(np.median(squares[squares > 0])) if squares.any() else 1.0
        return cls(points, np.rint(unmoved._mean(points, neighbours, squares)), unmoved._reach, space)

    @classmethod
    def load(cls, points: Any, moved: Any, reach: Any, *space: Any) -> Self:
        return cls(points, moved, reach, Space(*space))

    def arrays(self) -> list[Any]:
        return [self._points.astype(np.int8), self._moved.astype(np.int8), self._reach, *self._space.arrays()]

    def move(self, views: Views) -> Singles:
        points = self._space.place(views)
        moved = self._mean(points, *self._nearest(points))
        return unit_rows(moved) if self._space.is_encoded else moved

    def _nearest(self, points: Singles) -> tuple[NDArray[np.intp], Singles]:
        """For each point and part: the place of the nearest in the sample, and its squared distance."""
        size = len(self._points) // NEIGHBOURS.nearest
        factors = self._factors[:, : size * NEIGHBOURS.nearest]
        lifted = np.hstack([points, np.ones((len(points), 1), np.float32)])
        places = np.empty((len(points), NEIGHBOURS.nearest), np.intp)
        for at in range(0, len(points), _ROWS_AT_ONCE):
            some = slice(at, at + _ROWS_AT_ONCE)
            places[some] = (lifted[some] @ factors).reshape(-1, NEIGHBOURS.nearest, size).argmin(axis=2)
        places += size * np.arange(NEIGHBOURS.nearest)
        return places, np.square(self._points[places] - points[:, None]).sum(axis=2)

    def _mean(self, points: Singles, neighbours: NDArray[np.intp], squares: Singles) -> Singles:
        """An event that is far from the whole sample, as one on a new subject is, stays where it is."""
        weights = (1 / (1 + squares / self._reach) ** 4)[:, :, None]
        total = NEIGHBOURS.own_weight * points + (weights * self._moved[neighbours]).sum(axis=1)
        return np.asarray(total / (NEIGHBOURS.own_weight + weights.sum(axis=1)), np.float32)


class Unlabelled:
    """A sample of the events, in one view. The first fit that needs its neighbourhood works that out."""

    def __init__(self, read: Callable[[], Matrix], term: str):
        """`term` is the kernel's that reads the same view."""
        self._read, self.term = read, term

    @cached_property
    def neighbourhood(self) -> Neighbourhood:
        return Neighbourhood.of(self._read())


class Neighbours(Term):
    """Compares events by where their neighbours draw them."""

    def __init__(self, neighbourhood: Neighbourhood, points: Points):
        self._neighbourhood, self._points = neighbourhood, points

    @classmethod
    def of(cls, views: Views, neighbourhood: Neighbourhood) -> Self:
        return cls(neighbourhood, Points.of(neighbourhood.move(views)))

    @classmethod
    def load(cls, *arrays: Any) -> Self:
        return cls(Neighbourhood.load(*arrays[2:]), Points(*arrays[:2]))

    def arrays(self) -> list[Any]:
        return [*self._points.arrays(), *self._neighbourhood.arrays()]

    def gram(self) -> Singles:
        return self._points.gram()

    def likenesses(self, views: Views) -> Iterator[Singles]:
        return self._points.likenesses(self._neighbourhood.move(views))
