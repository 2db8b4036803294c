"""Which figures have moved since an earlier result, by more than the seeds' spread can explain."""

from collections.abc import Iterator
from math import sqrt
from statistics import fmean, geometric_mean, variance

from benchmarks.conditions.results import Results, Runs, values
from benchmarks.conditions.tables import table

STANDARD_ERRORS = 3
MIN_SEEDS = 3
_NOT_COMPARED = {"seconds", "verdict", "obstacle", "failure"}


def has_moved(before: list[float], now: list[float]) -> bool:
    """Whether the means are over three standard errors apart. Yes and no count as 1 and 0."""
    standard_error = sqrt(variance(before) / len(before) + variance(now) / len(now))
    return abs(fmean(now) - fmean(before)) > STANDARD_ERRORS * standard_error + 1e-9


def moves(before: Runs, now: Runs) -> Iterator[tuple[str, str, str]]:
    """Each figure's name, and what it was and is. One that every run has gained or lost has moved too."""
    before, now = _as_numbers(before), _as_numbers(now)
    names = dict.fromkeys(name for runs in (before, now) for figures in runs.values() for name in figures)
    for name in names:
        old, new = values(before, name), values(now, name)
        is_gained_or_lost = (len(old), len(new)) in ((0, len(now)), (len(before), 0))
        if is_gained_or_lost or (min(len(old), len(new)) >= MIN_SEEDS and has_moved(old, new)):
            yield name, _in_words(old), _in_words(new)


def comparison(before: Results, now: Results) -> str:
    shared = [cell for cell in now if min(len(now[cell]), len(before.get(cell, ()))) >= MIN_SEEDS]
    rows = [[str(cell), *move] for cell in shared for move in moves(before[cell], now[cell])]
    lines = [
        f"{len(shared)} of {len(now)} cells have {MIN_SEEDS} seeds or more in both results. "
        f"Figures that moved beyond the seeds' spread: {len(rows)}."
    ]
    answers = [(values(before[cell], "answers"), values(now[cell], "answers")) for cell in shared]
    if ratios := [fmean(new) / fmean(old) for old, new in answers if any(old) and any(new)]:
        lines.append(f"A cell takes {geometric_mean(ratios):.3f} times its earlier answers (geometric mean).")
    if rows:
        lines += ["", table(["Cell", "Figure", "Mean before (range)", "Mean now (range)"], rows)]
    return "\n".join(lines)


def _as_numbers(runs: Runs) -> Runs:
    return {
        seed: {name: value for name, value in figures.items() if name not in _NOT_COMPARED}
        | {"confirmed": figures.get("verdict") == "confirmed", "failed": "failure" in figures}
        for seed, figures in runs.items()
    }


def _in_words(numbers: list[float]) -> str:
    return f"{fmean(numbers):.5g} ({min(numbers):.5g} to {max(numbers):.5g})" if numbers else "none"
