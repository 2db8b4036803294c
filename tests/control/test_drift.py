import numpy as np
import pytest

from epical.control.drift import Cusum


def audits_until_alarm(error, seed, most=3000):
    cusum = Cusum()
    for count, wrong in enumerate((np.random.default_rng(seed).random(most) < error).tolist()):
        cusum.add(1, wrong, 0.02)
        if cusum.is_alarming:
            return count
    return most


def test_a_drift_is_found_soon_and_a_calm_stream_raises_no_alarm():
    assert np.median([audits_until_alarm(0.1, seed) for seed in range(10)]) < 150
    assert all(audits_until_alarm(0.015, seed) == 3000 for seed in range(10))


def test_audits_grow_with_each_mistake_and_fall_again():
    cusum, chances = Cusum(), []
    for audits, mistakes in (1, 1), (1, 1), (2, 2), (200, 0):
        cusum.add(audits, mistakes, 0.02)
        chances.append(cusum.audit_probability(0.01))
    assert chances == pytest.approx([0.015, 0.06, 0.2, 0.01])
