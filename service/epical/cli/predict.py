"""`epical predict`."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from epical.cli.options import OutputFile, StoredFolder, TaskFile
from epical.cli.terminal import write_output
from epical.events.absent import absent_fields
from epical.events.settings import InputSettings
from epical.runtime.prediction import ROWS_AT_ONCE, Model, Prediction
from epical.runtime.stored import open_stored
from epical.task.file import load_task
from epical.transport.output.file import TableOutput
from epical.transport.records import json_lines
from epical.transport.row_events import read_rows
from epical.transport.rows import Rows, open_rows

_WAIT_SECONDS = 0.05

log = logging.getLogger(__name__)


def predict(
    file: Annotated[Path, typer.Argument(help="CSV, xlsx, Parquet or JSON, or - for standard input.")],
    task_file: TaskFile,
    state: StoredFolder = None,
    output: OutputFile = None,
) -> None:
    """Write the current model's label for each row. It asks nothing and changes nothing."""
    task = load_task(task_file)
    rows = open_rows(file, task)
    table = TableOutput(output, file, task, [task_file]) if output else None
    with open_stored(task, state) as stored:
        batches = _predictions(stored.model(), rows, task.input.text)
    if table:
        each_row = (prediction for batch in batches for prediction in batch)
        table.write({**each, "source": "predicted" if each["label"] else "rejected"} for each in each_row)
    else:
        for batch in batches:
            write_output(json_lines(batch))


def _predictions(model: Model, rows: Rows, text: list[str]) -> Iterator[list[Prediction]]:
    is_first = True
    while not rows.ended:
        taken = rows.take(ROWS_AT_ONCE, _WAIT_SECONDS)
        if taken and is_first:
            is_first, sample = False, read_rows(taken, model.reader).events
            for sentence in absent_fields(InputSettings(text=text), sample):
                log.warning("%s", sentence)
        for row, prediction in zip(taken, batch := model.predict(taken), strict=True):
            if "reason" in prediction:
                log.warning("Row %s is rejected: %s", row.origin, prediction["reason"])
        yield batch
