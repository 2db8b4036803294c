"""`epical feed`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from epical.cli.options import TaskFile
from epical.cli.signals import stopping_on_signal
from epical.demo.stream import ticket_messages
from epical.errors import EpicalError, UsageError
from epical.task.file import load_task
from epical.transport.kafka.feeding import Feeder
from epical.transport.rows import Rows, open_input

DEMO_RATE = 200


def feed(
    task_file: TaskFile,
    file: Annotated[
        Path | None, typer.Argument(help="CSV, xlsx, Parquet or JSON, or - for standard input.")
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(min=0.001, max=1e9, metavar="N", help=f"Events a second; with --demo, {DEMO_RATE}."),
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Send generated support tickets until stopped.")
    ] = False,
    edited: Annotated[bool, typer.Option("--edited", help="Rows that repeat an id are edits.")] = False,
) -> None:
    """Send a file's events to the events topic."""
    if demo == bool(file):
        raise UsageError("give either FILE or --demo")
    task = load_task(task_file)
    if file:
        rows = open_input(file, task, may_repeat_ids=edited)
    else:
        # Each run has tickets and ids of its own, or the service would drop a second run as duplicates.
        run = int(time.time())
        rows, rate = Rows(ticket_messages(seed=run, id_suffix=f"-{run}")), rate or DEMO_RATE
    feeder = Feeder(task, rate)
    with stopping_on_signal(feeder.stop):
        feeder.send(rows)
    left_out = f" Rows left out: {feeder.left_out:,}." if feeder.left_out else ""
    print(f"Events sent to {task.topics.events}: {feeder.sent:,}.{left_out}", file=sys.stderr)
    if file and not rows.ended:
        raise EpicalError("stopped before the end")
