"""Reads a state folder's inputs again, as far as they are still where they were."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from epical.engine.messages import Moment, Places
from epical.errors import UsageError
from epical.events.unpacking import can_reread
from epical.features.reader import EventReader
from epical.state.codec import Changes
from epical.task.schema import Task
from epical.transport.file_cursor import FileCursor
from epical.transport.file_position import InputFile, StoredRowIds, read_position
from epical.transport.past import Chunk, Size
from epical.transport.rows import open_rows

_ROWS_SKIPPED_AT_ONCE = 10_000

Lines = Callable[[float], Iterable[tuple[bytes, bool]]]
"""Gives all the label records in blocks of whole lines, each with whether it is from that time or later."""


class FilePast:
    def __init__(
        self,
        task: Task,
        reader: EventReader,
        position: Callable[[], bytes | None],
        lines: Lines | None,
        more_paths: Sequence[Path] = (),
        stored_ids: StoredRowIds = lambda _: {},
    ):
        """`more_paths` may be inputs that have moved, or that came through a pipe."""
        self._task, self._reader, self._position = task, reader, position
        self._lines, self._more_paths, self._stored_ids = lines, more_paths, stored_ids
        self.has_records = lines is not None
        self._found: dict[str, tuple[Path, FileCursor]] | None = None

    def ends(self) -> Places:
        return {each.prefix: each.rows_met for each in self._inputs}

    def starts(self, since: Moment) -> Places:
        return {}

    def records(self, since: Moment, size: Size) -> Iterator[list[bytes | str]]:
        assert self._lines
        skipped = since.records
        for block, is_recent in self._lines(0.0 if skipped else since.at):
            if is_recent and skipped < block.count(b"\n"):
                yield list(block.splitlines()[max(0, skipped) :])
            skipped -= block.count(b"\n")

    def events(self, start: Places, end: Places | None, size: Size) -> Iterator[Chunk]:
        for each in self._inputs:
            part, at = each.prefix, 0
            first, last = start.get(part, 0), each.rows_met if end is None else end.get(part, 0)
            if first >= last or part not in self._files:
                continue
            path, cursor = self._files[part]
            rows = open_rows(path, self._task)
            while at < last and not rows.ended:
                wanted = min(first - at, _ROWS_SKIPPED_AT_ONCE) if at < first else min(last - at, size())
                taken = rows.take(wanted, 0)
                batches = [cursor.read(taken, self._reader)] if taken and at >= first else []
                at += len(taken)
                yield Chunk(part, max(at, first), batches)

    def has_lost(self, start: Places) -> bool:
        return any(each.prefix not in self._files for each in self._inputs)

    def may_be_outdated(self, part: str) -> bool:
        inputs = self._inputs
        parts = [each.prefix for each in inputs]
        later = parts if inputs[place := parts.index(part)].was_overtaken else parts[place:]
        return not self._files.keys() >= set(later)

    def changes(self, now: float) -> Changes:
        return {}

    def close(self) -> None:
        self._found = None

    @property
    def _inputs(self) -> list[InputFile]:
        return [each for each in read_position(self._position()).inputs if each.rows_met]

    @property
    def _files(self) -> dict[str, tuple[Path, FileCursor]]:
        """By input. A file counts only if it still begins with the very rows that were read."""
        if self._found is None:
            self._found, inputs = {}, self._inputs
            prefixes = {each.prefix for each in inputs}
            paths = [*self._more_paths, *(Path(each.path) for each in inputs if each.path)]
            for path in filter(can_reread, dict.fromkeys(paths)):
                try:
                    cursor = FileCursor(open_rows(path, self._task), self._stored_ids)
                    cursor.seek(self._position())
                except UsageError:
                    continue
                self._found[cursor.input.prefix if cursor.input.prefix in prefixes else ""] = path, cursor
        return self._found
