"""`epical label`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, BinaryIO

import orjson
import typer

from service.cli.options import KnownField, KnownFile, Seed, TaskFile
from service.cli.page import asks_people, page_if_wanted
from service.cli.progress import showing_progress
from service.cli.record_file import RecordFile
from service.cli.signals import stopping_on_signal
from service.cli.summary import report, summary
from service.cli.terminal import printable
from service.errors import EpicalError, UsageError
from service.events.absent import absent_fields
from service.events.repeated_ids import RepeatedIds
from service.features.build import build_reader
from service.runtime.runtime import Runtime
from service.runtime.warm_start import read_warm_start
from service.task.file import load_task
from service.task.schema import Task
from service.transport.file_transport import FileTransport
from service.transport.rows import open_rows


def label(
    file: Annotated[Path, typer.Argument(help="JSON Lines or CSV, or - for standard input.")],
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
        bool, typer.Option("--new-input", help="FILE is another file for --state. An edited one needs ids.")
    ] = False,
    in_order: Annotated[
        bool, typer.Option("--in-order", help="Take FILE as a stream, row by row, and not as a pool.")
    ] = False,
    known_file: KnownFile = None,
    known_field: KnownField = "label",
) -> None:
    """Label a file. Label records go to standard output, and progress to standard error."""
    task = load_task(task_file)
    if any(oracle.kind == "topic" for oracle in task.oracles):
        raise UsageError("a `topic` oracle answers over Kafka, so it needs `epical serve`")
    if any(getattr(oracle, "prolific", None) for oracle in task.oracles):
        raise UsageError("Prolific needs `epical serve`: this command would end before its workers are paid")
    if not state:
        _require_nothing_to_keep(task)
    if new_input and not state:
        raise UsageError("--new-input needs --state")
    rows = open_rows(file, task)
    reader = build_reader(task.input, task.hidden_fields)
    warm_start = read_warm_start(known_file, known_field, task, reader) if known_file else None

    with ExitStack() as stack:
        # Opened before the run, so that a wrong path costs no answers.
        inputs = [file, task_file, known_file]
        report_to = stack.enter_context(_open_output(report_file, inputs)) if report_file else None
        rejected_to = stack.enter_context(_open_output(rejected_file, inputs)) if rejected_file else None
        outputs = RecordFile(sys.stdout.buffer, b"id"), RecordFile(rejected_to, b"origin")
        transport = FileTransport(
            rows, reader, outputs, state, task_name=task.name, new_input=new_input, in_order=in_order
        )
        runtime = Runtime(task, reader, transport, seed=seed, warm_start=warm_start)
        runtime.waits_for_shelf = bool(task.human_oracles) and sys.stderr.isatty()
        if state:
            stack.enter_context(page_if_wanted(task, runtime))
        with stopping_on_signal(runtime.stop), showing_progress() as show:
            status = runtime.run(show)
        if status:
            sample = transport.first_events
            events = (orjson.loads(each.payload) for each in sample)
            remarks = absent_fields(task.input, sample, task.oracles)
            remarks += RepeatedIds(task.input, events, task.hidden_fields).remarks()
            print(printable("\n".join([summary(status, task), *remarks])), file=sys.stderr)
        if status and report_to:
            if report_to.seekable() and report_to.tell():
                report_to.truncate(0)
            report_to.write(orjson.dumps(report(status, task), option=orjson.OPT_INDENT_2) + b"\n")
    if not runtime.settled:
        advice = "Run the same command to go on." if state else "With --state, a run can be resumed."
        raise EpicalError(f"stopped before the end. {advice}")


def _require_nothing_to_keep(task: Task) -> None:
    if asks_people(task) or any(oracle.kind == "label_studio" for oracle in task.oracles):
        raise UsageError("this task asks people, so add --state DIR: their answers must outlast the run")
    for oracle in task.oracles:
        if not oracle.pure and getattr(oracle, "max_cost", None) is not None:
            raise UsageError(
                f"oracle {oracle.name} has a max_cost, so add --state DIR to keep what it spends"
            )


def _open_output(path: Path, inputs: list[Path | None]) -> BinaryIO:
    if path.is_file() and any(each and each.is_file() and each.samefile(path) for each in inputs):
        raise UsageError(f"{path} is one of the inputs, and will not be written over")
    try:
        return path.open("ab")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
