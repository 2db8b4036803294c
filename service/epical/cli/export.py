"""`epical export`."""

import shlex
import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from epical.cli.options import StoredFolder, TaskFile
from epical.cli.page import command
from epical.cli.terminal import printable, write_output
from epical.errors import EpicalError, UsageError
from epical.runtime.last_output import note_output, outdated_output
from epical.runtime.predictor_file import begins_as_predictor, pack_predictor
from epical.runtime.stored import StoredTask, open_stored
from epical.task.file import load_task
from epical.transport.file_cursor import OtherInputError
from epical.transport.output.file import TableOutput
from epical.transport.records import json_lines
from epical.transport.rows import open_rows
from epical.transport.scratch import draft_beside, put_in_place
from epical.transport.table import as_csv


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    ANSWERS = "answers"
    PREDICTOR = "predictor"
    MODEL = "model"
    STATE = "state"


def export(
    task_file: TaskFile,
    form: Annotated[
        Format,
        typer.Option(
            "--format",
            help="The newest labels, the answer log, the model in use, one for Vowpal Wabbit, or a backup.",
        ),
    ] = Format.JSONL,
    state: StoredFolder = None,
    file: Annotated[
        Path | None, typer.Argument(help="For --output: the input. By default, the last that --state read.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            metavar="OUT",
            help="Write the predictor, or FILE's rows with their labels: csv, xlsx, parquet or jsonl.",
        ),
    ] = None,
) -> None:
    """Write the labels, the answers, the model or a backup to standard output, or your table to OUT."""
    task = load_task(task_file)
    is_table = output and form in (Format.JSONL, Format.CSV)
    if (file or (output and form is not Format.PREDICTOR)) and not is_table:
        raise UsageError("FILE and --output are for your own table. Redirect any other export with >")
    if form is Format.MODEL and not task.form.is_single:
        raise UsageError(
            "a Vowpal Wabbit model cannot hold tags or several questions. Use --format predictor"
        )
    if form in (Format.PREDICTOR, Format.MODEL) and not output and sys.stdout.isatty():
        raise UsageError("the model is binary; redirect it to a file")
    if form is Format.STATE and state:
        raise UsageError("to back up a state folder, stop `epical label` and copy the folder")
    with open_stored(task, state) as stored:
        if form is Format.PREDICTOR:
            _write_predictor(pack_predictor(stored.model(), stored.task), output)
        elif output:
            if not (file := file or stored.last_file()):
                raise UsageError("name the FILE whose rows --output is to hold")
            write_table(TableOutput(output, file, stored.task, [task_file]), stored, state)
        elif form is Format.ANSWERS:
            sys.stdout.buffer.writelines(json_lines([answer]) for answer in stored.answers())
        elif form is Format.MODEL:
            write_output(_linear_model(stored))
        elif form is Format.STATE:
            from epical.transport.kafka.backup import backup_lines

            stored.unopened_state.verify()
            sys.stdout.buffer.writelines(backup_lines(stored.unopened_state.sealed_records()))
        elif form is Format.CSV:
            lines = as_csv(stored.newest_labels(), task.form, with_event=task.output.include_event)
            sys.stdout.buffer.writelines(lines)
        else:
            sys.stdout.buffer.writelines(record + b"\n" for record in stored.newest_labels())
    sys.stdout.buffer.flush()


def write_table(table: TableOutput, stored: StoredTask, state: Path | None) -> None:
    try:
        table.write(stored.row_labels(partial(open_rows, table.source, table.task)))
    except OtherInputError:
        raise UsageError(
            f"{table.path} was not written: the rows of {table.source} are not those that were labelled"
        ) from None
    if state:
        note_output(state, table.path, stored.batches)
    print(printable(f"Wrote {table.path}."), file=sys.stderr)


def name_outdated_output(task_file: Path, state: Path | None) -> None:
    """At the end of a command that may have changed labels."""
    if state and (output := outdated_output(state)):
        again = f"{command('export', task_file, state)} --output {shlex.quote(str(output))}"
        print(printable(f"{output} is out of date. To write it again: {again}"), file=sys.stderr)


def _write_predictor(content: bytes, output: Path | None) -> None:
    if output:
        save_predictor(content, output)
        print(printable(f"Wrote {output}."), file=sys.stderr)
    else:
        write_output(content)


def save_predictor(content: bytes, output: Path) -> None:
    """A program that reads `output` meanwhile gets the earlier model or the new one, whole."""
    if output.exists() and not _may_be_replaced(output):
        raise UsageError(f"{output} is no predictor file, and will not be written over")
    try:
        with draft_beside(target := output.resolve()) as draft:
            draft.write_bytes(content)
            put_in_place(draft, target)
    except OSError as error:
        raise EpicalError(f"cannot write {output}: {error.strerror or error}") from None


def _may_be_replaced(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not path.stat().st_size or begins_as_predictor(file)


def _linear_model(stored: StoredTask) -> bytes:
    learner = stored.engine.learner
    if (family := learner.trainer.family) != "linear":
        print(
            f"This is a linear model, trained from the answer log. The one in use is {family}, "
            "and --format predictor writes that.",
            file=sys.stderr,
        )
    return learner.export()
