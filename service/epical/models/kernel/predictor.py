"""The fitted kernel: its terms, and a coefficient for each answer and label."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import count
from typing import Self

import numpy as np
from numpy.typing import NDArray

from epical.arrays import Floats, Singles, pack_arrays, unpack_arrays
from epical.features.views import Views
from epical.models.boundary import Parts, Predictor
from epical.models.neighbours import Neighbours
from epical.models.terms import (
    FOLDED_TERMS,
    ROWS_AT_ONCE,
    Direction,
    Images,
    Ngrams,
    ScoringTerm,
    Static,
    Table,
    Term,
    Transformer,
    Words,
)
from epical.parameters import KERNEL

TERMS: dict[str, type[Term]] = {
    "ngrams": Ngrams,
    "static": Static,
    "transformer": Transformer,
    "images": Images,
    "table": Table,
    "neighbours": Neighbours,
    "words": Words,
    "direction": Direction,
}
"""In the order of their weights."""
_COEFFICIENTS, _FOLDED = "coefficients", "folded"


class KernelPredictor(Predictor):
    def __init__(
        self, terms: Mapping[str, ScoringTerm], weights: Floats, coefficients: Singles, gap_factor: float
    ):
        self.terms, self._weights, self._coefficients = terms, weights, coefficients
        self._gap_factor = gap_factor
        self._exact = exact = coefficients.astype(np.float64)
        self._bias = KERNEL.bias * exact.sum(axis=0)
        self._scorers: list[Callable[[Views], Floats]] = []
        self._compared: list[tuple[ScoringTerm, np.float64]] = []
        for term, weight in zip(terms.values(), weights, strict=True):
            if scorer := term.scorer(weight * exact):
                self._scorers.append(scorer)
            if term.is_compared(exact.shape[1]):
                self._compared.append((term, weight))

    @classmethod
    def load(cls, parts: Parts) -> Self:
        kinds = {**TERMS, **(FOLDED_TERMS if _FOLDED in parts else {})}
        terms = {name: kinds[name].load(*unpack_arrays(parts[name])) for name in TERMS if name in parts}
        weights, coefficients, gap_factor = unpack_arrays(parts[_COEFFICIENTS])
        return cls(terms, weights, coefficients, float(gap_factor))

    def logits(self, views: Views) -> Floats:
        """Rounded, because the last bits of a matrix product depend on the size of the batch."""
        logits = np.tile(self._bias, (len(views), 1))
        for scorer in self._scorers:
            logits += scorer(views)
        # The terms are added up first, as the product with the coefficients grows with the labels.
        weighted = (
            map(partial(np.multiply, weight), term.likenesses(views)) for term, weight in self._compared
        )
        for at, (likeness, *others) in zip(count(0, ROWS_AT_ONCE), zip(*weighted, strict=True)):
            for other in others:
                likeness += other
            logits[at : at + ROWS_AT_ONCE] += likeness @ self._exact
        return np.asarray(logits * self.trust(views)[:, None]).round(4)

    def trust(self, views: Views) -> Floats:
        """The scores of an event that shares almost nothing with the answers repeat the commonest label."""
        known = np.full(len(views), np.nan)
        for term in self.terms.values():
            known = np.fmax(known, term.known_shares(views))
        familiarity = np.fmin(1, known / KERNEL.familiar_share).clip(KERNEL.min_familiarity)
        return np.asarray(familiarity * np.where(rows_with_gaps(self.terms, views), self._gap_factor, 1.0))

    def parts(self) -> Parts:
        return self._parts

    def folded_parts(self) -> Parts:
        """They score the same, and do not list each answer's n-grams. With many labels they are larger."""
        weighted = zip(self.terms.items(), self._weights, strict=True)
        terms = {name: term.folded(weight * self._exact) for (name, term), weight in weighted}
        return self._packed(terms) | {_FOLDED: b"1"}

    @cached_property
    def _parts(self) -> Parts:
        return self._packed(self.terms)

    def _packed(self, terms: Mapping[str, ScoringTerm]) -> dict[str, bytes]:
        packed = {name: pack_arrays(*term.arrays()) for name, term in terms.items()}
        return packed | {_COEFFICIENTS: pack_arrays(self._weights, self._coefficients, self._gap_factor)}


def with_kernels_folded(parts: Parts) -> Parts:
    """Of any predictor. Each kernel that lies within it, at whatever depth, is folded."""
    result = dict(parts)
    for path in parts:
        if path.rpartition(".")[2] == _COEFFICIENTS:
            prefix = path.removesuffix(_COEFFICIENTS)
            own = {name.removeprefix(prefix): part for name, part in parts.items() if name.startswith(prefix)}
            result |= {prefix + name: part for name, part in KernelPredictor.load(own).folded_parts().items()}
    return result


def rows_with_gaps(terms: Mapping[str, ScoringTerm], views: Views) -> NDArray[np.bool_]:
    table = terms.get("table")
    return table.has_gaps(views) if isinstance(table, Table) else np.zeros(len(views), np.bool_)
