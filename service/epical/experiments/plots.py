"""The figures of `reproduce` and `simulate`. Needs the `plots` extra."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from epical.experiments.costs import Cost
from epical.experiments.mnist import BUDGET, MnistResult
from epical.experiments.simulation import Simulation
from epical.experiments.thresholds import ThresholdResult

# Told apart by shape as well as colour.
STYLES = {"epical": ("#0072B2", "o"), "paper": ("#D55E00", "^"), "passive": ("#666666", "s")}
STYLES |= {"stream": STYLES["epical"], "pool": ("#009E73", "D")}


def plot_thresholds(results: Sequence[ThresholdResult], path: Path) -> None:
    figure = Figure((12, 3.8), layout="constrained")
    *panels, excess_panel = figure.subplots(1, 3)
    for panel, (unknown, in_region) in zip(panels, groupby(results, lambda r: r.unknown), strict=True):
        for learner, group in groupby(in_region, lambda result: result.learner):
            waits, queries = zip(*((1 / result.beta, result.mean_queries) for result in group), strict=True)
            _line(panel, learner, waits, queries)
            if learner == "epical" and panel is panels[0]:
                _line(excess_panel, learner, waits, [each - queries[0] for each in queries])
                excess_panel.set(title=f"Excess over β = 1, U = {list(unknown)}", xlabel="1 / β")
        panel.set_xscale("log", base=2)
        panel.set(title=f"U = {list(unknown)}", xlabel="1 / β", ylabel="mean queries", ylim=(0, None))
    panels[0].legend()
    figure.savefig(path)


def plot_mnist(results: Sequence[MnistResult], path: Path) -> None:
    """A column for each unknown region: the median with its quartiles, then the tails."""
    regions = list(dict.fromkeys(result.unknown for result in results))
    betas = list(dict.fromkeys(result.beta for result in results))
    figure = Figure((1 + 4 * len(regions), 9), layout="constrained")
    rows = figure.subplots(3, len(regions), squeeze=False, sharex=True, sharey=True)
    for panels, percent in zip(rows, (50, 85, 95), strict=True):
        for panel, region in zip(panels, regions, strict=True):
            _quantile_panel(panel, [result for result in results if result.unknown == region], percent)
            panel.set_xticks(range(len(betas)), [f"{beta:g}" for beta in betas])
            panel.set(title=f"U = {region}: {percent}th percentile", yscale="log")
    rows[0, 0].legend()
    figure.supxlabel("β")
    figure.supylabel(f"queries to 4% test error (dotted: not within {BUDGET:,})")
    figure.savefig(path)


def _quantile_panel(panel: Axes, results: Sequence[MnistResult], percent: int) -> None:
    panel.axhline(BUDGET, color="black", linestyle=":", linewidth=1)
    for learner in dict.fromkeys(result.learner for result in results):
        spreads = [result.queries for result in results if result.learner == learner]
        line, low, high = ([each.quantiles[p] or BUDGET for each in spreads] for p in (percent, 25, 75))
        _line(panel, learner, range(len(line)), line)
        if percent == 50:
            panel.fill_between(range(len(line)), low, high, color=STYLES[learner][0], alpha=0.15, linewidth=0)


def plot_simulation(simulation: Simulation, path: Path) -> None:
    figure = Figure((12 if simulation.targets else 7, 4.5), layout="constrained")
    panel, *others = figure.subplots(1, 1 + bool(simulation.targets), squeeze=False)[0]
    if others:
        _cost_panel(others[0], simulation.targets)
    for learner, curve in (("epical", simulation.curve), ("passive", simulation.passive_curve)):
        _line(panel, learner, [point.queries for point in curve], [point.test_error for point in curve])
    panel.set(xscale="log", xlabel="queries", ylim=(0, None))
    panel.set_ylabel(f"error on {simulation.held_out:,} held-out events")
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.legend()
    figure.savefig(path)


def _cost_panel(panel: Axes, costs: Sequence[Cost]) -> None:
    """Money takes the place of queries where the oracles have a cost."""
    is_priced = any(each.cost for each in costs)
    for name, as_pool in (("stream", False), ("pool", True)):
        if own := [each for each in costs if each.as_pool == as_pool]:
            _line(
                panel,
                name,
                [each.target for each in own],
                [each.cost if is_priced else each.queries for each in own],
            )
            for each in own if is_priced else ():
                panel.annotate(f" {each.queries:,} queries", (each.target, each.cost), fontsize=8)
    panel.set(xlabel="target", ylabel="cost" if is_priced else "queries", ylim=(0, None))
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.legend()


def _line(panel: Axes, learner: str, x: Sequence[float], y: Sequence[float]) -> None:
    colour, marker = STYLES[learner]
    panel.plot(x, y, color=colour, marker=marker, markersize=4, label=learner)
    panel.grid(True, alpha=0.25)
