import numpy as np
import pytest
from scipy.optimize import minimize

from epical.regression import fit_logistic


def test_it_finds_the_mode_of_the_posterior():
    random = np.random.default_rng(0)
    features, offsets, trials = random.normal(size=(40, 3)), random.normal(size=40), np.full(40, 5)
    successes = random.integers(6, size=40)

    def loss(weights):
        odds = offsets + features @ weights
        return trials @ np.logaddexp(0, odds) - successes @ odds + weights @ weights / 2

    fit = fit_logistic(features, offsets, successes, trials)
    assert fit.weights == pytest.approx(minimize(loss, np.zeros(3)).x, abs=1e-3)


def test_with_no_rows_it_gives_the_prior():
    fit = fit_logistic(np.empty((0, 2)), np.empty(0), np.empty(0))
    assert (fit.weights.tolist(), fit.precision.tolist()) == ([0, 0], [[1, 0], [0, 1]])


def test_it_converges_from_a_prior_that_is_sure_and_wrong():
    fit = fit_logistic(np.array([[10.0]]), np.array([-15.0]), np.array([5000.0]), 10_000)
    assert 10 * fit.weights[0] == pytest.approx(15, abs=0.01)
