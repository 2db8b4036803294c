"""Tunes each peer by successive halving, and writes the winners to tuned.json.

python -m benchmarks.peers.tune --data mnist.npz
"""

import json
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from math import ceil, log
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import typer

from benchmarks.peers.activeml import ActiveMl
from benchmarks.peers.river_entropy import RiverEntropy
from benchmarks.peers.trial import Data, Peer, load_data, run_trial
from benchmarks.peers.vw import OracularVw, PassiveVw

Options = dict[str, Any]

TUNED = Path(__file__).with_name("tuned.json")
FIRST_SEED = 1000
"""Reported trials use the seeds from 0."""
SLOW_BETA = 0.001


class Search(NamedTuple):
    peer: Callable[..., Peer]
    candidates: list[Options]
    budget: int
    """Queries after which a trial counts as failed, with a perfect oracle."""
    appetite: str
    """The option that sets how much it asks, which is tuned again for the slow oracle."""


def grid(**values: list[Any]) -> list[Options]:
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


OTHER_STRATEGIES = [
    "VariableUncertainty",
    "RandomVariableUncertainty",
    "Split",
    "StreamProbabilisticAL",
    "StreamDensityBasedAL",
]
SEARCHES = {
    "passive VW": Search(
        PassiveVw, grid(loss=["logistic", "squared", "hinge"], rate=[0.125, 0.25, 0.5, 1, 2]), 3000, "rate"
    ),
    "vw --active_cover --oracular": Search(
        OracularVw,
        grid(loss=["logistic"], rate=[0.5, 1, 2, 4], mellowness=[0.003, 0.01, 0.03], warm=[5])
        + grid(loss=["squared"], rate=[0.5, 1], mellowness=[0.01, 0.03, 0.1], warm=[0, 5]),
        2000,
        "mellowness",
    ),
    "river EntropySampler": Search(
        RiverEntropy,
        grid(optimiser=["SGD"], rate=[0.03, 0.1, 0.3], discount=[3, 10, 30, 100], warm=[0, 5])
        + grid(optimiser=["AdaGrad"], rate=[0.1, 0.3], discount=[3, 10, 30, 100], warm=[0, 5]),
        800,
        "discount",
    ),
    "scikit-activeml": Search(
        ActiveMl,
        grid(strategy=["FixedUncertainty"], budget=[0.05, 0.1, 0.2, 0.4], c=[0.1, 1, 10], warm=[1, 5])
        + grid(strategy=OTHER_STRATEGIES, budget=[0.1], c=[1], warm=[1]),
        300,
        "budget",
    ),
}


def best(search: Search, data: Data, candidates: list[Options], wait: int, rounds: list[int]) -> Options:
    """Each round runs more seeds and keeps the best third, by the geometric mean of the queries."""
    budget = search.budget + 10 * wait

    @cache
    def queries(candidate: int, seed: int) -> int:
        build = partial(search.peer, **candidates[candidate])
        return run_trial(build, data, FIRST_SEED + seed, wait, budget).queries or 2 * budget

    alive = list(range(len(candidates)))
    for seeds in rounds:
        scores = {number: geometric_mean(queries(number, seed) for seed in range(seeds)) for number in alive}
        alive.sort(key=scores.__getitem__)
        for number in alive:
            print(
                f"  {seeds} seeds, {wait} abstentions: {scores[number]:.0f} {candidates[number]}", flush=True
            )
        alive = alive[: ceil(len(alive) / 3)]
    return candidates[alive[0]]


def tune(search: Search, data: Data) -> dict[str, Options]:
    perfect = best(search, data, search.candidates, wait=0, rounds=[2, 5, 12])
    values = sorted({candidate[search.appetite] for candidate in search.candidates})
    # Every tuning trial waits the median time for its epiphany, so that luck does not pick the winner.
    median_wait = round(log(2) / SLOW_BETA)
    slow = best(search, data, [perfect | {search.appetite: value} for value in values], median_wait, [1, 3])
    return {"perfect": perfect, "slow": slow}


def main(data: Path = typer.Option(help="mnist.npz"), only: str = "") -> None:  # noqa: B008
    """Tune the peers whose name contains ONLY."""
    tuned = json.loads(TUNED.read_text())
    for name, search in SEARCHES.items():
        if only in name:
            print(name)
            tuned[name] = tune(search, load_data(data))
            TUNED.write_text(json.dumps(tuned, indent=2) + "\n")


if __name__ == "__main__":
    typer.run(main)
