"""A state folder's labelled rows, read again for a history that lacks them.

The state keeps no imputed event. So a run that had no page leaves only their records, and the input files.
"""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import orjson

from epical.engine.labels.recent import Publication
from epical.engine.messages import CurrentRecord, LabelRecord, Moment
from epical.events.event import Event
from epical.runtime.stored import open_stored
from epical.task.schema import Task
from epical.transport.label_index import LabelIndex, Span

_ROWS_AT_ONCE = 2000

log = logging.getLogger(__name__)


def earlier_rows(task: Task, state: Path) -> Iterator[list[Publication]]:
    """In batches, each row with its newest record. A row that a lost file may have edited is left out."""
    with open_stored(task, state) as stored, closing(stored.past([])) as past, closing(LabelIndex()) as index:
        if next(past.events({}, None, _size), None) is None:  # Then the records are not worth reading.
            return
        log.info("Reading the input again, for the rows that the page's history lacks")
        for lines in past.records(Moment(), _size):
            index.add_records({record["id"]: _current(record) for record in map(orjson.loads, lines)})
        for part, _, batches in past.events({}, None, _size):
            for batch in batches:
                index.place(batch.events, part, Span.DUE, is_contested=past.may_be_outdated(part))
        for _, _, batches in past.events({}, None, _size):
            for batch in batches:
                records, contested = index.take(batch.events)
                rows = ((batch.events[row], record) for row, record in records.items())
                yield [_publication(event, record) for event, record in rows if event.id not in contested]


def _size() -> int:
    return _ROWS_AT_ONCE


def _current(record: LabelRecord) -> CurrentRecord:
    return CurrentRecord.of(record)


def _publication(event: Event, current: CurrentRecord) -> Publication:
    record = LabelRecord(
        id=event.id,
        label=current.label,
        source=current.source,
        revision=current.revision,
        confidence=current.confidence,
        model_version=current.model_version,
    )
    if current.oracle:
        record["oracle"] = current.oracle
    if current.reason:
        record["reason"] = current.reason
    return Publication(event, record, None)
