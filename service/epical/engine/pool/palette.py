"""A pool's labels in columns. Each row has a place in a palette, as a label's own number may be long.

`NO_LABEL` is its own place.
"""

from typing import Any

import numpy as np

from epical.arrays import Floats, Indices
from epical.label_space import NO_LABEL, Coding, number_array


class Palette:
    """The labels that a pool has met. It begins with each column alone, so single labels never add to it."""

    def __init__(self, coding: Coding, packed: bytes = b""):
        self.coding = coding
        first = [coding.number([column]) for column in range(coding.columns)]
        numbers = [*first, *(int(each, 16) for each in packed.split())]
        self._places = {number: place for place, number in enumerate(numbers)}
        self.numbers = number_array([*numbers, NO_LABEL])

    @property
    def place_type(self) -> np.dtype[Any]:
        return np.min_scalar_type(-len(self._places))

    def places_of(self, numbers: Indices) -> Indices:
        distinct, rows = np.unique(numbers, return_inverse=True)
        places, size = self._places, len(self._places)
        found = [
            each if each == NO_LABEL else places.setdefault(each, len(places)) for each in distinct.tolist()
        ]
        if len(places) > size:
            self.numbers = number_array([*places, NO_LABEL])
        return np.array(found, np.int32)[rows]

    def packed(self) -> bytes:
        return b" ".join(b"%x" % number for number in self.numbers[self.coding.columns : -1].tolist())


class LabelColumn:
    """It reads and writes label numbers, as an array of them would."""

    def __init__(self, palette: Palette, places: Indices):
        self._palette, self.places = palette, places

    def __getitem__(self, rows: Any) -> Any:
        return self._palette.numbers[self.places[rows]]

    def __setitem__(self, rows: Any, numbers: Indices | int) -> None:
        if isinstance(numbers, int):
            (self.places[rows],) = self._palette.places_of(number_array([numbers]))
        else:
            self.places[rows] = self._palette.places_of(numbers)

    def counts(self, rows: Indices, events: Indices | None = None) -> Floats:
        """Of the labels in these rows, each of which stands for so many `events`, or else for one."""
        numbers = self._palette.numbers[:-1]
        return self._palette.coding.counts(numbers, np.bincount(self.places[rows], events, len(numbers)))
