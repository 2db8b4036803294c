"""The newest records with their events, for search and corrections.

They are not stored: that would double what the stream writes.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

from service.engine.messages import LabelRecord
from service.events.columns import Columns
from service.events.event import Event


class Recent:
    def __init__(self, limit: int):
        self._columns: list[deque[Any]] = [deque(maxlen=limit) for _ in (*Event._fields, "record")]

    def __reversed__(self) -> Iterator[tuple[Event, LabelRecord]]:
        """The newest first."""
        *fields, records = map(reversed, self._columns)
        return zip(map(Event, *fields), records, strict=True)

    def append(self, event: Event, record: LabelRecord) -> None:
        for column, value in zip(self._columns, (*event, record), strict=True):
            column.append(value)

    def extend(self, events: Columns[Event], records: Sequence[LabelRecord]) -> None:
        for column, values in zip(self._columns, (*events.fields, records), strict=True):
            column.extend(values)

    def erase(self, event_id: str) -> None:
        if event_id in (ids := self._columns[0]):
            kept = [each != event_id for each in ids]
            self._columns = [deque(compress(column, kept), column.maxlen) for column in self._columns]
