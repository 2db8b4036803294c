"""The terms whose sum is the kernel. Each compares events with the answers, in one view."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from epical.arrays import Floats, Singles, sparse_rows, squared_lengths, unit_rows
from epical.features.ngrams import BITS
from epical.features.views import Views
from epical.models.columns import ColumnEncoder

_UNIT, _MAX_LENGTH = 200, 2000
"""Points are whole numbers no longer than this, so single precision gives their distances exactly."""
ROWS_AT_ONCE, _BLOCK = 128, 512
_MAX_FOLDED_LABELS = 200
"""With more, a weight for each n-gram and label takes too much memory,"""
_FOLDED_SHARE = 1 / 30
"""so only the n-grams that this share of the answers have get one. The others are quick to compare."""
_DENSE_SHARE = 1 / 20
"""An n-gram that so many answers have is quicker to multiply as a dense column."""


class ScoringTerm(ABC):
    """As much of a term as a fitted model needs."""

    @classmethod
    @abstractmethod
    def load(cls, *arrays: Any) -> Self: ...

    @abstractmethod
    def arrays(self) -> list[Any]: ...

    def scorer(self, coefficients: Floats) -> Callable[[Views], Floats] | None:
        """For as much of its scores as has a quicker way than `likenesses`."""
        return None

    def is_compared(self, label_count: int) -> bool:
        """Whether its `scorer` leaves anything."""
        return True

    def likenesses(self, views: Views) -> Iterator[Singles]:
        """Of each event to each answer, for `ROWS_AT_ONCE` events at a time, if it `is_compared`."""
        raise NotImplementedError

    def known_shares(self, views: Views) -> Floats:
        """How much of each event's features the answers have too; NaN if it has none to count."""
        return np.full(len(views), np.nan)

    def folded(self, coefficients: Floats) -> "ScoringTerm":
        """It scores the same with these coefficients, and has no list of any one answer's words."""
        return self


class Term(ScoringTerm):
    @abstractmethod
    def gram(self) -> Singles:
        """How alike each two answers are. Only the upper triangle counts, as a solver reads no more."""


class _Vocabulary:
    """The n-grams that the answers have, and how many have each. Column 0 stands for all the others."""

    def __init__(self, known: NDArray[Any], counts: NDArray[Any], answers: int):
        self._arrays = known, counts, answers
        self._columns = np.zeros(2**BITS, np.int32)
        self._columns[known] = np.arange(1, len(known) + 1)
        self.counts = np.append(0, counts)
        self._rarities = 1 + np.log((1 + answers) / (1 + self.counts))

    def arrays(self) -> list[Any]:
        return list(self._arrays)

    def known_shares(self, present: csr_array) -> Floats:
        return _row_means(self._columns.take(present.indices) > 0, present.indptr)

    def weigh(self, present: csr_array) -> csr_array:
        columns = self._columns.take(present.indices)
        values = self._rarities.take(columns)
        halves = np.arange(0, 2 * present.shape[0], 2).repeat(np.diff(present.indptr))
        halves += present.indices & 1
        values /= np.sqrt(2 * np.bincount(halves, values * values)).take(halves)
        return sparse_rows(values.astype(np.float32), columns, present.indptr, len(self.counts))


class NgramWeights(ScoringTerm):
    """`Ngrams` once it is fitted: a weight for each n-gram and label, with the coefficients inside."""

    def __init__(self, vocabulary: _Vocabulary, weights: Singles):
        self._vocabulary, self._weights = vocabulary, weights

    @staticmethod
    def present(views: Views) -> csr_array:
        return views.ngrams

    @classmethod
    def load(cls, *arrays: Any) -> Self:
        return cls(_Vocabulary(*arrays[:-1]), arrays[-1])

    def arrays(self) -> list[Any]:
        return [*self._vocabulary.arrays(), self._weights]

    def scorer(self, coefficients: Floats) -> Callable[[Views], Floats]:
        return lambda views: self._vocabulary.weigh(self.present(views)) @ self._weights

    def is_compared(self, label_count: int) -> bool:
        return False

    def known_shares(self, views: Views) -> Floats:
        return self._vocabulary.known_shares(self.present(views))


class WordWeights(NgramWeights):
    @staticmethod
    def present(views: Views) -> csr_array:
        return views.words


