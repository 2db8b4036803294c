"""A teacher is a kernel that has learned one source's lessons. The answers say what its opinions are worth,
and the model proper learns only where they are wrong."""

from collections.abc import Sequence
from functools import cached_property
from itertools import count, pairwise, takewhile
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from epical.arrays import Floats, Indices, Singles, pack_arrays, unpack_arrays
from epical.features.views import Views
from epical.label_space import Coding
from epical.models.boundary import Parts, Predictor, prefixed, within
from epical.models.kernel.predictor import KernelPredictor
from epical.parameters import KERNEL

_WORTHS = "worths"


class ByContent:
    """A value for each of some events, found by a digest of their content."""

    def __init__(self, digests: Indices, values: Indices):
        self.digests, firsts = np.unique(digests, return_index=True)
        self.values = values[firsts]

    def find(self, digests: Indices) -> tuple[Indices, Indices]:
        """The rows that have one, and their values."""
        rows = np.flatnonzero(np.isin(digests, self.digests))
        return rows, self.values[self.digests.searchsorted(digests[rows])]


def digests_of(views: Views) -> Indices:
    return np.array([event.digest for event in views.events], np.uint64)


def text_digests(views: Views) -> Indices:
    """A file of old labels seldom has just the input's columns, so a text is known by itself."""
    features, ends = views.ngrams.indices.astype("<i4"), views.ngrams.indptr.tolist()
    texts = [xxh3_64_intdigest(np.sort(features[start:end]).tobytes()) for start, end in pairwise(ends)]
    return np.asarray(np.where(np.diff(ends) > 0, np.array(texts, np.uint64), digests_of(views)))


class Teacher:
    def __init__(self, kernel: KernelPredictor, held_out: ByContent, own_labels: ByContent, coding: Coding):
        """An event that the kernel has learned gets its `held_out` logits, so its own label counts apart.

        The `own_labels` are marks, packed into bits.
        """
        self._coding = coding
        self._kernel, self._held_out, self._own_labels = kernel, held_out, own_labels

    @classmethod
    def load(cls, coding: Coding, parts: Parts) -> Self:
        arrays = unpack_arrays(parts["contents"])
        return cls(KernelPredictor.load(parts), ByContent(*arrays[:2]), ByContent(*arrays[2:]), coding)

    def opinions(self, views: Views) -> Singles:
        """Two scores for each event and label: by the events that are like it, and by its own label."""
        logits = self._kernel.logits(views)
        rows, held_out = self._held_out.find(digests_of(views))
        logits[rows], own = held_out, np.zeros_like(logits)
        for digests in (text_digests, digests_of) if len(self._own_labels.digests) else ():
            rows, marks = self._own_labels.find(digests(views))
            own[rows] = self._coding.targets(np.unpackbits(marks, axis=1, count=own.shape[1]) > 0)
        return np.array([logits / KERNEL.usual_factor, own], np.float32)

    @cached_property
    def parts(self) -> Parts:
        tables = self._held_out, self._own_labels
        contents = pack_arrays(*(array for table in tables for array in (table.digests, table.values)))
        return {**self._kernel.parts(), "contents": contents}


def opinions_of(teachers: Sequence[Teacher], views: Views) -> Singles:
    return np.array([opinion for teacher in teachers for opinion in teacher.opinions(views)], np.float32)


class Taught(Predictor):
    def __init__(self, own: KernelPredictor, teachers: Sequence[Teacher], worths: Floats):
        self.trust = own.trust
        self._own, self._teachers, self._worths = own, teachers, worths

    @classmethod
    def load(cls, coding: Coding, parts: Parts) -> Self | KernelPredictor:
        """Without teachers among the parts, it is the kernel alone."""
        own = KernelPredictor.load(parts)
        found = takewhile(bool, (within(f"teacher{number}", parts) for number in count()))
        teachers = [Teacher.load(coding, each) for each in found]
        return cls(own, teachers, *unpack_arrays(parts[_WORTHS])) if teachers else own

    def logits(self, views: Views) -> Floats:
        taught = (self._worths[:, None, None] * opinions_of(self._teachers, views)).sum(axis=0)
        return np.asarray((self._own.logits(views) + taught).round(4))

    def parts(self) -> Parts:
        parts = {**self._own.parts(), _WORTHS: pack_arrays(self._worths)}
        for number, teacher in enumerate(self._teachers):
            parts |= prefixed(f"teacher{number}", teacher.parts)
        return parts
