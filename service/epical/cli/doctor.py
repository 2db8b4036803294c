"""`epical doctor`."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from epical.cli.options import TaskFile
from epical.cli.terminal import printable
from epical.doctor.broker import check_kafka
from epical.doctor.containers import check_containers
from epical.doctor.env_file import check_env_file
from epical.doctor.finding import Finding
from epical.doctor.labels import check_labels
from epical.doctor.oracles import check_oracles
from epical.doctor.task_files import check_task
from epical.errors import EpicalError
from epical.task.file import load_task
from epical.task.schema import Task


def doctor(
    task_file: TaskFile,
    compose: Annotated[
        bool, typer.Option("--compose", help="Check the Compose stack's containers too.")
    ] = False,
) -> None:
    """Check the task, its broker, topics and oracles, and say how to mend each. Changes nothing."""
    task = load_task(task_file)
    containers = check_containers(os.environ.get("COMPOSE_PROJECT_NAME") or "epical") if compose else ()
    variables = check_env_file(Path(".env")) if compose else ()
    problems = 0
    for finding in chain(check_task(task), variables, containers, _check_servers(task)):
        _show(finding.level, f"{finding.subject}: {finding.seen}")
        if finding.mend:
            _show("", finding.mend)
        problems += finding.level == "problem"
    if problems:
        raise EpicalError(f"{problems} problem{'s' * (problems > 1)} to mend")


def _check_servers(task: Task) -> Iterator[Finding]:
    is_sound = True
    for finding in check_kafka(task):
        is_sound &= finding.level != "problem"
        yield finding
    if is_sound:
        task = yield from check_labels(task)
    yield from check_oracles(task)


def _show(level: str, text: str) -> None:
    """On one line, so that a server's words cannot pass for a finding."""
    print(f"{level:<9}{printable(' '.join(text.splitlines()))}", flush=True)