class Ngrams(Term):
    """The cosine of TF-IDF vectors: the mean of one over characters and one over words."""

    folds_into = NgramWeights

    def __init__(self, present: csr_array):
        self._present = present
        self._vocabulary = _Vocabulary(*np.unique(present.indices, return_counts=True), present.shape[0])
        self._vectors = self._vocabulary.weigh(present)

    @classmethod
    def present(cls, views: Views) -> csr_array:
        return cls.folds_into.present(views)

    @classmethod
    def of(cls, views: Views) -> Self:
        return cls(cls.present(views))

    @classmethod
    def load(cls, *arrays: Any) -> Self:
        indices, offsets = arrays
        return cls(csr_array((np.ones(len(indices), np.int8), indices, offsets), (len(offsets) - 1, 2**BITS)))

    def arrays(self) -> list[Any]:
        return [self._present.indices, self._present.indptr]

    def gram(self) -> Singles:
        is_common = self._is_common(_DENSE_SHARE)
        common, rare = self._vectors[:, is_common].toarray(), self._vectors[:, ~is_common]
        gram: Singles = common @ common.T
        for first in range(0, len(gram), _BLOCK):
            end = first + _BLOCK
            gram[:end, first:end] += (rare[:end] @ rare[first:end].T).toarray()
        return gram

    def scorer(self, coefficients: Floats) -> Callable[[Views], Floats]:
        if not self.is_compared(coefficients.shape[1]):
            return self.folded(coefficients).scorer(coefficients)
        common = np.flatnonzero(self._is_common(_FOLDED_SHARE))
        weights = self._vectors[:, common].T.tocsr() @ coefficients.astype(np.float32)
        return lambda views: self._vocabulary.weigh(self.present(views))[:, common] @ weights

    def is_compared(self, label_count: int) -> bool:
        return label_count > _MAX_FOLDED_LABELS

    def likenesses(self, views: Views) -> Iterator[Singles]:
        vectors = self._vocabulary.weigh(self.present(views))
        for at in range(0, len(views), ROWS_AT_ONCE):
            yield (vectors[at : at + ROWS_AT_ONCE] @ self._by_rare_ngram).toarray()

    def _is_common(self, share: float) -> NDArray[np.bool_]:
        """For each n-gram, whether more than that share of the answers have it, and more than one."""
        return np.asarray(self._vocabulary.counts > max(1, share * self._vectors.shape[0]))

    @cached_property
    def _by_rare_ngram(self) -> csr_array:
        by_ngram = self._vectors.multiply(~self._is_common(_FOLDED_SHARE)).T.tocsr()
        by_ngram.eliminate_zeros()
        return by_ngram

    def known_shares(self, views: Views) -> Floats:
        return self._vocabulary.known_shares(self.present(views))

    def folded(self, coefficients: Floats) -> NgramWeights:
        return self.folds_into(self._vocabulary, self._vectors.T @ coefficients.astype(np.float32))


class Words(Ngrams):
    folds_into = WordWeights


class Points:
    """The answers as points, under the rational quadratic kernel 1 / (1 + d²)².

    Its long tails forgive a badly chosen width, as a Gaussian's do not.
    """

    def __init__(self, whole: NDArray[Any], scale: float):
        self._whole, self._scale = whole.astype(np.float32), float(scale)
        squares = np.square(self._whole).sum(axis=1)
        self._factors = np.vstack([-2 * self._whole.T, np.ones_like(squares), squares])

    @classmethod
    def of(cls, points: Singles) -> Self:
        """The unit of distance is the typical one."""
        typical = float(np.sqrt(2 * points.var(axis=0).sum()))
        scale = _UNIT / (typical if typical > 1e-6 else 1.0)
        return cls(_whole(points, scale), scale)

    def arrays(self) -> list[Any]:
        return [self._whole.astype(np.int16), self._scale]

    def gram(self) -> Singles:
        """Only its upper triangle counts."""
        gram = np.zeros((len(self._whole),) * 2, np.float32)
        for at in range(0, len(gram), ROWS_AT_ONCE):
            gram[at : at + ROWS_AT_ONCE, at:] = self._likeness(self._whole[at : at + ROWS_AT_ONCE], at)
        return gram

    def likenesses(self, points: Singles) -> Iterator[Singles]:
        whole = _whole(points, self._scale)
        return (self._likeness(whole[at : at + ROWS_AT_ONCE]) for at in range(0, len(points), ROWS_AT_ONCE))

    def nearest(self, points: Singles) -> Floats:
        """d² to the nearest answer."""
        lowest = self._lifted_squares(_whole(points, self._scale)).min(axis=1)
        return np.asarray(lowest.astype(np.float64) / _UNIT**2 - 1)

    def _lifted_squares(self, whole: Singles, first: int = 0) -> Singles:
        """One product gives 1 + d², in squared units, to each answer from the `first` on."""
        own = squared_lengths(whole) + _UNIT**2
        return np.asarray(np.hstack([whole, own, np.ones_like(own)]) @ self._factors[:, first:])

    def _likeness(self, whole: Singles, first: int = 0) -> Singles:
        result = self._lifted_squares(whole, first)
        np.divide(_UNIT**2, result, out=result)
        result *= result
        return result


