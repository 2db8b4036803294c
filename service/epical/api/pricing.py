"""Prices targets on labelled rows, as `epical simulate` does for a pool."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from tqdm import tqdm

from epical.api.arguments import wrong
from epical.api.progress import is_watched
from epical.api.result import Price, Prices
from epical.api.rows import InputTable, column_name, plain_value
from epical.api.settings import Description
from epical.api.tables import Rows
from epical.api.wording import in_keywords
from epical.cores import one_blas_thread
from epical.errors import UsageError
from epical.experiments.costs import measure, trials
from epical.experiments.history import describe, labelled_events
from oracle_adapters.field_paths import as_text
from oracle_adapters.label_reader import LabelField, paths_of
from oracle_adapters.questions import TAG_SEPARATOR
from oracle_adapters.simulated import SimulatedSettings
from oracle_adapters.spelling import is_blank

log = logging.getLogger(__name__)


def prices(
    rows: Rows, description: Description, truth: object, targets: object, *, seed: int, progress: bool
) -> Prices:
    table, field, wanted = InputTable(rows), _field(truth), _targets(targets)
    if absent := [path for path in paths_of(field) if not table.columns_under([path])]:
        raise UsageError(f"truth names {absent[0]!r}, which is no column of the rows")
    if isinstance(field, str) and not (description.task_file or description.has_labels):
        labels = _labels_in(table.values(field), multiple=bool(description.keywords.get("multiple")))
        description = replace(description, keywords=description.keywords | {"labels": labels})
    if not (description.task_file or description.has_labels):
        raise UsageError("truth is a dict by question, so give questions=")
    task = description.task([SimulatedSettings.model_validate({"kind": "simulated", "truth": field})])
    if not task.learner.target:
        raise UsageError("task: its rule must be a target, and not a mellowness or a preset")
    with one_blas_thread(), in_keywords(has_task_file=bool(description.task_file)):
        table.require_named_fields(task.input)
        columns = table.columns_without_results | table.columns_under(paths_of(field))
        history = labelled_events(table.messages(columns), "rows", task, field)
        if rejections := history.batch.rejections:
            log.warning("%d rows are left out, as in %s", len(rejections), describe(rejections[0]))
        tasks = [each for each, as_pool in trials(task, wanted) if as_pool]
        count = len(history.batch.events)
        costs = [
            measure(each, history, np.arange(count), seed, as_pool=True)
            for each in tqdm(tasks, unit="target", leave=False, disable=not (progress and is_watched()))
        ]
    return Prices(
        Price(each.target, each.queries, each.queries / count, each.error, each.verdict) for each in costs
    )


def _field(truth: object) -> LabelField:
    if isinstance(truth, Mapping):
        return {str(question): column_name(column) for question, column in truth.items()}
    return column_name(truth)


def _targets(given: object) -> list[float]:
    shares: list[Any] = list(given) if isinstance(given, Iterable) else [] if given is None else [given]
    for each in shares:
        if not (isinstance(each, Real) and 0 < float(each) < 0.5):
            raise wrong("each of targets", "a share above 0 and under 0.5, such as 0.05 for 5%", each)
    return list(map(float, shares))


def _labels_in(cells: Iterable[object], *, multiple: bool) -> list[str]:
    found: set[str] = set()
    for cell in map(plain_value, cells):
        if multiple and isinstance(cell, str):
            cell = cell.split(TAG_SEPARATOR.strip())
        for value in cell if multiple and isinstance(cell, list) else [cell]:
            if isinstance(value, str | int | float):
                found |= set() if is_blank(value) else {as_text(value).strip()}
            elif value is not None:
                raise UsageError("truth holds lists or dicts, so give multiple=True or questions=")
    return sorted(found)
