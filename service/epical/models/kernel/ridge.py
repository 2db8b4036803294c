"""Kernel ridge regression on one-hot labels, in single precision."""

from typing import NamedTuple

import numpy as np

from epical.arrays import Floats, Singles
from epical.models.kernel.lapack import cholesky, cholesky_solve, triangular_inverse
from epical.models.sample import Sample
from epical.parameters import KERNEL, TEACHING

NO_OPINIONS = np.zeros(0, np.float32)


class Solution(NamedTuple):
    coefficients: Singles
    """A row for each answer, and a column for each label."""
    held_out: Floats
    """The scores that each of the newest answers would get if it alone were left out."""
    worths: Floats
    """Of the opinions."""


def solve(
    gram: Singles,
    sample: Sample,
    ridge: Floats | float,
    carry_over: float,
    newest: int,
    opinions: Singles = NO_OPINIONS,
    kin_share: float = 0.0,
) -> Solution:
    """It overwrites `gram`, of which it reads the upper triangle.

    Answers on two sides of a drift are only `carry_over` times as alike. The kernel fits what is left of
    the labels once the `opinions`, each a score for every answer and label, have said their part.
    """
    old = int(sample.is_old.sum())
    gram += KERNEL.bias
    gram[:old, old:] *= carry_over
    gram[np.diag_indices(len(gram))] += ridge
    targets = _targets(sample, kin_share)
    factor = cholesky(gram.T)
    worths = _worths(factor, targets, opinions) if len(opinions) else np.zeros(0)
    left = targets - np.tensordot(worths, opinions, 1).astype(np.float32)
    coefficients, inverse = cholesky_solve(factor, left), triangular_inverse(factor[-newest:, -newest:])
    held_out = targets[-newest:] - coefficients[-newest:] / np.einsum("ij,ij->j", inverse, inverse)[:, None]
    coefficients[:old] *= carry_over
    return Solution(coefficients, held_out.astype(np.float64), worths)


def _targets(sample: Sample, kin_share: float) -> Singles:
    """That share of an answer is spread over its label's relatives."""
    targets, kinship = sample.coding.targets(sample.marks), sample.coding.kinship
    if kinship is None or not kin_share:
        return targets
    spread = kinship[sample.labels]
    return np.asarray(targets + kin_share * (spread - spread.mean(axis=1, keepdims=True) - targets))


def _worths(factor: Singles, targets: Singles, opinions: Singles) -> Floats:
    """Generalised least squares, so an opinion earns only what the kernel could not have told by itself."""
    solved = np.array([cholesky_solve(factor, each).ravel() for each in opinions], np.float64)
    prior = TEACHING.firmness / targets.shape[1] * np.eye(len(opinions))  # a score's noise falls likewise
    usual = np.resize(TEACHING.usual_worths, len(opinions))
    precision = solved @ opinions.reshape(len(opinions), -1).T + prior
    return np.asarray(np.linalg.solve(precision, solved @ targets.ravel() + prior @ usual))
