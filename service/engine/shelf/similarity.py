"""Finds the vectors most like a given one."""

import numpy as np

from service.features.vectors import Vector, Vectors


def most_similar(vector: Vector, others: Vectors, count: int) -> list[int]:
    """Rows of `others`, by falling cosine."""
    places = np.minimum(np.searchsorted(vector.indices, others.indices), len(vector.indices) - 1)
    values, starts = others.values.astype(np.float64), others.offsets[:-1]
    products = np.where(vector.indices[places] == others.indices, vector.values[places] * values, 0)
    cosines = np.add.reduceat(products, starts) / np.sqrt(np.add.reduceat(values * values, starts))
    rows: list[int] = np.argsort(-cosines, kind="stable")[:count].tolist()
    return rows
