"""Attends one call of `label` while the runtime works: follows its progress, and serves its functions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import orjson

from epical.api.asking import Fields
from epical.api.display import reference_answers
from epical.api.in_turn import StoppedError
from epical.api.journal import ErrorPoint, Journal
from epical.api.progress import Progress
from epical.api.rows import InputTable
from epical.engine.engine import Engine
from epical.engine.status import Status
from epical.events.table import Row
from epical.runtime.runtime import Runtime


class Attendant:
    """It is the functions' `Caller`. A task needs them before its folder is known, so that comes later."""

    journal: Journal
    columns: set[str]
    """Those that the run reads."""
    messages: Sequence[Row]
    _line: Progress
    _runtime: Runtime

    def __init__(self, table: InputTable):
        self._table = table
        self.has_answers = self._has_begun = False
        self._failure: BaseException | None = None
        self._errors: dict[int, ErrorPoint] = {}

    @contextmanager
    def attending(self, folder: Path, columns: set[str], *, progress: bool) -> Iterator[None]:
        self.journal, self.columns, self.messages = Journal(folder), columns, self._table.messages(columns)
        with closing(Progress(len(self._table), wanted=progress)) as self._line:
            yield

    def run(self, runtime: Runtime) -> Status:
        self._runtime, runtime.sample = runtime, None  # It would miss the columns that are left out.
        try:
            status = runtime.run(self._watch)
        except StoppedError as carrier:
            raise carrier.args[0] from None
        finally:
            self.journal.add_errors(list(self._errors.values()))
        assert status
        return status

    def whole_row(self, event: Fields) -> Fields:
        return self._complete(event)

    def events_of(self, query_ids: Sequence[str]) -> dict[str, Fields]:
        """A query itself has only the fields that a labeller may see."""

        def payloads(engine: Engine) -> dict[str, bytes]:
            found = zip(query_ids, map(engine.book.with_query_id, query_ids), strict=True)
            return {query_id: each[0].event.payload for query_id, each in found if each}

        return {query_id: orjson.loads(each) for query_id, each in self._runtime.inspect(payloads).items()}

    def count_answer(self) -> None:
        self._begin()
        self._line.count_answer()

    def fail(self, error: BaseException) -> None:
        self._failure = self._failure or error

    def _watch(self, status: Status) -> None:
        self.has_answers = bool(status.answers or status.abstentions)
        self._begin()
        self._line.show(status)
        pool, answers = status.pool, reference_answers(status)
        if pool and pool.expected_error is not None and pool.error_range:
            self._errors[answers] = ErrorPoint(answers, pool.expected_error, *pool.error_range)
        if self._failure:
            raise self._failure

    def _begin(self) -> None:
        """Only once the state has taken the rows, so that a call which is refused changes nothing."""
        if not self._has_begun:
            self.journal.add_columns(self.columns)
            self._has_begun = True

    @cached_property
    def _complete(self) -> Callable[[Fields], Fields]:
        return dict if self.columns.issuperset(self._table.columns) else self._table.completer(self.messages)
