import numpy as np
import pytest

from epical.control.policy import NOTHING_IS_SUSPECT
from epical.control.recall import Search, count_interval
from epical.control.target import Target


def chosen(share, search=None):
    search, shares = search or Search(), {"rare": share, "usual": 1 - share}
    search.choose(dict.fromkeys(shares, 0.8), shares, Target(0.02, None), unchecked=1.0)
    return search


def test_only_a_label_that_the_target_would_not_protect_is_sought():
    assert (list(chosen(0.01).labels), chosen(0.3).labels) == (["rare"], {})


def test_a_label_is_sought_once_most_mistakes_are_its_own():
    search = chosen(0.07)
    assert not search.labels
    search.add_mistake("rare", 60)
    assert list(chosen(0.07, search).labels) == ["rare"]


def test_the_questions_follow_the_misses_that_a_label_can_have():
    assert chosen(0.01).asked_share == pytest.approx(3 * (0.01 - 0.002))
    assert chosen(1e-5).asked_share == pytest.approx(3 * 0.005, rel=0.01)


def test_misses_raise_the_search_and_clean_audits_lower_it_and_it_can_always_turn():
    search = chosen(0.01)
    for _ in range(100):
        search.add_audit(["rare"], 1)
    assert search.asked_share == 1
    for _ in range(8000):
        search.add_audit(["usual"], 0)
    assert search.asked_share == 0
    search.add_audit(["rare"], 1)
    assert search.asked_share > 0.005


def test_the_most_suspect_events_are_asked_about_once_there_are_enough_to_rank():
    search = chosen(0.01)
    search.follow(np.arange(10.0))
    assert search.min_suspicion == NOTHING_IS_SUSPECT
    search.follow(np.arange(1000.0))
    assert search.min_suspicion == pytest.approx(976, abs=1)


def test_a_rare_label_has_more_audits_until_some_of_its_events_have_been_drawn():
    assert [chosen(0.01).audit_rate(events, 2) for events in (1000, 150_000)] == pytest.approx([0.05, 0.01])
    assert chosen(0.01).audit_rate(1000, label_count=100) == 0


def test_the_interval_of_equal_weights_is_the_exact_poisson_one():
    fewest, most = count_interval(np.array([0, 30]), np.array([0, 300]), 10)
    assert [*fewest, *most] == pytest.approx([0, 6.19, 36.89, 87.67], abs=0.01)
