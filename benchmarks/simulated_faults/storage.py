"""A transport in memory, which stands for a topic or for a file, and whose commits can fail."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from random import Random

import orjson

from benchmarks.simulated_faults.ledger import Ledger, Row
from epical.engine.messages import Effects, Erasure, Input, Moment, Places
from epical.events.event import Message
from epical.features.reader import EventBatch, EventReader
from epical.state.codec import Changes
from epical.state.table import StateTable
from epical.task.schema import Task
from epical.transport.past import Chunk, Size
from epical.transport.pool_table import PoolTable

BEFORE_COMMIT = "crash before a commit"
COMMIT_IN_DOUBT = "commit succeeded, but was reported as failed"

_MAX_POLLED_ROWS = 60
_MAX_REREAD_ROWS = 120


class Storage:
    """`crash_at(place)` raises if a fault is due there. `notice` gets each commit's records."""

    keeps_state = can_reread = True

    def __init__(
        self,
        kind: str,
        ledger: Ledger,
        random: Random,
        crash_at: Callable[[str], None],
        notice: Callable[[Mapping[str, bytes | None]], None],
    ):
        self.keeps_all_ids = kind != "topic"
        self.finite, self.is_whole, self.exhausted = kind != "topic", kind == "pool", False
        self.rows: list[Row | Erasure] = []
        self.state: dict[str, bytes] = {}
        self.inputs_in_hand: list[Input] = []
        """What people have sent, of the commit that is being made."""
        self.rows_committed = self.rows_read = self._file_end = 0
        self.ledger, self._random, self._crash_at = ledger, random, crash_at
        self._notice = notice
        self._database = StateTable.new().database
        self._database.commit()
        self.pool_rows = PoolTable(self._database)

    @property
    def end(self) -> int:
        """A file's new rows wait for its next run."""
        return self._file_end if self.finite else len(self.rows)

    def take_over(self, state: dict[str, bytes]) -> None:
        self.state = state
        StateTable(self._database).copy_in(state.items())
        self._database.commit()

    def open(self) -> StateTable:
        """A topic's table is made from the records that were sent to it."""
        return StateTable(self._database) if self.finite else StateTable.of(self.state)

    def seek(self, position: bytes | None) -> None:
        self.rows_read = orjson.loads(position)["inputs"][0]["rows"] if position else 0
        self._file_end, self.exhausted = len(self.rows), False

    def adopt(self, task: Task) -> None:
        pass

    def past(self, task: Task, reader: EventReader, stored: Mapping[str, bytes]) -> "_Past":
        self._reader = reader
        return _Past(self)

    def poll(self, limit: int, wait_seconds: float) -> list[Input]:
        first = self.rows_read
        self.rows_read = min(self.end, first + min(limit, self._random.randint(1, _MAX_POLLED_ROWS)))
        self.exhausted = self.finite and self.rows_read == self.end
        inputs: list[Input] = []
        for is_erasure, rows in groupby(self.rows[first : self.rows_read], lambda row: type(row) is Erasure):
            some = list(rows)
            inputs += some if is_erasure else [self.batch(some)]
        return inputs

    def batch(self, rows: list[Row | Erasure]) -> EventBatch:
        return self._reader.read([Message(orjson.dumps(row), "row") for row in rows if isinstance(row, dict)])

    def position(self) -> bytes:
        return orjson.dumps({"inputs": [{"rows": self.rows_read}]})

    def commit(self, effects: Effects, records: Mapping[str, bytes | None]) -> None:
        self._crash_at(BEFORE_COMMIT)
        self._database.commit()
        for key, value in records.items():
            if value is None:
                self.state.pop(key, None)
            else:
                self.state[key] = value
        self._notice(records)
        rows = self.rows[self.rows_committed : self.rows_read]
        self.rows_committed = max(self.rows_committed, self.rows_read)
        inputs, self.inputs_in_hand = self.inputs_in_hand, []
        self.ledger.enter_commit(inputs, rows, effects)
        self._crash_at(COMMIT_IN_DOUBT)

    def close(self) -> None:
        self._database.rollback()


class _Past:
    """Its chunks are small, so that faults and live inputs fall within a pass."""

    has_records = True

    def __init__(self, storage: Storage):
        self._storage = storage

    def ends(self) -> Places:
        return {"": self._storage.rows_read}

    def starts(self, since: Moment) -> Places:
        return {}

    def records(self, since: Moment, size: Size) -> Iterator[list[bytes | str]]:
        records = self._storage.ledger.records[since.records :]
        for first in range(0, len(records), step := size()):
            some = records[first : first + step]
            yield [each.event_id if isinstance(each, Erasure) else orjson.dumps(each) for each in some]

    def events(self, start: Places, end: Places | None, size: Size) -> Iterator[Chunk]:
        storage = self._storage
        at, last = start.get("", 0), storage.end if end is None else end.get("", 0)
        while at < last:
            first, at = at, min(last, at + min(size(), max(_MAX_REREAD_ROWS, last // 5)))
            yield Chunk("", at, [storage.batch(storage.rows[first:at])])

    def has_lost(self, start: Places) -> bool:
        return False

    def may_be_outdated(self, part: str) -> bool:
        return False

    def changes(self, now: float) -> Changes:
        return {}

    def close(self) -> None:
        pass
