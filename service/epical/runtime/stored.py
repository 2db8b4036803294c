"""Reads what a task has stored, in a state folder or on Kafka. It changes nothing, and may run beside it."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from math import inf
from pathlib import Path

from epical.compact_json import pack
from epical.cores import one_blas_thread
from epical.engine.engine import Engine
from epical.engine.host import Host
from epical.errors import EpicalError, StateError, UsageError
from epical.events.event import Event, Rejection
from epical.features.build import build_reader
from epical.features.reader import EventReader
from epical.runtime.adapter_state import AdapterState
from epical.runtime.answer_export import answer_record
from epical.runtime.labels import Labels
from epical.runtime.prediction import Model
from epical.runtime.session import PAGE_PREFIX
from epical.runtime.usual_fields import SAMPLE_EVENTS, usual_fields
from epical.state.table import StateTable
from epical.task.labels_in_force import with_labels
from epical.task.schema import Task
from epical.transport.contract import POSITION_KEY
from epical.transport.file_cursor import FileCursor, OtherInputError
from epical.transport.file_past import FilePast
from epical.transport.file_position import read_position
from epical.transport.past import Past
from epical.transport.row_events import by_row
from epical.transport.row_labels import RowLabel, row_labels
from epical.transport.rows import Rows
from epical.transport.sqlite_store import SqliteStore
from epical.transport.table import keyed, newest, renamed

_ROWS_AT_ONCE = 2000

log = logging.getLogger(__name__)


class StoredTask:
    def __init__(self, task: Task, store: SqliteStore | None, opened: ExitStack):
        self._task, self._store, self._opened = task, store, opened

    @cached_property
    def task(self) -> Task:
        """With the labels in force."""
        return Labels(self._task, AdapterState(PAGE_PREFIX, self._state), 0).task

    @cached_property
    def reader(self) -> EventReader:
        reader = build_reader(self._task.input, self._task.hidden_fields, self._task.web.image_origins)
        reader.keep_vectors_in(self._store.folder if self._store else None)
        return reader

    @cached_property
    def unopened_state(self) -> StateTable:
        """In whatever format it was stored."""
        if self._store:
            records = self._store.read_state()
        else:
            from epical.transport.kafka.clients import Clients
            from epical.transport.kafka.transport import copied_state

            copy = copied_state(Clients(self._task.kafka), self._task.topics.state, as_writer=False)
            records = self._opened.enter_context(copy)
        if not records:
            raise StateError("there is no model yet: the state is empty")
        return records

    @cached_property
    def engine(self) -> Engine:
        pool_rows = self._store.pool_rows if self._store and self._store.held_pool(self._state) else None
        return Engine(
            self.task,
            self.reader,
            0,
            self._state,
            host=Host(pool_rows=pool_rows, keeps_all_ids=bool(self._store)),
        )

    def model(self) -> Model:
        """An undone or erased answer that the task has yet to unlearn is unlearned here, in memory."""
        learner = self.engine.learner
        if learner.training.rebuild_at is not None and (fit := learner.start_fit_if_due(inf)):
            with one_blas_thread():
                learner.finish_fit(fit())
        answered = [kept.event for kept in learner.history.newest_events(SAMPLE_EVENTS)]
        return replace(Model.of(self.engine), usual_fields=usual_fields(self.reader, answered))

    def last_file(self) -> Path | None:
        return read_position(self._position).last_file

    @property
    def batches(self) -> int:
        """Of records, in a state folder."""
        return self._store.committed() if self._store else 0

    def labels(self) -> Iterator[tuple[bytes | None, bytes | None]]:
        """Every record with its id, the oldest first, and last a guess for each row that waits in a pool."""
        try:
            names = self.task.label_space.former_names
        except StateError as error:  # On Kafka the records outlast it.
            log.warning("Labels that were renamed on the page may have their former names, as %s", error)
            names = self._task.label_space.former_names
        for key, record in self._published():
            yield key, renamed(record, names) if names and record else record

    def newest_labels(self) -> list[bytes]:
        """In the order of the events, which is not that of a pool's records."""
        records, places = dict(self.labels()), self._store.pool_rows.places() if self._store else {}
        return newest(sorted(records.items(), key=lambda item: places.get(item[0], 0)))

    def row_labels(self, open_input: Callable[[], Rows]) -> Iterator[RowLabel]:
        return self.labels_of(self.events(open_input))

    def events(self, open_input: Callable[[], Rows]) -> Iterator[Event | Rejection]:
        """One for each row that has been read. An input that a state folder has not met is refused."""
        rows = open_input()
        cursor = FileCursor(rows, self._store.row_ids.get) if self._store else FileCursor(rows)
        cursor.seek(self._position)
        return self._events(open_input(), cursor)

    def labels_of(self, events: Iterable[Event | Rejection]) -> Iterator[RowLabel]:
        has_others = len(read_position(self._position).inputs) > 1
        was_edited = self.engine.intake.is_edit if has_others else None
        return row_labels(events, self.labels(), was_edited)

    def waiting_digests(self, ids: Sequence[str]) -> dict[str, int]:
        """Of those that wait in a pool."""
        return self._store.pool_rows.digests_of(ids) if self._store else {}

    def require_input(self, rows: Rows) -> None:
        try:
            FileCursor(rows).seek(self._position)
        except OtherInputError:
            raise UsageError(
                f"{rows.path} does not begin with the rows of any input that was labelled"
            ) from None

    def past(self, more_paths: Sequence[Path]) -> Past:
        if self._store:
            return FilePast(
                self._task,
                self.reader,
                lambda: self._position,
                self._store.label_lines,
                more_paths,
                self._store.row_ids.get,
            )
        from epical.transport.kafka.clients import Clients
        from epical.transport.kafka.past import KafkaPast, Trail
        from epical.transport.kafka.position import Position

        position, clients = Position.parse(self._state.get(POSITION_KEY)), Clients(self._task.kafka)
        return KafkaPast(clients, self._task, self.reader, lambda: position, Trail(self._state))

    def answers(self) -> Iterator[dict[str, object]]:
        book = self.engine.book
        return (answer_record(entry, book[entry.case].event) for entry in self.engine.learner.log.in_force())

    @cached_property
    def _state(self) -> StateTable:
        return self.unopened_state.open(self._task)

    @property
    def _position(self) -> bytes | None:
        return self._state.get(POSITION_KEY) if self._store else None

    def _published(self) -> Iterator[tuple[bytes | None, bytes | None]]:
        if self._store:
            for output in self._store.outputs():
                yield from keyed(output.labels)
            if len(self._store.pool_rows.numbers()):
                yield from ((each["id"].encode(), pack(each)) for each in self.engine.unsettled_records())
        else:
            from epical.transport.kafka.clients import Clients
            from epical.transport.kafka.topics import read_topic

            yield from read_topic(Clients(self._task.kafka), self._task.topics.labels)

    def _events(self, rows: Rows, cursor: FileCursor) -> Iterator[Event | Rejection]:
        left = cursor.input.rows_met if self._store else sys.maxsize
        cursor.position.numbers.is_open &= bool(self._store)  # on Kafka, a row's number is never its id
        while left and (taken := rows.take(min(left, _ROWS_AT_ONCE), 0)):
            left -= len(taken)
            batch = cursor.read(taken, self.reader)
            yield from by_row(taken, batch, batch.events)


@contextmanager
def open_stored(task: Task, place: Path | SqliteStore | None) -> Iterator[StoredTask]:
    """Without a place, on Kafka. A folder is read as it was at one moment, whatever is written meanwhile."""
    with ExitStack() as opened:
        if isinstance(place, Path):
            place = opened.enter_context(closing(SqliteStore(place, task.name, writing=False)))
        yield StoredTask(task, place, opened)


def with_page_labels(task: Task, folder: Path | None) -> Task:
    """For reading a file of known labels, which may use the page's names as well as the task file's."""
    if folder:
        with suppress(EpicalError), open_stored(task, folder) as stored:  # The run says what is amiss.
            return with_labels(task, list(dict.fromkeys([*task.labels, *stored.task.labels])))
    return task
