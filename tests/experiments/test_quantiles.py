from epical.experiments.quantiles import Spread


def test_quantiles_are_nearest_ranks():
    assert Spread.of(range(100, 0, -1)) == Spread(100, 0, {25: 25, 50: 50, 75: 75, 85: 85, 95: 95}, 100)


def test_a_failed_trial_ranks_last_and_is_never_dropped():
    spread = Spread.of([None, 30, None, 10])
    assert spread == Spread(4, 2, {25: 10, 50: 30, 75: None, 85: None, 95: None}, None)
