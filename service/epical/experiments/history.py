"""Labelled history: a file of events that hold their true labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from epical.engine.messages import LabelRecord
from epical.errors import UsageError
from epical.events.event import Message, Rejection
from epical.events.files import read_messages
from epical.events.table import Row
from epical.experiments.playback import take_events
from epical.features.build import build_reader
from epical.features.reader import EventBatch, EventReader
from epical.label_space import key_of, number_array
from epical.task.schema import Task
from oracle_adapters import Label
from oracle_adapters.field_paths import find
from oracle_adapters.label_reader import LabelField, LabelReader, paths_of
from oracle_adapters.simulated import SimulatedSettings, TruthSettings, truth_in

MIN_EVENTS = 50
MAX_ROWS = 1_000_000


@dataclass(frozen=True, slots=True)
class LabelledEvents:
    reader: EventReader
    batch: EventBatch
    """The last version of each event. Rows with no usable true label are among the rejections."""
    truth: NDArray[np.intp]
    """The number of each event's true label."""

    def errors(self, task: Task, records: Iterable[LabelRecord]) -> list[float]:
        """How wrong each record's label is, from 0 to 1. One without a label is not wrong."""
        labels, ids = task.label_space, (event.id for event in self.batch.events)
        truth = dict(zip(ids, self.truth.tolist(), strict=True))
        given = ((key_of(record["label"]), truth[record["id"]]) for record in records)
        return [labels.coding.error(labels.number(key), true) if key else 0.0 for key, true in given]


def with_simulated_oracle(task: Task, fields: Sequence[str]) -> tuple[Task, LabelField]:
    """The task with a chain that asks nobody, and the field that holds the true label."""
    if "" in fields:
        raise UsageError("--truth needs the name of a field")
    names = [each.name for each in task.questions]
    if len(fields) not in (0, 1, len(names)):
        raise UsageError("give --truth once, or once for each of the task's questions, in their order")
    if fields:
        truth = fields[0] if len(fields) == 1 else dict(zip(names, fields, strict=True))
        # What the old chain hid, such as a region that gives the label away, stays hidden.
        settings = task.input.model_copy(update={"ignore": [*task.input.ignore, *task.hidden_fields]})
        oracle = SimulatedSettings.model_validate({"kind": "simulated", "truth": truth})
        return task.model_copy(update={"input": settings, "oracles": [oracle]}), truth
    simulated = [oracle for oracle in task.oracles if isinstance(oracle, TruthSettings)]
    if len(simulated) < len(task.oracles):
        raise UsageError(
            "a simulation asks no real oracle: pass --truth FIELD, the field that holds each true label"
        )
    return task, next((each for each in simulated if each.audits), simulated[-1]).truth


def read_history(path: Path, task: Task, truth_field: LabelField) -> LabelledEvents:
    return labelled_events(read_messages(path, task.input, task.hidden_fields), str(path), task, truth_field)


def labelled_events(source: Iterable[Row], name: str, task: Task, truth_field: LabelField) -> LabelledEvents:
    rows = list(islice(source, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise UsageError(f"{name} has over {MAX_ROWS:,} rows, the most that is simulated: take a part of it")
    reader = build_reader(task.input, task.hidden_fields, task.web.image_origins)
    batch = reader.read([row for row in rows if isinstance(row, Message)])
    rejections = [row for row in rows if isinstance(row, Rejection)] + batch.rejections

    labels, truth_reader = task.label_space, LabelReader(task.form, task.renamed_labels)
    truth: dict[int, int] = {}
    for row in sorted({event.id: row for row, event in enumerate(batch.events)}.values()):
        event = batch.events[row]
        try:
            label = _true_label(truth_in(orjson.loads(event.payload), truth_field, task.form), truth_reader)
            truth[row] = labels.number(key_of(label))
        except ValueError as error:
            named = ", ".join(map(repr, paths_of(truth_field)))
            rejections.append(Rejection(event.id, "no_truth", f"{named} {error}", event.payload))
    for path in paths_of(truth_field) if not task.form.is_single else ():
        if all(find(orjson.loads(event.payload), path) is None for event in batch.events):
            raise UsageError(f"no event of {name} has the field {path!r}, for its true label")
    if len(truth) < MIN_EVENTS:
        cause = f"; {len(rejections):,} were rejected, as in {describe(rejections[0])}" if rejections else ""
        raise UsageError(f"{name} has {len(truth)} labelled events, and {MIN_EVENTS} are needed{cause}")
    kept = take_events(batch, np.array(list(truth)))
    return LabelledEvents(reader, EventBatch(kept.views, rejections), number_array(list(truth.values())))


def describe(rejection: Rejection) -> str:
    return f"{'event' if rejection.reason == 'no_truth' else 'row'} {rejection.origin}: {rejection.detail}"


def _true_label(given: Any, reader: LabelReader) -> Label:
    if given in (None, ""):
        raise ValueError("is missing or empty")
    if (label := reader.read(given)) is None:
        raise ValueError("is a label that has been dropped")
    return label
