"""How many questions does it take, and is the target kept?

python -m benchmarks.models run FILE [ROW ...]
python -m benchmarks.models table FILE

A row is STREAM:TARGET, and then any of :pool, :cheap for a cheap oracle before the expert, and :all for an
`overall_error`. Each run is appended to FILE as it ends, and one that is already there is not repeated.
"""

import json
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import typer

from benchmarks.streams import Run, Stream, play, play_pool, stream

ROWS = [
    *("clinc:0.02", "clinc10:0.02", "clinc100:0.05", "agnews:0.05", "letters:0.05", "adult:0.05"),
    *("mnist:0.02", "mnist:0.01", "mnist10:0.02"),
]
RARE_LABEL = "urgent"

app = typer.Typer()


def trial(row: str, model: str, seed: int) -> dict[str, Any]:
    name, target, *options = row.split(":")
    events, start = stream(name), time.process_time()
    learner = {"overall_error" if "all" in options else "target_error": float(target), "model": model}
    run = (play_pool if "pool" in options else play)(
        events, events.task(learner, cheap="cheap" in options), seed
    )
    error = len(run.wrong) / len(events.truth) if "all" in options else run.error
    return {
        "family": run.status.model,
        "queries": run.status.oracles["simulated"].queries,
        "votes": run.status.oracles["cheap"].queries if "cheap" in options else 0,
        "ratio": error / float(target),
        "covered": run.covered,
        "confirmed": run.status.error.verdict == "confirmed",
        "seconds": time.process_time() - start,
        **(recall(events, run) if RARE_LABEL in run.status.labels else {}),
    }


def recall(events: Stream, run: Run) -> dict[str, Any]:
    own = [event_id for event_id, label in events.truth.items() if label == RARE_LABEL]
    stated = run.status.labels[RARE_LABEL]
    found = sum(run.records[event_id]["label"] == RARE_LABEL for event_id in own)
    return {"recall": found / len(own), "low": stated.recall_low, "high": stated.recall_high}


@app.command()
def run(
    file: Path,
    rows: Annotated[list[str] | None, typer.Argument()] = None,
    models: Annotated[str, typer.Option(help="Their names, with commas between them.")] = "auto",
    seeds: int = 10,
    first_seed: int = 0,
) -> None:
    for seed, row, model in product(range(first_seed, first_seed + seeds), rows or ROWS, models.split(",")):
        key = {"row": row, "model": model, "seed": seed}
        if not any(key.items() <= result.items() for result in _read(file)):
            line = json.dumps(key | trial(row, model, seed))
            with file.open("a") as results:
                print(line, file=results)


@app.command()
def table(file: Path) -> None:
    groups = defaultdict(list)
    for result in _read(file):
        groups[result["row"], result["model"]].append(result)
    print("| Row | Model | Questions | Votes | Within | Confirmed | Error / target | Worst | Seconds |")
    for (row, model), runs in sorted(groups.items()):
        ratios = [each["ratio"] for each in runs]
        cells = [
            *(row, model),
            *(f"{median(each[key] for each in runs):,.0f}" for key in ("queries", "votes")),
            f"{sum(ratio <= 1 for ratio in ratios)} of {len(runs)}",
            str(sum(each["confirmed"] for each in runs)),
            *(f"{median(ratios):.2f}", f"{max(ratios):.2f}"),
            f"{median(each['seconds'] for each in runs):.0f}",
        ]
        print("|", " | ".join(cells), "|", _recalls(runs) if "recall" in runs[0] else "")


def _recalls(runs: list[dict[str, Any]]) -> str:
    covered = sum(each["low"] <= each["recall"] <= each["high"] for each in runs)
    return (
        f"recall at least {min(each['recall'] for each in runs):.2f}, covered {covered} times by intervals "
        f"of at most {max(each['high'] - each['low'] for each in runs):.2f}; "
        f"at most {max(each['queries'] for each in runs):,} questions"
    )


def _read(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


if __name__ == "__main__":
    app()
