"""What `reproduce` and `simulate` share: their options, progress, tables and JSON."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, TypeVar

import orjson
import typer
from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from epical.errors import UsageError

Item = TypeVar("Item")


def _plottable(path: Path | None) -> Path | None:
    """Refuse now what would otherwise fail after a long run."""
    if path is None:
        return None
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"--plot {path}: the name must end in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise UsageError(f"--plot {path}: there is no folder {path.parent}")
    if find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib: pip install 'epical[plots]'")
    return path


Plot = Annotated[
    Path | None, typer.Option(callback=_plottable, dir_okay=False, help="Draw to this .png, .svg or .pdf.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]


def track(items: Iterable[Item], total: int) -> Iterable[Item]:
    console = Console(stderr=True)
    return progress.track(items, "", total, console=console, transient=True, disable=not console.is_terminal)


def print_json(value: Any) -> None:
    print(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS).decode())


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, and never wrapped, so that it can be pasted."""
    table = Table(header[0], *(Column(name, justify="right") for name in header[1:]), box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    Console(width=1000, markup=False, highlight=False).print(title, table)
