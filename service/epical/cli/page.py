"""Whether a command serves the labelling page, and where the page keeps its history."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from epical.cli.terminal import printable
from epical.runtime.runtime import Runtime
from epical.task.schema import Task
from epical.task.stack import Stack

if TYPE_CHECKING:
    from epical.web.usher import Usher


def asks_people(task: Task) -> bool:
    return any(oracle.kind in ("human", "crowd") for oracle in task.oracles)


def wants_page(task: Task) -> bool:
    """People need it. With other oracles a `[web]` table asks for it, for the shelf and the overview."""
    return asks_people(task) or "web" in task.model_fields_set


@contextmanager
def page_if_wanted(
    task: Task,
    runtime: Runtime,
    task_file: Path | None,
    state: Path | None = None,
    *,
    on_kafka: bool = False,
    usher: "Usher | None" = None,
) -> Iterator[None]:
    if not wants_page(task):
        yield
        return
    with page(task, runtime, task_file, state, on_kafka=on_kafka, usher=usher):
        yield
    if task_file and state and runtime.settled and task.human_oracles:
        again = command("review", task_file, state)
        print(printable(f"To review the labels or settle the shelf later: {again}"), file=sys.stderr)


def page(
    task: Task,
    runtime: Runtime,
    task_file: Path | None,
    state: Path | None,
    *,
    on_kafka: bool = False,
    rereads: bool = False,
    usher: "Usher | None" = None,
) -> AbstractContextManager[None]:
    """A page that `rereads` looks in the state's input files for the events that its history lacks."""
    # Imported here, since the web framework takes longer to load than a small file takes to label.
    from epical.web.earlier import earlier_rows
    from epical.web.ending import Commands
    from epical.web.server import serving_page

    commands, history_file = Commands(), state / "history.sqlite" if state else None
    if task_file and (state or on_kafka):
        commands.export = command("export", task_file, state)
        commands.review = command("review", task_file, state) if state else None
        history_file = history_file or task_file.with_name(f"{task.name}.history.sqlite")
    recent_limit = task.limits.searchable if on_kafka else None
    earlier = partial(earlier_rows, task, state) if rereads and state else None
    history_file = task.web.history_file or history_file
    return serving_page(
        task, runtime, history_file, recent_limit, commands, earlier, state=state, usher=usher
    )


def command(name: str, task_file: Path, state: Path | None) -> str:
    program = ["docker", "compose", "exec", "-T", "epical"] * bool(Stack.of()) + ["epical"]
    return shlex.join([*program, name, "--task", str(task_file), *(["--state", str(state)] if state else [])])
