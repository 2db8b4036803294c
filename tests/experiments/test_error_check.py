import numpy as np

from epical.experiments.error_check import ErrorCheck

ROWS = np.arange(1000)
TRUTH = np.zeros(1000, bool)


def test_it_gives_the_verdict_of_a_full_count_from_far_fewer_rows():
    random = np.random.default_rng(0)
    check = ErrorCheck(ROWS, TRUTH, 0.04)
    hardness, scored, verdicts = random.random(1000), [], []
    for error in np.linspace(0.12, 0.03, 300):
        wrong = hardness + random.normal(0, 0.01, 1000) < error

        def predict(rows, wrong=wrong):
            scored.append(len(rows))
            return wrong[rows]

        verdicts.append(check.reached_by(predict))
        assert verdicts[-1] == (wrong.sum() <= 40)
    assert 0 < sum(verdicts) < 100
    assert sum(scored) < 300 * 1000 / 3


def test_an_error_exactly_at_the_goal_counts():
    check = ErrorCheck(ROWS[:100], TRUTH[:100], 0.29)
    assert check.reached_by(lambda rows: rows < 29)
    assert not check.reached_by(lambda rows: rows < 30)
