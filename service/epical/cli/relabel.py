"""`epical relabel`."""

import sys
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from epical.cli.export import name_outdated_output
from epical.cli.labelling import check_can_label
from epical.cli.options import TaskFile
from epical.cli.page import page_if_wanted
from epical.cli.progress import showing_progress
from epical.cli.record_file import RecordFile
from epical.cli.signals import stopping_on_signal
from epical.cli.summary import missed_in_words, summary
from epical.cli.terminal import printable, write_output
from epical.engine.messages import RelabelRequest
from epical.errors import EpicalError, UsageError
from epical.events.unpacking import can_reread
from epical.features.build import build_reader
from epical.runtime.dry_run import DryRun
from epical.runtime.runtime import Runtime
from epical.runtime.stored import open_stored
from epical.task.file import load_task
from epical.task.schema import Task
from epical.transport.folder_transport import FolderTransport
from epical.transport.records import json_lines
from epical.transport.rows import open_rows


def relabel(
    task_file: TaskFile,
    file: Annotated[
        Path | None, typer.Argument(help="An input of --state that has moved, or that came through a pipe.")
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of `epical label`. Without it, Kafka.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="An ISO 8601 time, or `earliest`. By default, the last drift."),
    ] = None,
    redefined: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="It has changed its meaning: ask again about doubtful answers."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would change.")] = False,
) -> None:
    """Score past events again, and revise the labels that change."""
    task = load_task(task_file)
    request = RelabelRequest(_seconds(since) if since is not None else None, tuple(redefined or ()))
    if request.redefined and (dry_run or since):
        raise UsageError("--redefined asks again and covers all events, so it takes no --dry-run or --since")
    if file and not state:
        raise UsageError("FILE needs --state, the folder in which it was labelled")
    if request.redefined:
        with open_stored(task, state) as stored:
            if unknown := [label for label in request.redefined if label not in stored.task.labels]:
                raise UsageError(f"--redefined names {unknown[0]!r}, which is not one of the labels")
    if file:
        if not can_reread(file):
            raise UsageError(f"{file} is not a file. A pass reads it more than once, so a pipe will not do")
        with open_stored(task, state) as stored:
            stored.require_input(open_rows(file, task))
    paths = [file] if file else []
    if dry_run:
        _dry_run(task, state, request, paths)
    elif state:
        _run(task, task_file, state, request, paths)
    else:
        from epical.transport.kafka.requests import send_request

        send_request(task, request)
        _say("The request is sent. `epical serve` runs the pass, and its log and metrics tell how it goes.")


def _run(task: Task, task_file: Path, state: Path, request: RelabelRequest, paths: list[Path]) -> None:
    check_can_label(task, state)
    transport = FolderTransport(state, task.name, paths, RecordFile(sys.stdout.buffer, b"id"))
    reader = build_reader(task.input, task.hidden_fields, task.web.image_origins)
    reader.keep_vectors_in(state)
    runtime = Runtime(task, reader, transport)
    runtime.first_inputs = [request]
    with page_if_wanted(task, runtime, task_file, state):
        with stopping_on_signal(runtime.stop), showing_progress() as show:
            status = runtime.run(show)
        if status and runtime.first_status:
            passes, before = status.relabelling, runtime.first_status.relabelling
            own = replace(
                passes,
                passes=passes.passes - before.passes,
                outcomes=Counter(passes.outcomes) - Counter(before.outcomes),
                rechecks=passes.rechecks - before.rechecks,
            )
            _say(summary(replace(status, relabelling=own), task))
            name_outdated_output(task_file, state)
    if not runtime.settled:
        raise EpicalError("stopped before the end. To go on, run the command again without --redefined.")


def _dry_run(task: Task, state: Path | None, request: RelabelRequest, paths: list[Path]) -> None:
    outcomes = Counter[str]()
    with open_stored(task, state) as stored:
        run = DryRun(stored.engine, stored.past(paths), request)
        for changes in run.changes():
            outcomes.update(change["outcome"] for change in changes)
            write_output(json_lines(changes))
        passes = stored.engine.status().relabelling
    _say(
        f"Of {run.revisited:,} earlier events, a pass would relabel {outcomes['relabelled']:,} "
        f"and reopen {outcomes['reopened']:,}. Nothing was changed."
    )
    if run.missed:
        _say(missed_in_words(run.missed))
    if others := [each for each in (passes.running, *passes.queued) if each not in (None, "request")]:
        _say(f"Other passes are due, and may change more: {', '.join(map(str, others))}.")


def _seconds(since: str) -> float:
    if since == "earliest":
        return 0.0
    try:
        moment = datetime.fromisoformat(since)
    except ValueError:
        raise UsageError('--since should be "earliest" or a time such as 2025-06-01T08:00:00Z') from None
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if seconds > time.time():
        raise UsageError(f"--since is in the future: {since}. A time with no zone is UTC")
    return max(0.0, seconds)


def _say(words: str) -> None:
    print(printable(words), file=sys.stderr)
