"""How far an event lies from the nearest answer, by its text, its images and its columns."""

from functools import cached_property
from typing import Self

import numpy as np

from epical.arrays import Floats, pack_arrays, unpack_arrays
from epical.features.static_embedding import BRIEF_WIDTH
from epical.features.views import Views
from epical.label_space import Coding
from epical.models.boundary import Parts, Predictor, Scores, prefixed, scores_from, within
from epical.models.columns import ColumnEncoder
from epical.models.sample import Sample
from epical.models.terms import Images, Points, Static, Table
from epical.parameters import NOVELTY

_PREFIX = "landmarks"


class NoveltyPredictor(Predictor):
    """Adds novelty to a family's scores. It is the same for each family, so it outlasts a change of them."""

    def __init__(self, predictor: Predictor, coding: Coding, terms: dict[str, Static | Table]):
        self._predictor, self._coding, self._terms = predictor, coding, terms

    @classmethod
    def fit(cls, predictor: Predictor, sample: Sample) -> Self:
        newest = np.arange(len(sample))[-NOVELTY.newest_landmarks :]
        sample = sample[np.union1d(sample.spread(NOVELTY.landmarks), newest)]
        terms: dict[str, Static | Table] = (
            {"static": Static.of(sample.views, BRIEF_WIDTH)} if sample.views.ngrams.nnz else {}
        )
        if sample.views.has_images:
            terms["images"] = Images.of(sample.views)
        if (encoder := ColumnEncoder.fit(sample.views.table, sample.labels)).width:
            points = Points.of(encoder.encode(sample.views.table))
            terms["table"] = Table(encoder, np.ones(encoder.width, np.float32), points)
        return cls(predictor, sample.coding, terms)

    @classmethod
    def load(cls, predictor: Predictor, coding: Coding, parts: Parts) -> Self:
        kinds: dict[str, type[Static | Table]] = {"static": Static, "images": Images, "table": Table}
        own = within(_PREFIX, parts)
        return cls(
            predictor, coding, {name: kinds[name].load(*unpack_arrays(own[name])) for name in sorted(own)}
        )

    def logits(self, views: Views) -> Floats:
        return self._predictor.logits(views)

    def score(self, views: Views) -> Scores:
        squares = sum((term.nearest(views) for term in self._terms.values()), np.zeros(len(views)))
        return scores_from(self.logits(views), np.ones(len(views)), self._coding)._replace(
            novelties=np.sqrt(squares)
        )

    def parts(self) -> Parts:
        return self._parts

    @cached_property
    def _parts(self) -> Parts:
        own = {name: pack_arrays(*term.arrays()) for name, term in self._terms.items()}
        return {**self._predictor.parts(), **prefixed(_PREFIX, own)}


def without_landmarks(parts: Parts) -> Parts:
    """Of any predictor. It then gives the same chances, and a novelty of 0."""
    return {name: part for name, part in parts.items() if _PREFIX not in name.split(".")}
