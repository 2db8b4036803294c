"""The events of an input that is yet to be labelled, for comparing it with earlier ones."""

from array import array
from collections.abc import Iterable, Sequence
from os import SEEK_END
from typing import IO

from epical.events.event import Event
from epical.events.table import Row
from epical.features.reader import EventReader
from epical.transport.row_events import read_rows

_NO_ID = "\0"


class Listing:
    """An event's place counts the accepted rows from 0. Payloads wait in `file`."""

    def __init__(self, blocks: Iterable[Sequence[Row]], reader: EventReader, file: IO[bytes]):
        self._reader, self._file, self._ends = reader, file, array("q", [0])
        self.digests = array("q")
        """As they would be with no id. Only a blank event's digest depends on its id."""
        self.blanks: dict[int, int] = {}
        """By such a digest, the place of one blank event."""
        self.ids: dict[str, int] = {}
        """The last place of each id that the input gives."""
        self.numbers: dict[int, int] = {}
        """By row number, the places of the events without an id."""
        self.last_row = 0
        for rows in filter(None, blocks):
            self.last_row = int(rows[-1].origin)
            self._add(read_rows(rows, reader, _NO_ID).events)

    def event(self, place: int, event_id: str) -> Event:
        self._file.seek(self._ends[place])
        event = Event(
            event_id, self._file.read(self._ends[place + 1] - self._ends[place]), self.digests[place]
        )
        return self._reader.redigested([event])[0]

    def _add(self, events: Sequence[Event]) -> None:
        nameless = self._reader.redigested([Event("", payload, digest) for _, payload, digest in events])
        self._file.seek(0, SEEK_END)
        for place, (event, (_, payload, digest)) in enumerate(
            zip(events, nameless, strict=True), len(self.digests)
        ):
            self._ends.append(self._ends[-1] + self._file.write(payload))
            self.digests.append(digest)
            if digest != event.digest:
                self.blanks[digest] = place
            if event.id.startswith(_NO_ID) and event.id[1:].isdecimal():
                self.numbers[int(event.id[1:])] = place
            else:
                self.ids[event.id] = place
