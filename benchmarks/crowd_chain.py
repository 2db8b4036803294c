"""On CLINC150, a crowd of 80%-accurate workers backed by an expert, beside the expert alone."""

from statistics import mean
from typing import Annotated

import typer

from benchmarks.streams import play, stream
from epical.cli.figures import print_table
from epical.task.schema import Task

TARGET_ERROR = 0.02
CROWD = {"kind": "simulated_crowd", "name": "crowd", "region": "group", "accuracy": [0.8], "vote_cost": 1}
EXPERT = {"kind": "simulated", "name": "expert", "region": "group"}
CHAINS = {
    "expert alone": [EXPERT],
    "crowd, then expert": [CROWD, EXPERT],
}


def trial(oracles, seed):
    """The expert is always right, so an error against the truth is one against the expert."""
    events = stream("clinc")
    table = dict(events.task({"target_error": TARGET_ERROR})) | {"oracles": oracles}
    run = play(events, Task.model_validate(table), seed)
    queried = [record for record in run.records.values() if record["source"] == "queried"]
    crowd = run.status.oracles.get("crowd")
    return {
        "error": run.error,
        "queried error": mean(record["label"] != events.truth[record["id"]] for record in queried),
        "expert": run.status.oracles["expert"].queries,
        "crowd": crowd.queries if crowd else 0,
        "votes": crowd.cost if crowd else 0,
    }


def main(
    seeds: int = 5,
    votes_an_answer: Annotated[float, typer.Option(help="The expert's price, in votes.")] = 20,
) -> None:
    rows, baseline = [], None
    for name, oracles in CHAINS.items():
        runs = [trial(oracles, seed) for seed in range(seeds)]
        means = {key: mean(run[key] for run in runs) for key in runs[0]}
        cost = means["expert"] * votes_an_answer + means["votes"]
        baseline = baseline or (cost, means["expert"])
        break_even = f"{means['votes'] / saved:.1f}" if (saved := baseline[1] - means["expert"]) > 0 else "-"
        errors = (means["error"], max(run["error"] for run in runs), means["queried error"])
        counts = (means["expert"], means["crowd"], means["votes"])
        rows.append(
            [
                name,
                *(f"{e:.2%}" for e in errors),
                *(f"{n:,.0f}" for n in counts),
                f"{cost / baseline[0]:.0%}",
                break_even,
            ]
        )
    header = [
        "chain",
        "imputed error",
        "worst",
        "queried error",
        "expert",
        "crowd",
        "votes",
        "cost",
        "break-even",
    ]
    print_table(f"Means of {seeds} runs; an expert's answer costs {votes_an_answer:g} votes", header, rows)


if __name__ == "__main__":
    typer.run(main)
