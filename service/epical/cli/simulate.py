"""`epical simulate`: what a task would have cost on labelled history."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from epical.cli.figures import Json, Plot, print_json, print_table, track
from epical.cli.options import Seed, TaskFile
from epical.cli.summary import model_in_words
from epical.errors import UsageError
from epical.experiments.history import describe, read_history, with_simulated_oracle
from epical.experiments.simulation import Point, Simulation, simulate_history
from epical.task.file import load_task

log = logging.getLogger(__name__)


def simulate(
    file: Annotated[
        Path, typer.Argument(help="CSV, xlsx, Parquet or JSON with true labels, or - for standard input.")
    ],
    task_file: TaskFile,
    truth: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD",
            help="The field with the true label, or one for each question. A perfect oracle answers from it.",
        ),
    ] = None,
    targets: Annotated[
        list[float] | None,
        typer.Option("--target", help="A target to price, such as 0.05. Give it once for each."),
    ] = None,
    seed: Seed = 0,
    plot: Plot = None,
    json: Json = False,
) -> None:
    """On labelled history: what would this have cost, and how wrong would it have been?"""
    simulated, truth_field = with_simulated_oracle(load_task(task_file), truth or ())
    if targets and not simulated.learner.target:
        raise UsageError("--target needs a task whose rule is a target, and not a mellowness or a preset")
    if not all(0 < target < 0.5 for target in targets or ()):
        raise UsageError("--target takes a share above 0 and under 0.5, such as 0.05 for 5%")
    history = read_history(file, simulated, truth_field)
    if rejections := history.batch.rejections:
        log.warning("%d rows are left out, as in %s", len(rejections), describe(rejections[0]))
    if simulated.budget.rate:
        log.warning("budget.rate is ignored: no time passes in a simulation")
    simulation = simulate_history(simulated, history, seed, track, targets or [])
    if json:
        print_json(simulation)
    else:
        _print_tables(simulation)
    if plot:
        from epical.experiments.plots import plot_simulation

        plot_simulation(simulation, plot)


def _print_tables(run: Simulation) -> None:
    cost = f", at a cost of {run.cost:,.2f}" if run.cost else ""
    print_table(
        f"{run.queries:,} queries for {run.events:,} events "
        f"({run.asked_events / run.events:.1%} asked about){cost}. "
        f"Audits: {run.audits:,}. Abstentions: {run.abstentions:,}.",
        ["source", "events", "wrong", "error"],
        (
            [source, f"{count:,}", f"{run.wrong[source]:,}", f"{run.wrong[source] / count:.2%}"]
            for source, count in run.sources.items()
            if count
        ),
    )
    if run.target_error:
        print(
            f"The target is {run.target_error:.2%}. "
            f"The service would have reported at most {run.imputed_error_bound:.2%}.\n"
        )
    if run.targets:
        _print_costs(run)
    print(model_in_words(run.model, run.model_losses), end="\n\n")
    steps = [each * 10**power for power in range(1, 7) for each in (1, 3)]
    print_table(
        f"The model's error on {run.held_out:,} held-out events",
        ["queries", "epical", "passive"],
        (
            [f"{queries:,}", _error_at(run.curve, queries), _error_at(run.passive_curve, queries)]
            for queries in [*(step for step in steps if step < run.queries), run.queries]
        ),
    )
    if run.passive_queries is None:
        print(f"Passive labelling does not reach {run.test_error:.2%}, even with every event.")
    else:
        print(f"Passive labelling reaches {run.test_error:.2%} after {run.passive_queries:,} queries.")


def _print_costs(run: Simulation) -> None:
    is_priced = any(each.cost for each in run.targets)
    print_table(
        "What each target would take",
        ["target", "taken as", "queries", "of events", *["cost"] * is_priced, "true error", "verdict"],
        (
            [
                f"{each.target * 100:g}%",
                "a pool" if each.as_pool else "a stream",
                f"{each.queries:,}",
                f"{each.queries / run.events:.1%}",
                *[f"{each.cost:,.2f}"] * is_priced,
                "" if each.error is None else f"{each.error:.2%}",
                each.verdict or "",
            ]
            for each in run.targets
        ),
    )


def _error_at(curve: list[Point], queries: int) -> str:
    return f"{min(curve, key=lambda point: abs(point.queries - queries)).test_error:.2%}"
