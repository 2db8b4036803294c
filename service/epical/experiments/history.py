"""Labelled history: a file of events that hold their true labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import orjson
from numpy.typing import NDArray

from epical.errors import UsageError
from epical.events.event import Event, Message, Rejection
from epical.events.files import read_messages
from epical.events.table import Row
from epical.experiments.playback import take_events
from epical.features.build import build_reader
from epical.features.reader import EventBatch, EventReader
from epical.task.schema import Task
from oracle_adapters.field_paths import find
from oracle_adapters.simulated import SimulatedSettings, TruthSettings, text_at
from oracle_adapters.spelling import LabelSpellings

MIN_EVENTS = 50
MAX_ROWS = 1_000_000


@dataclass(frozen=True, slots=True)
class LabelledEvents:
    reader: EventReader
    batch: EventBatch
    """The last version of each event. Rows with no usable true label are among the rejections."""
    truth: NDArray[np.intp]
    """The number of each event's true label."""

    def true_labels(self, task: Task) -> dict[str, str]:
        return {event.id: task.labels[n] for event, n in zip(self.batch.events, self.truth, strict=True)}


def with_simulated_oracle(task: Task, truth: str | None) -> tuple[Task, str]:
    """The task with a chain that asks nobody, and the field that holds the true label."""
    if truth == "":
        raise UsageError("--truth needs the name of a field")
    if truth is not None:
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


def read_history(path: Path, task: Task, truth_field: str) -> LabelledEvents:
    return labelled_events(read_messages(path, task.input, task.hidden_fields), str(path), task, truth_field)


def labelled_events(source: Iterable[Row], name: str, task: Task, truth_field: str) -> LabelledEvents:
    rows = list(islice(source, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise UsageError(f"{name} has over {MAX_ROWS:,} rows, the most that is simulated: take a part of it")
    reader = build_reader(task.input, task.hidden_fields, task.web.image_origins)
    batch = reader.read([row for row in rows if isinstance(row, Message)])
    rejections = [row for row in rows if isinstance(row, Rejection)] + batch.rejections

    spellings = LabelSpellings(task.labels)
    truth: dict[int, int] = {}
    for row in sorted({event.id: row for row, event in enumerate(batch.events)}.values()):
        event = batch.events[row]
        fields = orjson.loads(event.payload)
        if label := spellings.find(find(fields, truth_field)):
            truth[row] = task.labels.index(label)
        else:
            rejections.append(_unlabelled(event, truth_field, text_at(fields, truth_field)))
    if len(truth) < MIN_EVENTS:
        cause = f"; {len(rejections):,} were rejected, as in {describe(rejections[0])}" if rejections else ""
        raise UsageError(f"{name} has {len(truth)} labelled events, and {MIN_EVENTS} are needed{cause}")
    kept = take_events(batch, np.array(list(truth)))
    return LabelledEvents(reader, EventBatch(kept.views, rejections), np.array(list(truth.values())))


def describe(rejection: Rejection) -> str:
    return f"{'event' if rejection.reason == 'no_truth' else 'row'} {rejection.origin}: {rejection.detail}"


def _unlabelled(event: Event, field: str, label: str | None) -> Rejection:
    problem = "is missing or empty" if label is None else f"is {label[:80]!r}, which is not one of the labels"
    return Rejection(event.id, "no_truth", f"{field!r} {problem}", event.payload)
