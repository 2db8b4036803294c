"""The `epical` command. Exit status: 0 done; 2 a wrong call, task file or input; 1 anything else."""

import atexit
import gc
import os
import sys
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from epical.background import collect_seldom
from epical.cli.terminal import guard_standard_streams, printable, start_logging
from epical.errors import EpicalError, UsageError

# Named, not imported, so that a command loads only its own libraries.
COMMANDS = {
    "demo": "epical.cli.demo:demo",
    "init": "epical.cli.init:init",
    "label": "epical.cli.label:label",
    "review": "epical.cli.review:review",
    "serve": "epical.cli.serve:serve",
    "feed": "epical.cli.feed:feed",
    "export": "epical.cli.export:export",
    "predict": "epical.cli.predict:predict",
    "relabel": "epical.cli.relabel:relabel",
    "restore": "epical.cli.restore:restore",
    "doctor": "epical.cli.doctor:doctor",
    "apply": "epical.cli.apply:apply",
    "labellers": "epical.cli.labellers:app",
    "simulate": "epical.cli.simulate:simulate",
    "reproduce": "epical.cli.reproduce:app",
}

# Else numpy starts threads that spin with no work, and pydantic searches every package for plug-ins.
_LEAN_LIBRARIES = {"OPENBLAS_NUM_THREADS": "1", "PYDANTIC_DISABLE_PLUGINS": "__all__"}


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        target, holder = resolve_name(COMMANDS[cmd_name]), typer.Typer(add_completion=False)
        if isinstance(target, typer.Typer):
            holder.add_typer(target, name=cmd_name)
        else:
            holder.command(cmd_name)(target)
        return typer.main.get_group(holder).commands[cmd_name]


app = typer.Typer(
    cls=_LazyCommands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"epical {version('epical')}")
        raise typer.Exit


@app.callback()
def _epical(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the release.")] = False,
) -> None:
    """Label every event of a stream while asking people about as few as possible."""


def main() -> None:
    guard_standard_streams()
    start_logging()
    collect_seldom()
    atexit.register(gc.freeze)  # Or the collector would scan every object on the way out.
    for name, value in _LEAN_LIBRARIES.items():
        os.environ.setdefault(name, value)
    try:
        _run()
    except SystemExit as leaving:
        if leaving.code == 130:
            _fail("interrupted", 1)
        raise
    except EpicalError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        # Python flushes standard output once more at exit, and would report a full disk again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # The reader has left, as `head` does.
            sys.exit(1)
        _fail(str(error), 1)


def _run() -> None:
    try:
        app(prog_name="epical")
    finally:
        sys.stdout.flush()  # At exit, a failure would be past explaining.


def _fail(message: str, status: int) -> None:
    from oracle_adapters.container import remedy_for_permission  # The package is slow to load.

    print(f"epical: {printable(message)}{remedy_for_permission(message)}", file=sys.stderr)
    sys.exit(status)


if __name__ == "__main__":
    main()
