"""`epical export`."""

import sys
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from service.cli.options import TaskFile
from service.cli.terminal import write_output
from service.engine.engine import Engine
from service.errors import EpicalError, UsageError
from service.features.build import build_reader
from service.state.checksums import Checksums, core_state
from service.task.file import load_task
from service.task.schema import Task
from service.transport.kafka.backup import backup_lines
from service.transport.kafka.clients import Clients
from service.transport.kafka.topics import read_state, read_topic
from service.transport.sqlite_store import SqliteStore
from service.transport.table import as_csv, keyed, newest, renamed


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    MODEL = "model"
    STATE = "state"


def export(
    task_file: TaskFile,
    form: Annotated[
        Format, typer.Option("--format", help="The newest labels, the Vowpal Wabbit model, or a backup.")
    ] = Format.JSONL,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Read this folder of `epical label`, not Kafka.")
    ] = None,
) -> None:
    """Write the newest label of each event, the model or a backup to standard output."""
    task = load_task(task_file)
    if form is Format.MODEL:
        if sys.stdout.isatty():
            raise UsageError("the model is binary; redirect it to a file")
        write_output(_model(task, state))
    elif form is Format.STATE:
        if state:
            raise UsageError("to back up a state folder, stop `epical label` and copy the folder")
        records = _records(task, None)
        Checksums().open(records)
        sys.stdout.buffer.writelines(backup_lines(records))
    elif form is Format.CSV:
        sys.stdout.buffer.writelines(as_csv(_labels(task, state), with_event=task.output.include_event))
    else:
        sys.stdout.buffer.writelines(record + b"\n" for record in _labels(task, state))
    sys.stdout.buffer.flush()


def _labels(task: Task, state: Path | None) -> list[bytes]:
    if state is None:
        records = newest(read_topic(Clients(task.kafka), task.topics.labels))
    else:
        with closing(SqliteStore(state, task.name, writing=False)) as store:
            records = newest(record for output in store.outputs() for record in keyed(output.labels))
    # A name that is still in use may be the old label or the new one, so it is left as it is.
    names = {old: new for old, new in task.renamed_labels.items() if new and old not in task.labels}
    return [renamed(record, names) for record in records] if names else records


def _records(task: Task, state: Path | None) -> dict[str, bytes]:
    if state is None:
        records = read_state(Clients(task.kafka), task.topics.state, as_writer=False)
    else:
        with closing(SqliteStore(state, task.name, writing=False)) as store:
            records = store.read_state()
    if not records:
        raise EpicalError("there is no model yet: the state is empty")
    return records


def _model(task: Task, state: Path | None) -> bytes:
    records = _records(task, state)
    reader = build_reader(task.input, task.hidden_fields)
    learner = Engine(task, reader, stored=core_state(Checksums().open(records, task))).learner
    if (family := learner.trainer.family) != "linear":
        print(
            f"This is a linear model, trained from the answer log. The one in use is {family}.",
            file=sys.stderr,
        )
    return learner.export()
