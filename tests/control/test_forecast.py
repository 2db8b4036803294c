import numpy as np

from epical.control.forecast import halving_target
from epical.control.target import Target

TARGET = Target(0.02, None)


def test_a_halving_target_is_named_only_where_most_is_asked_about():
    events, chances = np.full(4, 25.0), np.array([0.4, 0.2, 0.1, 0.01])
    assert halving_target(events, chances, 1.0, TARGET) == 0.08
    assert halving_target(events, chances, 0.4, TARGET) is None
