"""Labels as numbers, and how a model's scores lead to them. The scores have a *column* for each flat name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from epical.arrays import Floats, Indices, Mask, Singles

NO_LABEL = -1
"""In the place of a number."""
_TINY = 1e-12


def number_array(numbers: Sequence[int]) -> Indices:
    """Those of tags may be too long for any machine's integers."""
    return np.array(numbers, np.intp if max(numbers, default=0) < 2**63 else object)


class Group(NamedTuple):
    """The columns of one question."""

    columns: slice
    multiple: bool

    @property
    def mask(self) -> int:
        return int(2**self.columns.stop - 2**self.columns.start)


class Coding(ABC):
    columns: int
    groups: list[Group]
    is_single: bool
    """Whether a label is just one column."""
    width: int
    """Of *counts*, which begin with a place for each column, and always add up to a number of events."""
    is_all_or_nothing: bool
    """Whether every error is 0 or 1."""
    kinship: Singles | None = None
    """Of each two labels, where their names make a tree."""

    @abstractmethod
    def number(self, columns: Iterable[int]) -> int: ...

    @abstractmethod
    def columns_of(self, number: int) -> list[int]: ...

    @abstractmethod
    def marks(self, numbers: Indices) -> Mask:
        """For each label and column, whether the label has it."""

    @abstractmethod
    def targets(self, marks: Mask) -> Singles:
        """The scores that a regression should give."""

    @abstractmethod
    def counts(self, numbers: Indices | Sequence[int], events: Indices | None = None) -> Floats:
        """Of these labels, each of which so many `events` have, or else one."""

    @abstractmethod
    def error(self, number: int, reference: int) -> float:
        """How wrong a label is, from 0 to 1, if the reference oracle gives that one."""

    @abstractmethod
    def misses(self, number: int, reference: int) -> Floats:
        """Counts of the reference's columns that the label lacks. They add up to its error."""

    def lacking(self, number: int, reference: int) -> list[int]:
        """Those columns themselves."""
        return sorted({*self.columns_of(reference)} - {*self.columns_of(number)})

    @abstractmethod
    def clipped(self, counts: Floats) -> Floats:
        """Estimates, raised to 0 where they are under it."""

    @abstractmethod
    def parts(self, numbers: Iterable[int]) -> list[int]:
        """A mask of bits for each decision in these labels that people may slip on by itself."""

    @abstractmethod
    def probabilities(self, logits: Floats) -> Floats: ...

    @abstractmethod
    def logits(self, probabilities: Floats) -> Floats: ...

    @abstractmethod
    def margins(self, logits: Floats) -> Floats:
        """For each row, about the log-odds that its label is right. It is 0 if the logits say nothing."""

    @abstractmethod
    def leads(self, logits: Floats, number: int) -> Floats:
        """For each row, how far the logits favour that label."""

    @abstractmethod
    def decide(self, probabilities: Floats) -> tuple[Indices, Floats]:
        """For each row, the number of its label and the confidence in it."""

    @abstractmethod
    def chances(self, probabilities: Floats, numbers: Indices) -> Floats:
        """For each row, the chances of the parts of its label. Their product is the whole label's."""

    @abstractmethod
    def given(self, probabilities: Floats, numbers: Indices, chances: Floats) -> Floats:
        """The probabilities if each row's label has that chance, and all others keep their proportions."""


class OneHot(Coding):
    """An event has one label, whose number is its column.

    >>> OneHot(3).decide(np.array([[0.1, 0.66666, 0.23334]]))
    (array([1]), array([0.6667]))
    """

    is_single = is_all_or_nothing = True

    def __init__(self, columns: int, kinship: Singles | None = None):
        self.columns = self.width = columns
        self.kinship = kinship
        self.groups = [Group(slice(0, columns), multiple=False)]

    def number(self, columns: Iterable[int]) -> int:
        (column,) = columns
        return column

    def columns_of(self, number: int) -> list[int]:
        return [number]

    def marks(self, numbers: Indices) -> Mask:
        return np.asarray(numbers[:, None] == np.arange(self.columns))

    def targets(self, marks: Mask) -> Singles:
        return marks - np.float32(1 / self.columns)

    def counts(self, numbers: Indices | Sequence[int], events: Indices | None = None) -> Floats:
        return np.bincount(np.asarray(numbers, np.intp), events, self.columns).astype(np.float64)

    def error(self, number: int, reference: int) -> float:
        return float(number != reference)

    def misses(self, number: int, reference: int) -> Floats:
        return self.error(number, reference) * self.counts([reference])

    def clipped(self, counts: Floats) -> Floats:
        return counts.clip(0)

    def parts(self, numbers: Iterable[int]) -> list[int]:
        return [~0]

    def probabilities(self, logits: Floats) -> Floats:
        return np.asarray(softmax(logits, axis=1))

    def logits(self, probabilities: Floats) -> Floats:
        return np.asarray(np.log(probabilities.clip(1e-300)))

    def margins(self, logits: Floats) -> Floats:
        return margins(logits)

    def leads(self, logits: Floats, number: int) -> Floats:
        return lead(logits, number)

    def decide(self, probabilities: Floats) -> tuple[Indices, Floats]:
        labels = probabilities.argmax(axis=1)
        return labels, probabilities[np.arange(len(labels)), labels].round(4)

    def chances(self, probabilities: Floats, numbers: Indices) -> Floats:
        return np.asarray(probabilities[np.arange(len(numbers)), numbers][:, None])

    def given(self, probabilities: Floats, numbers: Indices, chances: Floats) -> Floats:
        others, own = probabilities + _TINY, (np.arange(len(chances)), numbers)
        others[own] = 0
        others *= ((1 - chances) / others.sum(axis=1))[:, None]
        others[own] = chances
        return others


def margins(logits: Floats) -> Floats:
    """How far each event's best column is ahead of its rival."""
    if logits.shape[1] == 2:
        return np.abs(logits[:, 0] - logits[:, 1])
    rival, best = np.partition(logits, -2, axis=1)[:, -2:].T
    return np.asarray(best - rival)


def lead(logits: Floats, column: int) -> Floats:
    """How far that column is ahead of its best rival; negative where it is behind."""
    rivals = logits.copy()
    rivals[:, column] = -np.inf
    return np.asarray(logits[:, column] - rivals.max(axis=1))
