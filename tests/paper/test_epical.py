"""Section 3 of the paper, claim by claim."""

from math import log
from random import Random
from statistics import fmean

import numpy as np
import pytest

from epical.paper.epical import epical
from epical.paper.hypotheses import FiniteClass, Thresholds
from epical.paper.oracle import EpiphanyOracle

EPSILON = 0.05
DELTA = 0.2
CELLS = 50
CELL = np.arange(CELLS)
UNIFORM = np.full(CELLS, 1 / CELLS)


def signs(rows):
    return np.where(rows, 1, -1).astype(np.int8)


THRESHOLDS = FiniteClass(signs([a <= CELL for a in range(CELLS + 1)]), UNIFORM)
INTERVALS = FiniteClass(
    signs([(a <= CELL) & (b > CELL) for a in range(CELLS) for b in range(a + 1, CELLS + 1)]), UNIFORM
)
MIDDLE = THRESHOLDS.predictions[CELLS // 2]


def run(hypotheses, best, unknown, beta, seed, **options):
    random = Random(seed)
    oracle = EpiphanyOracle(lambda x: int(best[x]), [unknown.__contains__], beta, random)
    return epical(hypotheses, oracle, EPSILON, random, **options)


@pytest.mark.parametrize("hypotheses", [THRESHOLDS, INTERVALS], ids=["thresholds", "intervals"])
def test_the_best_hypothesis_stays_and_every_survivor_is_within_epsilon(hypotheses):
    abstentions = 0
    for seed in range(50):
        best = Random(seed).choice(hypotheses.predictions)
        outcome = run(hypotheses, best, range(10, 40), 0.1, seed)
        errors = (outcome.version_space.predictions != best) @ UNIFORM
        assert errors.min() == 0
        assert errors.max() <= EPSILON
        abstentions += outcome.abstentions
    assert abstentions > 100


def test_every_query_is_in_the_disagreement_region_and_an_abstention_changes_nothing():
    random = Random(0)
    oracle = EpiphanyOracle(lambda x: 1 if x >= 0.5 else -1, [lambda x: 0.4 <= x <= 0.6], 0.02, random)
    answered = {-1: [0.0], 1: [1.0], None: []}

    def watched(x):
        assert max(answered[-1]) < x < min(answered[1])
        label = oracle(x)
        answered[label].append(x)
        return label

    outcome = epical(Thresholds(), watched, EPSILON, random)
    assert outcome.version_space == Thresholds(max(answered[-1]), min(answered[1]))
    assert outcome.abstentions == len(answered[None]) > 0


@pytest.mark.parametrize("beta", [1 / 4, 1 / 16])
def test_lemma_2_bounds_the_abstentions_and_is_nearly_tight_when_everything_is_unknown(beta):
    counts = [run(THRESHOLDS, MIDDLE, range(CELLS), beta, seed).abstentions for seed in range(1500)]
    over = fmean(count > log(4 / DELTA) / beta for count in counts)
    assert DELTA / 16 < over <= DELTA / 4


@pytest.mark.parametrize("unknown", [range(20, 30), range(35, 45), range(CELLS)])
def test_theorem_1_bounds_the_queries(unknown):
    beta, theta, dimension = 1 / 16, 2, 1

    def cal_bound(epsilon):
        return theta * (dimension * log(theta) + log(4 / DELTA * log(1 / epsilon))) * log(1 / epsilon)

    bound = cal_bound(EPSILON) + cal_bound(EPSILON / 2) + 3 / beta * log(4 / DELTA)
    queries = [run(THRESHOLDS, MIDDLE, unknown, beta, seed).queries for seed in range(200)]
    assert fmean(count > bound for count in queries) <= DELTA


def test_the_price_of_an_epiphany_is_about_one_over_beta_at_the_boundary_and_nothing_away_from_it():
    def excess(unknown, beta):
        slow, perfect = (
            fmean(run(THRESHOLDS, MIDDLE, unknown, rate, seed).queries for seed in range(400))
            for rate in (beta, 1)
        )
        return slow - perfect

    assert excess(range(20, 30), 1 / 32) == pytest.approx(32, rel=0.25)
    assert excess(range(35, 45), 0) < 1.5


def test_passive_learning_needs_more_queries():
    active, passive = (
        fmean(run(THRESHOLDS, MIDDLE, range(20, 30), 0.25, seed, passive=mode).queries for seed in range(100))
        for mode in (False, True)
    )
    assert passive > 3 * active


def test_an_epiphany_is_for_good_and_for_one_region_only():
    oracle = EpiphanyOracle(lambda x: 1, [lambda x: x == "a", lambda x: x == "b"], 0.01, Random(0))
    assert oracle("known") == 1
    while oracle("a") is None:
        pass
    assert [oracle("a") for _ in range(100)] == [1] * 100
    assert oracle("b") is None