class Static(Term):
    """Compares the directions in which the static embeddings of texts lie from their mean."""

    def __init__(self, centre: Singles, points: Points):
        self._centre, self._points = centre, points

    @staticmethod
    def embed(views: Views) -> Singles:
        return views.static

    @classmethod
    def of(cls, views: Views, width: int | None = None) -> Self:
        """With a `width`, it reads only so many of the first dimensions."""
        embeddings = cls.embed(views)[:, :width]
        centre = embeddings.mean(axis=0)
        return cls(centre, Points.of(unit_rows(embeddings - centre)))

    @classmethod
    def load(cls, *arrays: Any) -> Self:
        return cls(arrays[0], Points(*arrays[1:]))

    def arrays(self) -> list[Any]:
        return [self._centre, *self._points.arrays()]

    def gram(self) -> Singles:
        return self._points.gram()

    def likenesses(self, views: Views) -> Iterator[Singles]:
        return self._points.likenesses(self._place(views))

    def nearest(self, views: Views) -> Floats:
        return self._points.nearest(self._place(views))

    def _place(self, views: Views) -> Singles:
        return unit_rows(self.embed(views)[:, : len(self._centre)] - self._centre)


class Direction(Term):
    """The product of two static embeddings, less their mean. It folds into one row of weights a label."""

    def __init__(self, embeddings: NDArray[np.float16]):
        self._embeddings, self._centre = embeddings, embeddings.mean(axis=0, dtype=np.float32)

    @classmethod
    def of(cls, views: Views) -> Self:
        return cls(views.static.astype(np.float16))

    @classmethod
    def load(cls, *arrays: Any) -> Self:
        return cls(*arrays)

    def arrays(self) -> list[Any]:
        return [self._embeddings]

    def gram(self) -> Singles:
        centred = self._embeddings - self._centre
        return np.asarray(centred @ centred.T)

    def scorer(self, coefficients: Floats) -> Callable[[Views], Floats]:
        weights = (self._embeddings - self._centre).T @ coefficients
        return lambda views: views.static @ weights - self._centre @ weights

    def is_compared(self, label_count: int) -> bool:
        return False


class Transformer(Static):
    @staticmethod
    def embed(views: Views) -> Singles:
        return views.sentence_vectors


class Images(Static):
    @staticmethod
    def embed(views: Views) -> Singles:
        return views.image_vectors

    def known_shares(self, views: Views) -> Floats:
        """An image is read whole, however strange the words beside it are."""
        return np.where(views.image_vectors.any(axis=1), 1.0, np.nan)


class Table(Term):
    """Compares rows of columns. The metric is a weight for each column, or a matrix that also mixes them."""

    def __init__(self, encoder: ColumnEncoder, metric: Singles, points: Points):
        self._encoder, self._metric, self._points = encoder, metric, points

    @classmethod
    def load(cls, *arrays: Any) -> Self:
        return cls(ColumnEncoder(*arrays[:-3]), arrays[-3], Points(*arrays[-2:]))

    def arrays(self) -> list[Any]:
        return [*self._encoder, self._metric, *self._points.arrays()]

    def gram(self) -> Singles:
        return self._points.gram()

    def likenesses(self, views: Views) -> Iterator[Singles]:
        return self._points.likenesses(self._place(views))

    def nearest(self, views: Views) -> Floats:
        return self._points.nearest(self._place(views))

    def known_shares(self, views: Views) -> Floats:
        return self._encoder.known_shares(views.table)

    def has_gaps(self, views: Views) -> NDArray[np.bool_]:
        return self._encoder.has_gaps(views.table)

    def _place(self, views: Views) -> Singles:
        return project(self._encoder.encode(views.table), self._metric)


FOLDED_TERMS: dict[str, type[ScoringTerm]] = {"ngrams": NgramWeights, "words": WordWeights}
"""What `folded` makes of those that it changes."""


def project(rows: Singles, metric: Singles) -> Singles:
    """In double precision, where the size of the batch touches only bits that are then dropped."""
    return np.asarray(rows * metric if metric.ndim == 1 else rows @ metric.astype(np.float64), np.float32)


def _row_means(values: NDArray[np.bool_], offsets: NDArray[Any]) -> Floats:
    counts = np.diff(offsets)
    return np.asarray(np.diff(np.append(0, values.cumsum())[offsets]) / np.where(counts, counts, np.nan))


def _whole(points: Singles, scale: float) -> Singles:
    points = points * np.float32(scale)
    lengths = np.sqrt(squared_lengths(points))
    if lengths.max(initial=0) > _MAX_LENGTH:
        points /= np.maximum(1, lengths / _MAX_LENGTH)
    return np.rint(points, out=points)
