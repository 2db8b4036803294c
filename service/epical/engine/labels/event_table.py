"""The event table: a row for each event id, which says what was last published for it, and if it has a case.

Rows are stored in blocks of columns, so that a run of imputed events is one record of the state. A topic may
never end, so its oldest rows are forgotten, but never one that has a case.

Each change of a row also changes the counts of the labels in force. So no count can include a label that has
been edited, erased or replaced. A forgotten row stays counted, as its label is still in force.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import orjson

from epical.engine.counts import Counts
from epical.engine.labels.id_index import IdIndex
from epical.engine.messages import Source
from epical.state.schemas import BELIEVED, HAS_CASE, INHERITED
from epical.state.table import StateTable

_PREFIX = "ids/"
_BLOCK_ROWS = 250
_CACHED_BLOCKS = 200

UNKNOWN_CONTENT = -1
"""No event has this digest."""


class Published(NamedTuple):
    digest: int
    revision: int
    source: Source
    is_believed: bool = False
    """An oracle other than the reference gave the label."""
    era: int = 0
    """That in which the label was given, or last drawn for audit. See `Counts.era`."""

    @property
    def is_unchecked(self) -> bool:
        return self.is_believed or self.source == "imputed"


@dataclass
class _Block:
    """As `schemas.IdBlock`."""

    ids: list[str] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)
    revisions: list[int] = field(default_factory=list)
    sources: list[Source | None] = field(default_factory=list)
    eras: list[int] = field(default_factory=list)
    asked: list[int] = field(default_factory=list)
    flags: list[int] = field(default_factory=list)

    @property
    def columns(self) -> list[list[Any]]:
        return [self.ids, self.digests, self.revisions, self.sources, self.eras, self.asked, self.flags]


class _Row(NamedTuple):
    number: int
    block: _Block
    slot: int

    def read(self) -> Published | None:
        _, block, slot = self
        if not (source := block.sources[slot]):
            return None
        is_believed = bool(block.flags[slot] & BELIEVED)
        return Published(block.digests[slot], block.revisions[slot], source, is_believed, block.eras[slot])

    def write(self, published: Published) -> None:
        _, block, slot = self
        outdated = BELIEVED | INHERITED * (published.digest != block.digests[slot])
        block.flags[slot] = block.flags[slot] & ~outdated | BELIEVED * published.is_believed
        block.digests[slot], block.revisions[slot], block.sources[slot], _, block.eras[slot] = published


class EventTable:
    def __init__(self, table: StateTable, counts: Counts, retention: int | None):
        """It keeps about the newest `retention` rows, or without one all."""
        self._table, self._counts, self._retention = table, counts, retention
        self._index, self._changed = IdIndex(), set[int]()
        self._blocks: dict[int, _Block] = {}
        """Those in memory."""
        self._size = self._newest = 0
        unexpired = []
        for key, record in table.with_prefix(_PREFIX):
            block, number = _Block(**orjson.loads(record)), int(key.removeprefix(_PREFIX))
            self._index.add(block.ids, number)
            self._size, self._newest = self._size + len(block.ids), max(self._newest, number)
            if any(not flags & HAS_CASE for flags in set(block.flags)):
                unexpired.append(number)
        for number in unexpired:
            if number <= self._last_expired:  # the retention has been lowered
                self._expire(number)

    def __len__(self) -> int:
        return self._size

    def __contains__(self, event_id: str) -> bool:
        return self._find(event_id) is not None

    def get(self, event_id: str) -> Published | None:
        row = self._find(event_id)
        return row.read() if row else None

    def with_digest(self, digest: int) -> list[str]:
        """It reads the whole table."""
        spelled, stored = b"%d" % digest, self._table.with_prefix(_PREFIX)
        numbers = {int(key.removeprefix(_PREFIX)) for key, record in stored if spelled in record}
        blocks = [
            each for each in map(self._block, sorted(numbers | self._changed)) if digest in each.digests
        ]
        return [each for block in blocks for each in compress(block.ids, map(digest.__eq__, block.digests))]

    def has_case(self, event_id: str) -> bool:
        return self._has(event_id, HAS_CASE)

    def is_inherited(self, event_id: str) -> bool:
        return self._has(event_id, INHERITED)

    def known(self, ids: Sequence[str]) -> Iterator[int]:
        """The places of those that have a row."""
        return (place for place in self._index.suspects(ids) if ids[place] in self)

    def count_new(self, ids: Sequence[str]) -> int:
        """How many ids come before the first that has a row, or repeats one of them."""
        absent = next(self.known(ids), len(ids))
        if len(set(ids)) == len(ids):
            return absent
        firsts: dict[str, int] = {}
        return min(absent, next(row for row, each in enumerate(ids) if firsts.setdefault(each, row) < row))

    def put(self, event_id: str, published: Published) -> None:
        row = self._change(event_id)
        self._count(row.read(), -1)
        row.write(published)
        self._count(published, 1)

    def put_imputed(self, ids: Sequence[str], digests: Sequence[int]) -> None:
        """`put` at revision 0, for distinct ids of which none has a row."""
        zeros, eras = [0] * len(ids), [self._counts.era] * len(ids)
        self._append(ids, digests, zeros, ["imputed"] * len(ids), eras, zeros, zeros)
        self._counts.current["imputed"] += len(ids)
        self._counts.count_in_era(self._counts.era, len(ids))

    def recall(self, event_id: str, published: Published) -> None:
        """`put` for a label that is counted already, though its row may have been forgotten."""
        self._change(event_id).write(published)

    def respell(self, event_id: str, digest: int) -> None:
        """Its content is the same, and has this digest under the task's new settings."""
        _, block, slot = self._change(event_id)
        if block.asked[slot] == block.digests[slot]:
            block.asked[slot] = digest
        block.digests[slot] = digest

    def cover(self, event_id: str) -> None:
        """Its label stays, and from now on the audits or a proof speak of it."""
        counts = self._counts
        if not (counts.uncovered or counts.by_era):
            return
        if last := self.get(event_id):
            self.put(event_id, last._replace(era=counts.era))
        elif counts.uncovered and event_id not in self and counts.evictions["remembered_ids"]:
            counts.uncovered -= 1

    def note_asked(self, event_id: str, digest: int) -> bool:
        """This content has reached an oracle. Return whether that is new."""
        _, block, slot = self._change(event_id)
        before, block.asked[slot] = block.asked[slot], digest
        return before != digest

    def note_case(self, event_id: str, *, has_case: bool) -> None:
        row = _, block, slot = self._change(event_id)
        block.flags[slot] = block.flags[slot] & ~HAS_CASE | HAS_CASE * has_case
        if not (has_case or block.sources[slot] or block.asked[slot]):
            self._remove(row)

    def erase(self, event_id: str) -> None:
        if row := self._find(event_id):
            self._count(row.read(), -1)
            self._remove(row)

    def spill(self) -> None:
        if len(self._blocks) > _CACHED_BLOCKS:
            self.save()
            self._blocks.clear()

    def save(self) -> None:
        changed, self._changed = {number: self._blocks[number] for number in sorted(self._changed)}, set()
        self._table.write(
            {
                # The newest block stays even when it is empty, as it tells where the table ends.
                f"{_PREFIX}{number}": orjson.dumps(block) if block.ids or number == self._newest else None
                for number, block in changed.items()
            }
        )

    def _count(self, published: Published | None, sign: int) -> None:
        if published:
            counts = self._counts
            counts.current[published.source] += sign
            counts.believed += sign * published.is_believed
            counts.count_in_era(published.era, sign * published.is_unchecked)
            if published.is_unchecked and published.era < counts.covered_era:
                counts.uncovered = max(0, counts.uncovered + sign)
                counts.uncovered_believed = max(0, counts.uncovered_believed + sign * published.is_believed)

    def _has(self, event_id: str, flag: int) -> bool:
        row = self._find(event_id)
        return row is not None and bool(row.block.flags[row.slot] & flag)

    def _find(self, event_id: str) -> _Row | None:
        for number in self._index.candidates(event_id):
            block = self._block(number)
            try:
                return _Row(number, block, block.ids.index(event_id))
            except ValueError:  # another id has the same hash
                continue
        return None

    def _block(self, number: int) -> _Block:
        if number not in self._blocks:
            self._blocks[number] = _Block(**orjson.loads(self._table.get(f"{_PREFIX}{number}", b"{}")))
        return self._blocks[number]

    def _change(self, event_id: str) -> _Row:
        """A row that only its case has kept from being forgotten counts as new again."""
        row = self._find(event_id)
        if row and row.number > self._last_expired:
            self._changed.add(row.number)
            return row
        values = self._remove(row) if row else [event_id, UNKNOWN_CONTENT, -1, None, 0, 0, 0]
        self._append(*([value] for value in values))
        return _Row(self._newest, newest := self._blocks[self._newest], len(newest.ids) - 1)

    def _append(self, *columns: Sequence[Any]) -> None:
        first = 0
        while first < len(columns[0]):
            if len(self._block(self._newest).ids) >= _BLOCK_ROWS:
                self._newest += 1
                self._expire(self._last_expired)
            block = self._block(self._newest)
            some = slice(first, first + _BLOCK_ROWS - len(block.ids))
            for own, column in zip(block.columns, columns, strict=True):
                own += column[some]
            self._index.add(columns[0][some], self._newest)
            self._changed.add(self._newest)
            first = some.stop
        self._size += len(columns[0])

    def _remove(self, row: _Row) -> list[Any]:
        values = [column.pop(row.slot) for column in row.block.columns]
        self._index.remove(values[:1], row.number)
        self._changed.add(row.number)
        self._size -= 1
        return values

    @property
    def _last_expired(self) -> int:
        return self._newest - self._retention // _BLOCK_ROWS if self._retention else -1

    def _expire(self, number: int) -> None:
        if number < 0:
            return
        block = self._block(number)
        is_kept = [flags & HAS_CASE for flags in block.flags]
        forgotten = [event_id for event_id, kept in zip(block.ids, is_kept, strict=True) if not kept]
        for column in block.columns:
            column[:] = compress(column, is_kept)
        self._index.remove(forgotten, number)
        self._changed.add(number)
        self._size -= len(forgotten)
        self._counts.evictions["remembered_ids"] += len(forgotten)
