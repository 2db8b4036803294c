"""Labels rows that are in memory, as `epical label` does those of a file."""

import warnings
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from epical.oracle import FunctionSettings
from epical.progress import Progress
from epical.result import Result, Rows
from epical.rows import read, require_named_fields
from epical.settings import build_task
from service.cli.labelling import check_can_label, labelling
from service.cli.summary import report
from service.cores import one_blas_thread
from service.errors import EpicalError, UsageError
from service.events.repeated_ids import preview
from service.events.settings import InputSettings
from service.events.table import Row
from service.features.build import build_reader
from service.runtime.prediction import Model
from service.runtime.stored import open_stored
from service.task.schema import Task
from service.transport import rows as transport
from service.transport.file_cursor import OtherInputError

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
