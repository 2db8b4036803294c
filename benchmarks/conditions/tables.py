"""Results as Markdown."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from benchmarks.conditions.measures import FORECAST_PERCENTS, Figures
from benchmarks.conditions.results import Results, Runs, values

_HEADER = (
    *("Cell", "Seeds", "Answers", "Fewest to most", "Error", "Worst", "Whole table"),
    *("Kept", "Verdict", "Bound", "Held", "Forecast / truth"),
)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = ("| " + " | ".join(cells) + " |" for cells in (header, *rows))
    return "\n".join([head, "|---" * len(header) + "|", *body])


def overview(results: Results) -> str:
    """Medians over the seeds, and then every run that failed or made a false claim."""
    ended = {
        cell: {seed: figures for seed, figures in runs.items() if "failure" not in figures}
        for cell, runs in results.items()
    }
    faults = [
        f"- {cell}, seed {seed}: {fault}"
        for cell, runs in results.items()
        for seed, figures in runs.items()
        for fault in _faults(figures)
    ]
    rows = ([str(cell), *_row(runs)] for cell, runs in ended.items() if runs)
    return "\n".join(
        [table(_HEADER, rows), "", f"Failures and claims that the truth refutes: {len(faults)}.", *faults]
    )


def medians(results: Results, names: Sequence[str]) -> str:
    rows = ([str(cell), *(_median(runs, name, ".5g") for name in names)] for cell, runs in results.items())
    return table(["Cell", *names], rows)


def _row(runs: Runs) -> list[str]:
    answers, errors = values(runs, "answers"), values(runs, "error")
    verdicts = Counter(figures["verdict"] for figures in runs.values())
    forecasts = [_median(runs, f"forecast_{percent}", ".1f") for percent in FORECAST_PERCENTS]
    return [
        str(len(runs)),
        _median(runs, "answers", ",.0f"),
        f"{min(answers):,} to {max(answers):,}",
        _median(runs, "error", ".2%"),
        f"{max(errors):.2%}" if errors else "-",
        _median(runs, "table_error", ".2%"),
        str(sum(values(runs, "kept"))),
        ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())),
        _median(runs, "bound", ".1%"),
        str(sum(values(runs, "always_held"))),
        "-" if set(forecasts) == {"-"} else " / ".join(forecasts),
    ]


def _median(runs: Runs, name: str, form: str) -> str:
    numbers = values(runs, name)
    return format(median(numbers), form) if numbers else "-"


def _faults(figures: Figures) -> Iterator[str]:
    if "failure" in figures:
        yield figures["failure"]
        return
    if figures["lost"]:
        yield f"{figures['lost']:,} rows have no record"
    if figures["verdict"] == ("violated" if figures["kept"] else "confirmed"):
        yield f"`{figures['verdict']}`, with a true error of {figures.get('error', 0):.2%}"
    if not figures["bound_held"]:
        yield f"the bound ended at {figures['bound']:.2%}, under the true error of {figures['error']:.2%}"
    elif not figures["always_held"]:
        yield "the bound was under the true error for a time"
