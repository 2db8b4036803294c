import numpy as np
import pytest
from scipy import linalg

from epical.models.kernel.lapack import cholesky, cholesky_solve, triangular_inverse


@pytest.mark.parametrize("size", [1, 7, 300])
def test_the_results_are_those_of_scipys_wrappers(size):
    points = np.random.default_rng(0).normal(size=(size, 3)).astype(np.float32)
    gram = points @ points.T + np.eye(size, dtype=np.float32)
    factor, expected = cholesky(gram.copy().T), linalg.lapack.spotrf(gram, lower=True)[0]
    assert np.array_equal(np.tril(factor), expected)
    assert np.array_equal(
        cholesky_solve(factor, points), linalg.lapack.spotrs(expected, points, lower=True)[0]
    )
    corner = np.s_[-5:, -5:]
    assert np.array_equal(
        triangular_inverse(factor[corner]), linalg.lapack.strtri(expected[corner], lower=True)[0]
    )


def test_a_matrix_that_is_not_positive_definite_is_refused():
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        cholesky(np.array([[1, 2], [2, 1]], np.float32))
