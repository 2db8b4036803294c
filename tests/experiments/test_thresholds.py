from functools import partial

import pytest

from epical.experiments.parallel import parallel_map
from epical.experiments.thresholds import SETTINGS, Setting, measure


@pytest.mark.parametrize(
    ("setting", "queries"),
    [
        (Setting((0.4, 0.6), "epical", 1), 7.6),
        (Setting((0.4, 0.6), "epical", 1 / 16), 26.7),
        (Setting((0.4, 0.6), "passive", 1 / 4), 55.1),
        (Setting((0.7, 0.9), "epical", 1 / 64), 8.1),
        (Setting((0.7, 0.9), "passive", 1 / 64), 40),
    ],
)
def test_mean_queries_match_an_independent_implementation(setting, queries):
    assert measure(setting, trials=2000, seed=0).mean_queries == pytest.approx(queries, rel=0.05)


def test_results_do_not_depend_on_the_number_of_processes():
    run = partial(measure, trials=5, seed=1)
    assert list(parallel_map(run, SETTINGS, 2)) == list(parallel_map(run, SETTINGS, 1))
