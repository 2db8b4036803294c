import numpy as np
import pytest

from epical.control.trust import Trust, Vote, Votes, weigh_votes
from epical.label_space import OneHot

ROWS = 900


def cast(labels, confidence=np.nan, source="cheap"):
    return Votes(
        np.full(len(labels), source), np.array(labels), np.zeros(len(labels)) + confidence, OneHot(3)
    )


def unsure(rows):
    return np.full((rows, 3), 1 / 3)


def fitted(chances, confidences=np.nan):
    """Its votes name each label in turn, and the reference agrees with those chances."""
    trust, votes = Trust.new(3), cast(np.arange(ROWS) % 3, confidences)
    trust.comparisons = ROWS
    trust.fit(votes, votes.odds(unsure(ROWS)), np.random.default_rng(0).random(ROWS) < chances)
    return trust


def chances_of(trust, votes):
    return trust.weigh(votes, unsure(len(votes.labels)))[np.arange(len(votes.labels)), votes.labels]


def test_a_new_source_is_worth_nothing():
    assert Trust.new(3).weigh(cast([2], 1.0), np.array([[0.7, 0.2, 0.1]]))[0] == pytest.approx(
        [0.7, 0.2, 0.1]
    )


def test_a_source_is_believed_for_the_labels_that_it_gets_right():
    trust = fitted(np.tile([0.95, 0.6, 0.1], ROWS // 3))
    assert chances_of(trust, cast([0, 1, 2])) == pytest.approx([0.95, 0.6, 0.1], abs=0.06)


@pytest.mark.parametrize(("chances", "expected"), [([0.5, 0.99], [0.5, 0.99]), ([0.7, 0.7], [0.7, 0.7])])
def test_confidences_count_as_far_as_they_have_been_true(chances, expected):
    trust = fitted(np.tile(chances, ROWS // 2), np.tile([0.5, 0.99], ROWS // 2))
    assert chances_of(trust, cast([0, 0], np.array([0.5, 0.99]))) == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize(("chance", "adds_nothing"), [(1 / 3, True), (0.8, False)])
def test_a_source_that_guesses_comes_to_be_passed_over(chance, adds_nothing):
    trust, votes = fitted(chance), cast([0, 1, 2])
    for _ in range(300):
        trust.note(votes, votes.odds(unsure(3)))
    assert trust.adds_nothing is adds_nothing


def test_each_row_is_weighed_by_its_own_source():
    votes = Votes.of([Vote("good", 1, None), None, Vote("bad", 1, None), Vote("gone", 1, None)], OneHot(3))
    weighed = weigh_votes({"good": fitted(0.9), "bad": fitted(0.1)}, votes, probabilities := unsure(4))
    assert weighed.tolist() == [True, False, True, False]
    assert probabilities[:, 1] == pytest.approx([0.9, 1 / 3, 0.1, 1 / 3], abs=0.05)
    assert probabilities.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(("fitted_at", "due_at"), [(0, 3), (1000, 1053), (1_000_000, 1_000_253)])
def test_fits_grow_rarer_but_never_stop(fitted_at, due_at):
    weights = Trust.new(3).weights
    assert [Trust(weights, each, fitted_at).wants_fit for each in (due_at - 1, due_at)] == [False, True]
