"""A state folder with no file to read. Records are stored for `export`, and for the next run of the file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from epical.engine.messages import Effects, Input
from epical.errors import UsageError
from epical.features.reader import EventReader
from epical.state.table import StateTable
from epical.task.schema import Task
from epical.transport.file_past import FilePast
from epical.transport.file_transport import Destination
from epical.transport.records import label_lines
from epical.transport.sqlite_store import Output, SqliteStore, require_state


class FolderTransport:
    keeps_state = keeps_all_ids = can_reread = finite = exhausted = True

    def __init__(
        self, folder: Path, task_name: str, paths: Sequence[Path] = (), destination: Destination | None = None
    ):
        """A second pass also looks for the inputs in `paths`. `destination` gets the new label records."""
        require_state(folder)  # A mistyped folder is refused, not made.
        self._folder, self._task_name = folder, task_name
        self._paths, self._destination = paths, destination
        self._store: SqliteStore | None = None
        self._position = b""

    def open(self) -> StateTable:
        self._store = SqliteStore(self._folder, self._task_name, writing=True)
        records, self.pool_rows = self._store.read_state(), self._store.pool_rows
        # It goes on as it began, as a pool or as a stream.
        self.is_whole = self._store.held_pool(records)
        return records

    def seek(self, position: bytes | None) -> None:
        if position is None:
            raise UsageError(f"{self._folder} holds no labels yet; `epical label --state` writes them")
        self._position = position
        if self._store and self._destination and (last := self._destination.resume()):
            for records in self._store.records_after(last, 0):
                self._destination.write(records)

    def adopt(self, task: Task) -> None:
        pass

    def past(self, task: Task, reader: EventReader, stored: Mapping[str, bytes]) -> FilePast:
        assert self._store
        return FilePast(
            task, reader, self.position, self._store.label_lines, self._paths, self._store.row_ids.get
        )

    def poll(self, limit: int, wait_seconds: float) -> list[Input]:
        return []

    def position(self) -> bytes:
        return self._position

    def commit(self, effects: Effects, records: Mapping[str, bytes | None]) -> None:
        assert self._store
        self._store.commit(output := Output(label_lines(effects.labels), b""))
        if self._destination:
            self._destination.write(output.labels)

    def close(self) -> None:
        if self._store:
            self._store.close()
