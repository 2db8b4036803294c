"""Queries to 4% test error on MNIST, 5 against the rest: Epical beside other stream active learners.

python -m benchmarks.fewest_queries --data mnist.npz
"""

import json
from functools import partial
from math import log
from pathlib import Path
from typing import Annotated, Literal

import typer

from benchmarks.peers.trial import Outcome, load_data, run_trial
from benchmarks.peers.tune import SEARCHES, SLOW_BETA, TUNED
from benchmarks.waiting_oracle import WaitingSettings
from epical.cli.figures import print_table, track
from epical.experiments import mnist
from epical.experiments.parallel import parallel_map
from epical.experiments.quantiles import Spread, shown
from epical.experiments.query_count import count_queries

BETAS = {"perfect": 1.0, "slow": SLOW_BETA}
GOLDEN_RATIO = (1 + 5**0.5) / 2


def trial(data: Path, learner: str, oracle: str, mellowness: float, seed: int) -> Outcome:
    abstentions = wait(BETAS[oracle], seed)
    if learner == "Epical":
        task = mnist.digit_task({"mellowness": mellowness}, "3", 1)
        waiting = WaitingSettings(**task.oracles[0].model_dump(), wait=abstentions)
        task, data_set = task.model_copy(update={"oracles": [waiting]}), mnist.five_against_the_rest(data)[0]
        result = count_queries(task, data_set, seed, mnist.TEST_ERROR, mnist.BUDGET)
        return Outcome(result.queries, result.abstentions)
    build = partial(SEARCHES[learner].peer, **json.loads(TUNED.read_text())[learner][oracle])
    return run_trial(build, load_data(data), seed, abstentions, mnist.BUDGET)


def wait(beta: float, seed: int) -> int:
    """Abstentions before the epiphany. Any run of seeds covers their geometric distribution evenly."""
    return 0 if beta == 1 else int(log((0.5 + seed * GOLDEN_RATIO) % 1) / log(1 - beta))


def row(learner: str, outcomes: list[Outcome]) -> list[str]:
    spread = Spread.of([outcome.queries for outcome in outcomes])
    # Abstentions are mostly the luck of the draw, so the queries that got a label are shown by themselves.
    answers = Spread.of([queries and queries - abstentions for queries, abstentions in outcomes])
    figures = [*(spread.quantiles[percent] for percent in (25, 50, 75, 95)), spread.worst, answers.median]
    return [learner, str(spread.trials), *map(shown, figures), str(spread.failures)]


def main(
    data: Annotated[Path, typer.Option(help="mnist.npz")],
    only: Annotated[str, typer.Option(help="Run the learners whose name contains this.")] = "",
    oracle: Annotated[Literal["perfect", "slow", "both"], typer.Option()] = "both",
    trials: int = 100,
    slow_peer_trials: Annotated[int, typer.Option(help="Trials of a peer with the slow oracle.")] = 100,
    mellowness: float = mnist.MELLOWNESS,
    seed: int = 0,
    jobs: int = 1,
) -> None:
    for kind in BETAS if oracle == "both" else [oracle]:
        rows = []
        for learner in filter(lambda name: only in name, ["Epical", *SEARCHES]):
            count = slow_peer_trials if kind == "slow" and learner != "Epical" else trials
            run = partial(trial, data, learner, kind, mellowness)
            rows.append(row(learner, list(track(parallel_map(run, range(seed, seed + count), jobs), count))))
        header = ["learner", "trials", "25th", "median", "75th", "95th", "worst", "median answers", "failed"]
        print_table(f"U = 3, beta = {BETAS[kind]:g}", header, rows)


if __name__ == "__main__":
    typer.run(main)
