"""The rows of `known`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from epical.api.rows import InputTable
from epical.api.tables import Rows
from epical.engine.messages import KnownLabels
from epical.errors import UsageError
from epical.events.annotations import DEFAULT_FIELD, columns_for
from epical.events.event import Event, Message
from epical.events.table import Row
from epical.features.reader import EventBatch, EventReader
from epical.runtime.warm_start import WarmStart, read_own_labels, read_warm_start
from epical.task.schema import Task
from epical.transport.row_events import by_row, read_rows
from epical.transport.rows import HeldRows


@dataclass(frozen=True)
class Known:
    table: InputTable
    is_trusted: bool

    @classmethod
    def of(cls, rows: Rows | None, *, is_trusted: bool) -> Self | None:
        if rows is None and is_trusted:
            raise UsageError("trust_known needs known=")
        return None if rows is None else cls(InputTable(rows, name="known"), is_trusted)

    def warm_start(self, task: Task, reader: EventReader, columns: set[str]) -> WarmStart:
        """Only the `columns` of the rows to be labelled are read: the model could use no others."""
        of_labels = {DEFAULT_FIELD, *(set(self.table.columns) - self.table.columns_without_results)}
        of_labels |= {name for each in task.questions for name in columns_for(DEFAULT_FIELD, each.name)}
        messages = self.table.messages(columns | of_labels)
        return read_warm_start(messages, DEFAULT_FIELD, task, reader, is_trusted=self.is_trusted)


def read_known(
    known: Known | None, task: Task, reader: EventReader, columns: set[str], rows: Sequence[Row]
) -> tuple[WarmStart | None, WarmStart | None]:
    """The labels of other events, and those of the `rows` themselves."""
    own = read_own_labels(rows, task, reader)
    if not known:
        return None, own
    start, has_ids = (
        known.warm_start(task, reader, columns),
        task.input.id in columns & {*known.table.columns},
    )
    return _matched(start, rows, reader) if known.is_trusted and not (has_ids or own) else (start, own)


def _matched(
    start: WarmStart, rows: Sequence[Row], reader: EventReader
) -> tuple[WarmStart | None, WarmStart | None]:
    """Without ids, the rows that have a known row's content take its place, so that they keep its label."""
    known = start.labels
    places = {event.digest: place for place, event in enumerate(known.batch.events)}
    found: dict[Message, int] = {}
    for some in HeldRows(rows).batches():
        batch = read_rows(some, reader)
        for row, event in zip(some, by_row(some, batch, batch.events), strict=True):
            if isinstance(row, Message) and isinstance(event, Event) and event.digest in places:
                found[row] = places[event.digest]
    if not (own := list(found)):
        return start, None
    of_own = KnownLabels(reader.read(own), [known.labels[place] for place in found.values()])
    others = sorted(set(places.values()) - set(found.values()))
    of_others = KnownLabels(
        EventBatch(known.batch.views[np.array(others, int)]), [known.labels[at] for at in others]
    )
    return start._replace(labels=of_others) if others else None, WarmStart(of_own, start.digest, own)
