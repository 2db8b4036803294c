"""Which events are alike, whatever their labels."""

import numpy as np

from epical.arrays import Singles
from epical.features.views import Views
from epical.models.columns import ColumnEncoder


class Layout:
    """Coordinates in which the text, the images and the columns of some events count alike."""

    def __init__(self, views: Views):
        self._columns = ColumnEncoder.fit(views.table, np.zeros(len(views), np.intp))
        self._has_text = bool(views.ngrams.nnz)
        parts = self._parts(views)
        self._scales = [np.sqrt(2 * part.var(axis=0).sum()) or 1 for part in parts]
        self.points = self._joined(parts)

    def place(self, views: Views) -> Singles:
        return self._joined(self._parts(views))

    def _joined(self, parts: list[Singles]) -> Singles:
        return np.hstack([part / scale for part, scale in zip(parts, self._scales, strict=True)])

    def _parts(self, views: Views) -> list[Singles]:
        parts = [self._columns.encode(views.table)]
        if self._has_text:
            parts.append(views.sentence_vectors if views.sentence_vectors.shape[1] else views.static)
        return [*parts, views.image_vectors] if views.has_images else parts
