"""The file of results: one line of JSON for each run."""

import json
from collections import defaultdict
from pathlib import Path

from benchmarks.conditions.cells import Cell
from benchmarks.conditions.measures import Figures

Runs = dict[int, Figures]
"""By seed."""
Results = dict[Cell, Runs]


def read(path: Path) -> Results:
    results: Results = defaultdict(dict)
    for line in path.read_text().splitlines():
        figures = json.loads(line)
        results[Cell(*figures.pop("cell").split())][figures.pop("seed")] = figures
    return dict(results)


def append(path: Path, cell: Cell, seed: int, figures: Figures) -> None:
    short = {name: _rounded(value) for name, value in figures.items() if value is not None}
    with path.open("a") as file:
        file.write(json.dumps({"cell": str(cell), "seed": seed, **short}, separators=(",", ":")) + "\n")


def values(runs: Runs, name: str) -> list[float]:
    """Of the runs that have this figure."""
    return [figures[name] for figures in runs.values() if name in figures]


def _rounded(value: object) -> object:
    return float(f"{value:.4g}") if isinstance(value, float) else value
