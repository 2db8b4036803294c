import numpy as np
import pytest
from scipy.sparse import random_array, vstack

from epical.arrays import sparse_rows, weibull_quantile


def test_unchecked_sparse_rows_behave_as_scipys_own():
    own = random_array((6, 9), density=0.4, format="csr", rng=0)
    built = sparse_rows(own.data, own.indices, own.indptr, 9)
    assert vars(built).keys() <= vars(own).keys()
    for use in (lambda m: m[[4, 1]], lambda m: m @ m.T, lambda m: vstack([m, m]), lambda m: m + own):
        assert np.array_equal(use(built).toarray(), use(own).toarray())


@pytest.mark.parametrize("count", [1, 2, 19, 100])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.95])
def test_the_quantile_is_numpys(count, share):
    values = np.random.default_rng(count).random(count)
    assert weibull_quantile(values, share) == pytest.approx(np.quantile(values, share, method="weibull"))
