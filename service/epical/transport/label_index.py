"""For one pass: each id that concerns it, with its newest record and its last content.

There may be millions, so it is on disk, in a temporary file that nobody else can open. It is a copy of what
the label records and the events say, and a restart builds it again.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import partial

import orjson

from epical.compact_json import pack
from epical.engine.messages import CurrentRecord
from epical.events.event import Event
from epical.transport.temporary import explained_as_temporary

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16000;
CREATE TABLE labels (
    id TEXT PRIMARY KEY, record BLOB, part TEXT, digest INTEGER, span INTEGER, is_contested INTEGER DEFAULT 0
) WITHOUT ROWID;
CREATE TABLE struck (id TEXT PRIMARY KEY) WITHOUT ROWID;
"""
# An id keeps the span in which its last content first came. Partitions and files have no common order.
_PLACE = """UPDATE labels SET is_contested = is_contested OR ?5 OR coalesce(part != ?3, 0),
    digest = ?2, part = ?3, span = ?4 WHERE id = ?1 AND digest IS NOT ?2"""
_IDS_AT_ONCE = 900
_explained = partial(explained_as_temporary, "index the labels")


class Span(IntEnum):
    DONE = 0
    DUE = 1
    LATER = 2
    """It came after the pass began."""


class LabelIndex:
    """First `add_records` and `close_records`, then `place` every event, then `take` those that are due."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self._has_all_records = False

    def add_records(self, records: Mapping[str, CurrentRecord | None]) -> None:
        """None for an id that is erased, or no concern of the pass."""
        self._change(
            "REPLACE INTO labels (id, record) VALUES (?, ?)",
            ((event_id, pack(tuple(record))) for event_id, record in records.items() if record),
        )
        self._delete(event_id for event_id, record in records.items() if not record)

    def close_records(self) -> bool:
        """Return whether any are left."""
        self._has_all_records = True
        with _explained():
            self._database.execute("DELETE FROM labels WHERE id IN struck")
            return bool(self._database.execute("SELECT 1 FROM labels LIMIT 1").fetchone())

    def strike(self, ids: Iterable[str]) -> None:
        """They have had a record since the pass began, which is newer than any that it could give."""
        if self._has_all_records:
            self._delete(ids)
        else:
            self._change("REPLACE INTO struck VALUES (?)", zip(ids))

    def place(self, events: Iterable[Event], part: str, span: Span, *, is_contested: bool) -> None:
        self._change(_PLACE, ((each.id, each.digest, part, int(span), is_contested) for each in events))

    def take(self, events: Sequence[Event]) -> tuple[dict[int, CurrentRecord], set[str]]:
        """By row, the records of the events that are due; and the contested ids. Each id is taken once."""
        rows = {(event.id, event.digest): row for row, event in reversed(list(enumerate(events)))}
        ids, records, contested = list({event.id: None for event in events}), {}, set()
        for first in range(0, len(ids), _IDS_AT_ONCE):
            some = ids[first : first + _IDS_AT_ONCE]
            query = f"""SELECT id, digest, record, is_contested FROM labels
                WHERE span = {Span.DUE:d} AND id IN ({",".join("?" * len(some))})"""
            with _explained():
                found = self._database.execute(query, some).fetchall()
            for event_id, digest, record, is_contested in found:
                if (row := rows.get((event_id, digest))) is not None:
                    records[row] = CurrentRecord(*orjson.loads(record))
                    contested.update([event_id] * is_contested)
        self._delete(events[row].id for row in records)
        return dict(sorted(records.items())), contested

    def left_over(self, *, with_unplaced: bool) -> Iterator[list[str]]:
        """The ids whose events were not met. It changes under a `strike`, so it is read in pages."""
        query = f"""SELECT id, span = {Span.DUE:d} OR (span ISNULL AND ?) FROM labels
            WHERE id > ? ORDER BY id LIMIT 5000"""
        after = ""
        while True:
            with _explained():
                page = self._database.execute(query, (with_unplaced, after)).fetchall()
            if not page:
                return
            after = page[-1][0]
            yield [event_id for event_id, is_left in page if is_left]

    def close(self) -> None:
        self._database.close()

    def _delete(self, ids: Iterable[str]) -> None:
        self._change("DELETE FROM labels WHERE id = ?", zip(ids))

    def _change(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with _explained():
            self._database.executemany(statement, rows)
