"""`epical predict`."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from epical.cli.options import OutputFile, StoredFolder
from epical.cli.terminal import write_output
from epical.errors import UsageError
from epical.events.absent import absent_fields
from epical.events.settings import InputSettings
from epical.runtime.prediction import ROWS_AT_ONCE, Model, Prediction
from epical.runtime.predictor_file import PredictorFile, read_predictor
from epical.runtime.stored import open_stored
from epical.runtime.usual_fields import unusual
from epical.task.file import load_task
from epical.task.schema import Task
from epical.transport.output.file import TableOutput
from epical.transport.records import json_lines
from epical.transport.row_events import read_rows
from epical.transport.rows import Rows, open_rows

_WAIT_SECONDS = 0.05

log = logging.getLogger(__name__)


def predict(
    file: Annotated[
        Path, typer.Argument(help="CSV, xlsx, Parquet, JSON, a folder of images, or - for standard input.")
    ],
    task_file: Annotated[
        Path | None,
        typer.Option("--task", "-t", metavar="FILE", help="The task file, unless there is --model."),
    ] = None,
    state: StoredFolder = None,
    output: OutputFile = None,
    model_file: Annotated[
        Path | None,
        typer.Option("--model", metavar="PATH", help="A file from `epical export --format predictor`."),
    ] = None,
) -> None:
    """Write a model's label for each row. It asks nothing and changes nothing."""
    if model_file and (task_file or state):
        raise UsageError("--model holds all that is needed: leave out --task and --state")
    if not (source := model_file or task_file):
        raise UsageError("give --task for a task's current model, or --model for an exported one")
    folder = file.absolute() if file.is_dir() else None
    task = read_predictor(source, folder) if model_file else load_task(source).with_image_root(folder)
    rows = open_rows(file, task)
    table = TableOutput(output, file, task, [source]) if output else None
    model = task.model if isinstance(task, PredictorFile) else _current_model(task, state)
    batches = _predictions(model, rows, task.input)
    if table:
        each_row = (prediction for batch in batches for prediction in batch)
        table.write({**each, "source": "rejected" if "reason" in each else "predicted"} for each in each_row)
    else:
        for batch in batches:
            write_output(json_lines(batch))


def _current_model(task: Task, state: Path | None) -> Model:
    with open_stored(task, state) as stored:
        return stored.model()


def _predictions(model: Model, rows: Rows, settings: InputSettings) -> Iterator[list[Prediction]]:
    is_first = True
    while not rows.ended:
        taken = rows.take(ROWS_AT_ONCE, _WAIT_SECONDS)
        if taken and is_first:
            is_first, sample = False, read_rows(taken, model.reader).events
            absent = absent_fields(InputSettings(text=settings.text, images=settings.images), sample)
            for sentence in (*absent, *unusual(model.usual_fields, model.reader, sample)):
                log.warning("%s", sentence)
        for row, prediction in zip(taken, batch := model.predict(taken), strict=True):
            if "reason" in prediction:
                log.warning("Row %s is rejected: %s", row.origin, prediction["reason"])
        yield batch
