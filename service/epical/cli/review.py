"""`epical review`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from epical.cli.export import name_outdated_output
from epical.cli.labelling import check_can_label
from epical.cli.options import TaskFile
from epical.cli.page import page
from epical.cli.signals import stopping_on_signal
from epical.cli.summary import summary
from epical.cli.terminal import printable
from epical.features.build import build_reader
from epical.runtime.runtime import Runtime
from epical.task.file import load_task
from epical.transport.folder_transport import FolderTransport


def review(
    task_file: TaskFile,
    state: Annotated[Path, typer.Option(metavar="DIR", help="The state folder of `epical label`.")],
) -> None:
    """Open the labelling page on an earlier run, until Ctrl-C: settle its shelf, and check its labels."""
    task = load_task(task_file)
    check_can_label(task, state)  # Open questions go on, to every oracle.
    reader = build_reader(task.input, task.hidden_fields, task.web.image_origins)
    reader.keep_vectors_in(state)
    runtime = Runtime(task, reader, FolderTransport(state, task.name))
    runtime.stays_open = True
    with page(task, runtime, task_file, state, rereads=True):
        with stopping_on_signal(runtime.stop):
            status = runtime.run()
        if status:
            advice = "`epical export` now gives the labels with these changes."
            print(printable(f"{summary(status, task)}\n{advice}"), file=sys.stderr)
            name_outdated_output(task_file, state)
