"""`epical reproduce`: the experiments of "Active Learning with Oracle Epiphany"."""

from collections.abc import Collection
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from epical.cli.figures import Json, Plot, print_json, print_table, track
from epical.cli.options import Seed
from epical.cores import core_count
from epical.errors import UsageError
from epical.experiments import mnist, thresholds
from epical.experiments.digits import download_mnist, load_mnist
from epical.experiments.parallel import parallel_map
from epical.experiments.quantiles import PERCENTS, shown

app = typer.Typer(help="Run the paper's experiments.", no_args_is_help=True)

Trials = Annotated[int, typer.Option(min=1, max=1_000_000, help="Trials of each setting.")]
Jobs = Annotated[int, typer.Option(min=1, max=256, help="Processes to run at once.")]

# Each process holds its own copy of MNIST.
DEFAULT_JOBS = min(core_count(), 4)


@app.command("thresholds")
def reproduce_thresholds(
    trials: Trials = 10_000, seed: Seed = 0, jobs: Jobs = DEFAULT_JOBS, plot: Plot = None, json: Json = False
) -> None:
    """Figure 1: EPICAL and passive learning on one-dimensional thresholds."""
    measure = partial(thresholds.measure, trials=trials, seed=seed)
    results = list(track(parallel_map(measure, thresholds.SETTINGS, jobs), len(thresholds.SETTINGS)))
    if json:
        print_json(results)
    else:
        print_table(
            f"Mean queries until the disagreement region is at most {thresholds.EPSILON} wide, by beta",
            ["U", "learner", "1", *(f"1/{1 / beta:g}" for beta in thresholds.BETAS[1:])],
            (
                [str(list(unknown)), learner, *(f"{result.mean_queries:.1f}" for result in row)]
                for (unknown, learner), row in groupby(results, lambda each: (each.unknown, each.learner))
            ),
        )
    if plot:
        from epical.experiments.plots import plot_thresholds

        plot_thresholds(results, plot)


@app.command("mnist")
def reproduce_mnist(
    data: Annotated[Path | None, typer.Option(help="mnist.npz. By default it is downloaded once.")] = None,
    unknown: Annotated[
        list[str] | None, typer.Option(help=f"Only this region: {', '.join(mnist.UNKNOWN_REGIONS)}.")
    ] = None,
    beta: Annotated[list[float] | None, typer.Option(help="Only this chance of an epiphany.")] = None,
    learner: Annotated[
        list[str] | None, typer.Option(help=f"Only this learner: {', '.join(mnist.LEARNERS)}.")
    ] = None,
    trials: Trials = 100,
    seed: Seed = 0,
    jobs: Jobs = DEFAULT_JOBS,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """Figures 2 to 5: queries to 4% test error on MNIST, 5 against the rest.

    The whole grid takes hours. --unknown, --beta and --learner narrow it, and each may be repeated.
    """
    regions = _chosen("--unknown", unknown, mnist.UNKNOWN_REGIONS)
    learners = _chosen("--learner", learner, mnist.LEARNERS)
    betas = sorted(set(beta or mnist.BETAS), reverse=True)
    if not all(0 <= each <= 1 for each in betas):
        raise UsageError("--beta must be between 0 and 1")
    data = data or download_mnist()
    load_mnist(data)  # A wrong file is refused before any process starts.
    results = mnist.reproduce_mnist(data, regions, betas, learners, range(seed, seed + trials), jobs, track)
    if json:
        print_json(results)
    else:
        print_table(
            f"Queries to 4% test error, in {trials} trials (never: not within {mnist.BUDGET:,})",
            ["U", "beta", "learner", *(f"{percent}th" for percent in PERCENTS), "failed"],
            map(_mnist_row, results),
        )
    if plot:
        from epical.experiments.plots import plot_mnist

        plot_mnist(results, plot)


def _chosen(option: str, given: list[str] | None, known: Collection[str]) -> list[str]:
    for name in given or ():
        if name not in known:
            raise UsageError(f"{option} {name}: choose from {', '.join(known)}")
    return list(dict.fromkeys(given or known))


def _mnist_row(result: mnist.MnistResult) -> list[str]:
    quantiles = map(shown, result.queries.quantiles.values())
    return [result.unknown, f"{result.beta:g}", result.learner, *quantiles, str(result.queries.failures)]
