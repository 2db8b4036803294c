"""Names such as `billing/refund` make a tree, in which an answer also tells of its label's relatives."""

import numpy as np

from epical.arrays import Singles, unit_rows


def kinship(names: list[str]) -> Singles | None:
    """For each two labels, how much of their names they share, from 0 to 1. None if no two share any.

    >>> kinship(["card/lost", "card/fee", "loan/fee", "other"])[0].round(1), kinship(["/a", "/b", "/"])
    (array([1. , 0.5, 0. , 0. ], dtype=float32), None)
    """
    paths = [[part for part in enumerate(name.split("/")) if part[1]] or [(0, name)] for name in names]
    columns = {part: column for column, part in enumerate(sorted({part for path in paths for part in path}))}
    if len(columns) == sum(map(len, paths)):
        return None
    has_part = np.zeros((len(names), len(columns)), np.float32)
    for own, path in zip(has_part, paths, strict=True):
        own[[columns[part] for part in path]] = 1
    directions = unit_rows(has_part)
    return np.asarray(directions @ directions.T)
