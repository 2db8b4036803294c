"""`epical label`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, BinaryIO

import orjson
import typer

from epical.cli.export import name_outdated_output, write_table
from epical.cli.labelling import Stated, check_can_label, labelling
from epical.cli.options import KnownField, KnownFile, OutputFile, Seed, TaskFile, TrustKnown
from epical.cli.progress import showing_progress
from epical.cli.record_file import Discarded, RecordFile
from epical.cli.signals import stopping_on_signal
from epical.cli.summary import report, summary
from epical.cli.terminal import is_output_closed, printable
from epical.errors import EpicalError, UsageError
from epical.features.build import build_reader
from epical.runtime.stored import open_stored, with_page_labels
from epical.runtime.warm_start import read_own_labels, read_warm_start
from epical.task.file import load_task
from epical.transport.output.file import TableOutput
from epical.transport.rows import open_input


def label(
    file: Annotated[
        Path, typer.Argument(help="CSV, xlsx, Parquet, JSON, a folder of images, or - for standard input.")
    ],
    task_file: TaskFile,
    seed: Seed = 0,
    report_file: Annotated[
        Path | None, typer.Option("--report", metavar="FILE", help="Write the run's figures as JSON.")
    ] = None,
    rejected_file: Annotated[
        Path | None,
        typer.Option("--rejected", metavar="FILE", help="Append rejections here, not to standard error."),
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep state here, and resume from it.")
    ] = None,
    new_input: Annotated[
        bool, typer.Option("--new-input", help="FILE is new to --state. Its content tells if it is an edit.")
    ] = False,
    edited: Annotated[
        bool, typer.Option("--edited", help="FILE is an edit of the state's file, however much has changed.")
    ] = False,
    unrelated: Annotated[
        bool, typer.Option("--unrelated", help="FILE is no edit of an earlier file, however alike they are.")
    ] = False,
    in_order: Annotated[
        bool, typer.Option("--in-order", help="Take FILE as a stream, row by row, and not as a pool.")
    ] = False,
    known_file: KnownFile = None,
    known_field: KnownField = "label",
    trust_known: TrustKnown = False,
    output: OutputFile = None,
) -> None:
    """Label a file. Label records go to standard output, and progress to standard error."""
    if is_output_closed() and not output:
        raise EpicalError("standard output is closed, so the labels would be lost")
    task = load_task(task_file)
    check_can_label(task, state, stated := Stated(new_input, edited, unrelated))
    rows = open_input(file, task, may_repeat_ids=edited)
    reader = build_reader(task.input, task.hidden_fields, task.web.image_origins)
    spelled = with_page_labels(task, state) if known_file or task.reference_oracle.known_field else task
    warm_start = (
        read_warm_start(known_file, known_field, spelled, reader, file, is_trusted=trust_known)
        if known_file
        else None
    )
    own_labels = read_own_labels(file, spelled, reader)

    with ExitStack() as stack:
        # Opened before the run, so that a wrong path costs no answers.
        inputs = [file, task_file, known_file]
        report_to = stack.enter_context(_open_output(report_file, inputs)) if report_file else None
        rejected_to = stack.enter_context(_open_output(rejected_file, inputs)) if rejected_file else None
        table = TableOutput(output, file, task, [*inputs, report_file, rejected_file]) if output else None
        # Nobody reads thousands of records on a screen, and here they are kept anyway.
        is_unread = (state and sys.stdout.isatty()) or is_output_closed()
        records = Discarded() if table and is_unread else RecordFile(sys.stdout.buffer, b"id")
        run = stack.enter_context(
            labelling(
                task,
                reader,
                rows,
                state,
                destinations=(records, RecordFile(rejected_to, b"origin")),
                seed=seed,
                stated=stated,
                in_order=in_order,
                warm_start=warm_start,
                own_labels=own_labels,
                task_file=task_file,
                reads_back=bool(table),
            )
        )
        with stopping_on_signal(run.runtime.stop), showing_progress() as show:
            status = run.runtime.run(show)
        if status:
            print(printable("\n".join([summary(status, task), *run.remarks()])), file=sys.stderr)
        if status and report_to:
            if report_to.seekable() and report_to.tell():
                report_to.truncate(0)
            report_to.write(orjson.dumps(report(status, task), option=orjson.OPT_INDENT_2) + b"\n")
        if status and table:
            with open_stored(task, run.folder) as stored:
                if stored.task.labels != task.labels:  # The file's encoding may not hold the page's.
                    table = TableOutput(table.path, file, stored.task, [])
                write_table(table, stored, state)
        name_outdated_output(task_file, state)
    if not run.runtime.settled:
        advice = "Run the same command to go on." if state else "With --state, a run can be resumed."
        raise EpicalError(f"stopped before the end. {advice}")
    if timeouts := run.timeouts():
        advice = "Run the same command to ask again." if state else "With --state, a later run asks again."
        raise EpicalError(f"{timeouts} {advice}")


def _open_output(path: Path, inputs: list[Path | None]) -> BinaryIO:
    if path.is_file() and any(each and each.is_file() and each.samefile(path) for each in inputs):
        raise UsageError(f"{path} is one of the inputs, and will not be written over")
    try:
        return path.open("ab")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
