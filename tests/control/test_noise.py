from random import Random

import pytest

from epical.control.noise import Noise
from epical.control.target import Target
from epical.label_space import OneHot


def measured(slip_rate, model_error=0.02, answers=4000, share=1.0):
    """Of two labels. A `share` of the rows gets slips, and each contradiction is settled."""
    noise, random = Noise(), Random(0)
    for _ in range(answers):
        truth, rate = random.random() < model_error, slip_rate * (random.random() < share)
        said = [int(truth != (random.random() < rate))]
        noise.add_answer(is_watched=True)
        while said[0] and abs(2 * sum(said) - len(said)) < 2:
            said.append(int(truth != (random.random() < rate)))
        if said[0]:
            noise.add_doubt(said, OneHot(2), is_watched=True)
    return noise


@pytest.mark.parametrize("model_error", [0.0, 0.1])
def test_the_slip_rate_is_found_whatever_the_models_error(model_error):
    noise = measured(0.06, model_error)
    assert noise.slip_rate == pytest.approx(0.06, abs=0.015)
    assert not noise.exceeds(Target(0.02, None))


def test_the_repeats_are_foreseen():
    """A contradiction takes one, and a slip about three."""
    assert measured(0, model_error=0.1).repeats_per_answer == pytest.approx(0.1, abs=0.015)
    assert measured(0.05, model_error=0).repeats_per_answer == pytest.approx(0.15, abs=0.025)


def test_people_who_are_split_on_a_tenth_of_the_rows_put_a_tight_target_out_of_reach():
    noise = measured(0.5, share=0.1)
    assert (noise.exceeds(Target(0.02, None)), noise.exceeds(Target(0.1, None))) == (True, False)
    assert [pair for pair, _ in noise.confused()] == [[[0], [1]]]


def test_an_oracle_that_stands_by_its_answers_is_doubted_ever_less():
    steady = measured(0)
    assert (steady.slip_rate, steady.confused()) == (0, [])
    assert 10 * steady.doubted_chance < Noise().doubted_chance < measured(0.05).doubted_chance


def test_a_few_disputes_do_not_put_a_target_out_of_reach():
    noise = Noise(answers=20, slips=3, watched=20, watched_slips=3, doubts=3, splits=3, disputes=3)
    assert noise.slip_rate > 0.1
    assert not noise.exceeds(Target(0.02, None))
