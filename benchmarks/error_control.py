"""Is the target kept, at what cost, and does the reported bound cover the true error?

python -m benchmarks.error_control [ROW ...]      a row is STREAM:TARGET or STREAM:TARGET:DELAY
"""

from functools import partial
from statistics import median
from typing import Annotated, NamedTuple

import typer

from benchmarks.streams import play, stream
from epical.experiments.parallel import parallel_map

ROWS = ["clinc:0.02:1000", "mnist:0.02:1000"]


class Trial(NamedTuple):
    queries: int
    imputed: int
    error: float
    bound: float
    covered: bool


def trial(name: str, target: float, delay: int, share: float | None, model: str, seed: int) -> Trial:
    events = stream(name)
    task = events.task(
        {"target_error": target, "model": model}, {"delay_events": delay}, budget={"share": share}
    )
    run = play(events, task, seed)
    return Trial(run.status.queries, run.sources["imputed"], run.error, run.status.error.bound, run.covered)


def main(
    rows: Annotated[list[str] | None, typer.Argument()] = None,
    share: Annotated[float | None, typer.Option(help="A budget, as a share of events.")] = None,
    model: str = "auto",
    seeds: int = 30,
    first_seed: int = 0,
    jobs: int = 2,
) -> None:
    played = range(first_seed, first_seed + seeds)
    print(
        "| Stream | Target | Delay | Queries | Imputed | Within | Error / target | Worst | Covered | Bound |"
    )
    for row in rows or ROWS:
        name, target, delay = [*row.split(":"), "0"][:3]
        trials = list(
            parallel_map(partial(trial, name, float(target), int(delay), share, model), played, jobs)
        )
        ratios = [each.error / float(target) for each in trials]
        cells = [
            name,
            f"{float(target):.0%}",
            f"{int(delay):,}",
            f"{median(each.queries for each in trials):,.0f}",
            f"{median(each.imputed for each in trials):,.0f}",
            f"{sum(ratio <= 1 for ratio in ratios)} of {seeds}",
            f"{median(ratios):.2f}",
            f"{max(ratios):.2f}",
            f"{sum(each.covered for each in trials)} of {seeds}",
            f"{median(each.bound for each in trials):.1%}",
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    typer.run(main)
