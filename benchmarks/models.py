"""How many questions does each model family ask, and does it keep the target?

python -m benchmarks.models run FILE [ROW ...]      a row is STREAM:TARGET
python -m benchmarks.models table FILE

Each run is appended to FILE as it ends, and one that is already there is not repeated.
"""

import json
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import typer

from benchmarks.streams import play, stream

ROWS = [
    *("clinc:0.02", "clinc10:0.02", "clinc100:0.05", "agnews:0.05", "letters:0.05", "adult:0.05"),
    *("mnist:0.02", "mnist:0.01", "mnist10:0.02"),
]

app = typer.Typer()


def trial(row: str, model: str, seed: int) -> dict[str, Any]:
    name, target = row.split(":")
    events, start = stream(name), time.process_time()
    run = play(events, events.task({"target_error": float(target), "model": model}), seed)
    seconds, ratio = time.process_time() - start, run.error / float(target)
    return {
        "family": run.status.model,
        "queries": run.status.queries,
        "ratio": ratio,
        "covered": run.covered,
        "seconds": seconds,
    }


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
    print("| Stream | Target | Model | Questions | Within the target | Error / target | Worst | Seconds |")
    for (row, model), runs in sorted(groups.items()):
        name, target = row.split(":")
        ratios = [each["ratio"] for each in runs]
        cells = [
            *(name, f"{float(target):.0%}", model),
            f"{median(each['queries'] for each in runs):,.0f}",
            f"{sum(ratio <= 1 for ratio in ratios)} of {len(runs)}",
            *(f"{median(ratios):.2f}", f"{max(ratios):.2f}"),
            f"{median(each['seconds'] for each in runs):.0f}",
        ]
        print("|", " | ".join(cells), "|")


def _read(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


if __name__ == "__main__":
    app()
