"""python -m benchmarks.conditions FILE [--quick] [--seeds 3] [--against EARLIER]"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.conditions import cells, results
from benchmarks.conditions.cells import Cell
from benchmarks.conditions.comparison import comparison
from benchmarks.conditions.tables import medians, overview

Names = Annotated[list[str] | None, typer.Option(help="Only this one. It may be given several times.")]


def main(
    file: Annotated[Path, typer.Argument(help="Each run is appended as it ends, and is not run again.")],
    quick: Annotated[bool, typer.Option("--quick", help="Only the cells of the quick form.")] = False,
    stream: Names = None,
    condition: Names = None,
    form: Names = None,
    seeds: Annotated[int, typer.Option(min=0, help="With 0, only show what FILE holds.")] = 3,
    first_seed: int = 0,
    jobs: Annotated[int, typer.Option(min=1, help="Processes.")] = 2,
    figure: Annotated[list[str] | None, typer.Option(help="Show this figure's medians instead.")] = None,
    against: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="An earlier FILE, to compare with.")
    ] = None,
) -> None:
    """Play the reference streams under the conditions that users have."""
    chosen = _choose(quick, stream=stream, condition=condition, form=form)
    if seeds:
        _run_missing(file, chosen, range(first_seed, first_seed + seeds), jobs)
    elif not file.is_file():
        raise typer.BadParameter(f"{file} does not exist")
    found = results.read(file)
    shown = {cell: found[cell] for cell in chosen if cell in found}
    print(medians(shown, figure) if figure else overview(shown))
    if against:
        print("", comparison(results.read(against), shown), sep="\n")


def _choose(quick: bool, **filters: list[str] | None) -> list[Cell]:
    chosen = [cell for cell in cells.ALL if cell in cells.QUICK or not quick]
    for part, names in filters.items():
        known = dict.fromkeys(getattr(cell, part) for cell in cells.ALL)
        if unknown := [name for name in names or () if name not in known]:
            raise typer.BadParameter(f"there is no {part} {unknown[0]!r}; choose from {', '.join(known)}")
        chosen = [cell for cell in chosen if getattr(cell, part) in (names or known)]
    if not chosen:
        raise typer.BadParameter("no cell fits all of these options")
    return chosen


def _run_missing(file: Path, chosen: list[Cell], seeds: range, jobs: int) -> None:
    file.touch()
    done = results.read(file)
    missing = [cells.Run(cell, seed) for cell in chosen for seed in seeds if seed not in done.get(cell, ())]
    for number, ((cell, seed), figures) in enumerate(cells.as_they_end(missing, jobs), 1):
        results.append(file, cell, seed, figures)
        print(f"{number} of {len(missing)}: {cell}, seed {seed}, {figures['seconds']} s", file=sys.stderr)


if __name__ == "__main__":
    typer.run(main)
