"""Labels rows that are in memory, as `epical label` does those of a file."""

import warnings
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from epical.api.oracle import FunctionSettings
from epical.api.progress import Progress
from epical.api.result import Result, Rows
from epical.api.rows import read, require_named_fields
from epical.api.settings import build_task
from epical.cli.labelling import check_can_label, labelling
from epical.cli.summary import report
from epical.cores import one_blas_thread
from epical.errors import EpicalError, UsageError
from epical.events.repeated_ids import preview
from epical.events.settings import InputSettings
from epical.events.table import Row
from epical.features.build import build_reader
from epical.runtime.prediction import Model
from epical.runtime.stored import open_stored
from epical.task.schema import Task
from epical.transport import rows as transport
from epical.transport.file_cursor import OtherInputError

_UNUSED = ("rejected", "replaced")


def run(
    rows: Rows,
    task_file: Path | None,
    keywords: dict[str, Any],
    ask: Callable[[dict[str, Any]], object] | None,
    state: Path | None,
    *,
    new_input: bool,
    seed: int,
    progress: bool,
) -> Result:
    messages = read(rows)
    with closing(Progress(len(messages), wanted=progress)) as line:
        function = None
        if ask is not None:
            function = FunctionSettings(kind="function", ask=ask, on_answer=line.count_answer, folder=state)
        task = build_task(task_file, keywords, function)
        check_can_label(task, state, new_input=new_input)
        reader = build_reader(task.input, task.hidden_fields)
        require_named_fields(messages, task.input, task.oracles)
        source = _source(messages, task)
        with labelling(
            task, reader, source, state, seed=seed, new_input=new_input, reads_back=True, task_file=task_file
        ) as job:
            try:
                with one_blas_thread():
                    status = job.runtime.run(line.show)
            except OtherInputError:
                raise UsageError(
                    f"{state} has labelled other rows. For new ones, add new_input=True"
                ) from None
            assert status
            with open_stored(task, job.folder) as stored:
                records = list(stored.row_labels(lambda: transport.Rows(iter(messages))))
                model = stored.model() if stored.engine.learner.log else None
    if unused := [number for number, each in enumerate(records, 1) if each["source"] in _UNUSED]:
        first = f"row {unused[0]}: {records[unused[0] - 1]['reason']}"
        warnings.warn(f"{len(unused):,} of the rows got no label; {first}", stacklevel=3)
    return Result(records, report(status, task), partial(_predict, model, task))


def _source(messages: list[Row], task: Task) -> transport.Rows:
    source = transport.Rows(iter(messages))
    source.preview = preview(messages, task.input, task.hidden_fields)
    if source.preview.problem:
        raise UsageError(source.preview.problem.replace("input.id", "id="))
    return source


def _predict(model: Model | None, task: Task, rows: Rows) -> list[str | None]:
    if model is None:
        raise EpicalError("there is no model: no question has been answered")
    require_named_fields(messages := read(rows), InputSettings(text=task.input.text))
    return [prediction["label"] for prediction in model.predict(messages)]
