"""Section 4 and appendix B of the paper, claim by claim.

With the paper's constants nothing is imputed for thousands of rounds, so the runs are long.
"""

from collections import Counter
from dataclasses import dataclass, field
from math import log, sqrt
from random import Random

import numpy as np
import pytest

from epical.paper.oracle import EpiphanyOracle
from epical.paper.oracular import C1, C2, OracularEpical, eta

DELTA = 0.1
ROUNDS = 60_000
CELLS = 20
THRESHOLDS = np.where(np.arange(CELLS) >= np.arange(CELLS + 1)[:, None], 1, -1).astype(np.int8)
BEST = CELLS // 2
THETA = 2
UNKNOWN = (range(8, 12), range(16, 18))


@dataclass
class Run:
    noise: float
    beta: float
    learner: OracularEpical
    sources: Counter = field(default_factory=Counter)
    broken: set = field(default_factory=set)
    """The claims that failed in some round."""
    smallest_regret_bound: float = 1.0
    late_queries: int = 0


@pytest.fixture(scope="module", params=[(0.0, 0.05), (0.02, 1.0), (0.02, 0.01)], ids=str)
def run(request):
    noise, beta = request.param
    random = Random(1)
    learner = OracularEpical(THRESHOLDS, DELTA)
    run = Run(noise, beta, learner)
    regrets = (THRESHOLDS[BEST] != THRESHOLDS).mean(axis=1) * (1 - 2 * noise)

    def noisy_label(x):
        return int(THRESHOLDS[BEST, x]) * (-1 if random.random() < noise else 1)

    oracle = EpiphanyOracle(noisy_label, [region.__contains__ for region in UNKNOWN], beta, random)
    for t in range(1, ROUNDS + 1):
        x = random.randrange(CELLS)
        by_erm = learner.disagrees_by_erm(x)
        source, label = learner.observe(x, oracle)
        regret_bound = 4 * best_threshold(learner, noise)
        claims = {
            "best stays": learner.version_space[BEST],
            "favourable bias": source != "imputed" or label == THRESHOLDS[BEST, x],
            "regret": regrets[learner.version_space].max() <= regret_bound,
            "erm test": by_erm == (source != "imputed"),
        }
        run.broken.update(claim for claim, holds in claims.items() if not holds)
        run.sources[source] += 1
        run.smallest_regret_bound = min(run.smallest_regret_bound, regret_bound)
        run.late_queries += t > ROUNDS - 10_000 and source != "imputed"
    return run


def best_threshold(learner, noise):
    """Δ*_t of Theorem 5."""
    eta_t = eta(learner.t, len(learner.predictions), DELTA)
    return C1 * sqrt(eta_t * noise) + C2 * (eta_t + learner.b_t)


def test_the_constants_are_the_papers():
    assert [C1, round(C2, 6)] == [4, 13.898979]
    assert eta(0, 10, 0.1) == 1
    assert eta(1000, 10, 0.1) == pytest.approx(0.202936, abs=1e-5)


def test_the_run_imputes_and_its_version_space_shrinks(run):
    assert run.sources["imputed"] > ROUNDS / 3
    assert run.learner.version_space.sum() <= 7
    assert (run.sources["abstained"] > 0) == (run.beta < 1)
    assert run.learner.b_t == run.sources["abstained"] / ROUNDS


def test_theorem_5_the_best_hypothesis_stays_in_the_version_space(run):
    assert "best stays" not in run.broken


def test_every_imputed_label_agrees_with_the_best_hypothesis(run):
    assert "favourable bias" not in run.broken


def test_theorem_5_bounds_the_regret_of_the_version_space(run):
    assert "regret" not in run.broken
    assert run.learner.erm == BEST
    if run.noise == 0:
        assert run.smallest_regret_bound < 0.5, "the bound must rule out some hypothesis"


def test_appendix_b_the_erm_test_makes_the_same_decisions(run):
    assert "erm test" not in run.broken


def test_equation_48_bounds_the_abstentions(run):
    regions = len(UNKNOWN)
    assert run.learner.abstentions <= regions / run.beta * log(4 * regions / DELTA)


def test_theorem_6_bounds_the_queries(run):
    """Equation 38 bounds the chance of a query in each round, and the theorem is its sum."""
    late = OracularEpical(THRESHOLDS, DELTA)
    late.t, late.abstentions = ROUNDS - 10_000, run.learner.abstentions
    chance = THETA * (4 * best_threshold(late, run.noise) + 2 * run.noise)
    assert run.late_queries / 10_000 <= min(chance, 0.4)
    if run.noise == 0:
        assert chance < 1, "the bound must say something"


def test_b_t_keeps_the_best_hypothesis_when_abstentions_hide_its_advantage():
    # The best hypothesis is wrong on cell 0 (30%). Its rival is wrong on cell 1 (70%), which is unknown.
    learner = OracularEpical(np.array([[1, 1], [-1, -1]], np.int8), DELTA)
    random = Random(0)
    oracle = EpiphanyOracle(lambda x: 1 if x else -1, [lambda x: x == 1], 0, random)
    for _ in range(20_000):
        learner.observe(int(random.random() < 0.7), oracle)
    assert learner.erm == 1
    assert learner.mistakes[0] / learner.t > learner.threshold - C2 * learner.b_t
    assert learner.version_space[0]
