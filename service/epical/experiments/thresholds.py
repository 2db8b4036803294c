"""Figure 1 of the paper: EPICAL and passive learning on one-dimensional thresholds."""

from dataclasses import dataclass
from itertools import product
from random import Random
from statistics import fmean

from epical.paper.epical import epical
from epical.paper.hypotheses import Thresholds
from epical.paper.oracle import EpiphanyOracle

BEST_THRESHOLD = 0.5
EPSILON = 0.05
UNKNOWN_REGIONS = ((0.4, 0.6), (0.7, 0.9))
BETAS = tuple(2.0**-power for power in range(7))
LEARNERS = ("epical", "passive")


@dataclass(frozen=True, slots=True)
class Setting:
    unknown: tuple[float, float]
    learner: str
    beta: float


SETTINGS = tuple(Setting(*values) for values in product(UNKNOWN_REGIONS, LEARNERS, BETAS))


@dataclass(frozen=True, slots=True)
class ThresholdResult(Setting):
    trials: int
    mean_queries: float
    mean_abstentions: float


def measure(setting: Setting, trials: int, seed: int) -> ThresholdResult:
    random = Random(f"{seed} {setting}")
    low, high = setting.unknown
    outcomes = [
        epical(
            Thresholds(),
            EpiphanyOracle(_best_label, [lambda x: low <= x <= high], setting.beta, random),
            EPSILON,
            random,
            passive=setting.learner == "passive",
        )
        for _ in range(trials)
    ]
    return ThresholdResult(
        setting.unknown,
        setting.learner,
        setting.beta,
        trials,
        mean_queries=fmean(outcome.queries for outcome in outcomes),
        mean_abstentions=fmean(outcome.abstentions for outcome in outcomes),
    )


def _best_label(x: float) -> int:
    return 1 if x >= BEST_THRESHOLD else -1
