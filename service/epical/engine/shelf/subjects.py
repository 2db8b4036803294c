"""Joins groups of texts that are about one subject.

Grouping looks only at how the shelved events differ from one another, so it divides even a single subject by
its wordings. Here likeness is absolute: the mean cosine of static embeddings, beyond that of unrelated texts.
"""

import numpy as np

from epical.engine.shelf.grouping import Matrix

MIN_LIKENESS = 0.15
"""Between two groups,"""
MIN_SHARE = 0.45
"""and as a share of the likeness within them."""
USUAL_COSINE = 0.05
"""Of unrelated English sentences."""


def join_subjects(groups: list[list[int]], meanings: Matrix, background: Matrix | None) -> list[list[int]]:
    """`groups` hold rows of `meanings`. A joined group begins with the rows of its largest part.

    `background` is of texts that are not shelved. In some languages and templates, any two are much alike.
    """
    usual = USUAL_COSINE if background is None else float(meanings.mean(axis=0) @ background.mean(axis=0))
    groups = list(groups)
    while len(groups) > 1:
        sizes = np.array([len(rows) for rows in groups])
        centres = np.array([meanings[rows].mean(axis=0) for rows in groups])
        paired, pairs = np.array([_paired(meanings[rows]) for rows in groups]), sizes * (sizes - 1)
        within = np.add.outer(paired, paired) / np.maximum(np.add.outer(pairs, pairs), 1) - usual
        between = np.triu(centres @ centres.T - usual, 1)
        shares = np.where(between >= MIN_LIKENESS, between / np.maximum(within, MIN_LIKENESS), 0)
        if shares.max() < MIN_SHARE:
            break
        larger, smaller = divmod(int(shares.argmax()), len(groups))
        groups[larger] = groups[larger] + groups.pop(smaller)
        groups.sort(key=len, reverse=True)
    return groups


def _paired(rows: Matrix) -> float:
    """The sum of the cosines of every two different rows."""
    return float(np.square(rows.sum(axis=0)).sum() - np.square(rows).sum())
