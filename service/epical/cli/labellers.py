"""`epical labellers`: who may use the labelling page."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from epical.cli.options import TaskFile
from epical.errors import UsageError
from epical.runtime.adapter_state import AdapterState
from epical.runtime.offline import edit_page_state
from epical.task.file import load_task
from epical.task.schema import Task
from epical.task.stack import Stack, mark_of
from epical.web.access import OWNER
from epical.web.labellers import (
    Labeller,
    Name,
    editing_labellers,
    has_owner,
    new_token,
    read_labellers,
    token_hash,
)

app = typer.Typer(help="Add, list and revoke the people who use the labelling page.", no_args_is_help=True)

NameArgument = Annotated[str, typer.Argument(help="The name that their answers and decisions carry.")]


@app.command()
def add(
    name: NameArgument,
    task_file: TaskFile,
    decides: Annotated[
        bool,
        typer.Option(
            "--decides", help="Let them decide groups, reverse decisions and correct others' labels."
        ),
    ] = False,
    oracles: Annotated[
        list[str] | None,
        typer.Option("--oracle", help="A human oracle that they answer for; by default, all."),
    ] = None,
) -> None:
    """Make a labeller's token and print their link. It cannot be shown again."""
    task = load_task(task_file)
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError:
        raise UsageError(
            f"{name!r} is no name: use up to 64 letters, digits, spaces and . @ + ' - _"
        ) from None
    for oracle in oracles or []:
        if oracle not in task.human_oracles:
            raise UsageError(f"the task has no human oracle called {oracle!r}")
    token = new_token()
    options = ["--decides"] * decides + [f"--oracle={oracle}" for oracle in oracles or []]
    with editing_labellers(_file(task, task_file, "add", name, *options)) as labellers:
        if name in labellers:
            raise UsageError(f"{name} is a labeller already. `epical labellers new-token` replaces a token.")
        labellers[name] = Labeller(token_sha256=token_hash(token), decides=decides, oracles=oracles or None)
    print(f"{task.web.url()}/#token={token}")


@app.command("new-token")
def replace_token(
    task_file: TaskFile,
    name: NameArgument = OWNER,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The owner's is in this state folder, not on Kafka.")
    ] = None,
) -> None:
    """Replace a token and print the new link. For the owner's, stop the task first."""
    task, token = load_task(task_file), new_token()

    def replace_owners(page_state: AdapterState) -> None:
        if OWNER not in page_state:
            raise UsageError("this state has no owner's token; the next start prints one")
        page_state[OWNER] = token_hash(token)

    if name == OWNER and has_owner(
        read_labellers(task.web.labellers_file) if task.web.labellers_file else {}
    ):
        edit_page_state(task, state, replace_owners)
    else:
        with editing_labellers(_file(task, task_file, "new-token", name)) as labellers:
            if name not in labellers:
                raise UsageError(f"there is no labeller called {name!r}")
            labellers[name] = labellers[name].model_copy(update={"token_sha256": token_hash(token)})
    print(f"{task.web.url()}/#token={token}")


@app.command()
def revoke(name: NameArgument, task_file: TaskFile) -> None:
    """End a labeller's access. Their answers and decisions stay."""
    with editing_labellers(_file(load_task(task_file), task_file, "revoke", name)) as labellers:
        if labellers.pop(name, None) is None:
            raise UsageError(f"there is no labeller called {name!r}")


@app.command("list")
def list_labellers(task_file: TaskFile) -> None:
    """Print each labeller's name, role and oracles, with tabs between them."""
    for name, labeller in sorted(read_labellers(_file(load_task(task_file), task_file, "list")).items()):
        role, oracles = "decider" if labeller.decides else "labeller", ",".join(labeller.oracles or ["*"])
        typer.echo(f"{name}\t{role}\t{oracles}".encode())


def _file(task: Task, task_file: Path, *subcommand: str) -> Path:
    if task.web.labellers_file is None:
        raise UsageError('say where labellers are kept: add labellers_file = "labellers.json" under [web]')
    if not Stack.of() and (mark := mark_of(task_file)).is_dir():
        there = shlex.join(["epical", "labellers", *subcommand, "--task", "task.toml"])
        raise UsageError(
            f"the Compose stack runs {task_file}, and keeps its labellers in a volume. "
            f"In the stack's folder, run:\n  docker compose exec epical {there}\n"
            f"If the stack no longer runs this task, delete the empty folder {mark}."
        )
    return task.web.labellers_file
