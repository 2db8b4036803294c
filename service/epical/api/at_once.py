"""A function as an oracle that is called on other threads, several times at once, while the run goes on.

Each call has a thread, which an `async` function only uses to wait for the event loop.
"""

import heapq
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from epical.api.asking import Asker, Fields, FunctionSettings, Unreadable
from epical.api.journal import Said
from epical.errors import UsageError
from epical.runtime.inbox import UnavailableError
from oracle_adapters import Answer, Oracle, OracleContext, Query, Reply

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 3
"""How long an interrupted run waits for the calls that are under way, as they are paid for."""


class AtOnceSettings(FunctionSettings):
    concurrency: int
    variables: Any = Field(exclude=True)
    """The caller's `contextvars.Context`, in which libraries keep their settings and traces."""

    def build(self, context: OracleContext) -> Oracle:
        return AtOnceOracle(self, context)


@dataclass(slots=True)
class _Question:
    query_id: str
    priority: float
    event: Fields
    key: str


class AtOnceOracle(Oracle):
    """Answers that can no longer be committed go to the journal. Its state marks those that it has used."""

    def __init__(self, settings: AtOnceSettings, context: OracleContext):
        self._settings, self._context, self._asker = settings, context, Asker(settings, context)
        journalled = self._asker.journalled()
        self._kept = {key: (at, said) for at, key, said in journalled if f"used/{at}" not in context.state}
        self._new: dict[str, float] = {}
        """The priorities of the queries whose events have yet to be fetched."""
        self._changed = threading.Condition()
        """Guards all that follows."""
        self._waiting: dict[str, _Question] = {}
        self._under_way: set[str] = set()
        """The queries that are being asked, and have not been withdrawn."""
        self._done: list[tuple[_Question, Said | Unreadable]] = []
        self._returned = 0
        """So many of those the last poll has returned. Only the next poll shows that they are committed."""
        self._threads, self._has_stopped = 0, False

    def submit(self, queries: Sequence[Query]) -> None:
        self._new |= {query.id: query.priority for query in queries}

    def withdraw(self, query_ids: Sequence[str]) -> None:
        with self._changed:
            for query_id in query_ids:
                self._new.pop(query_id, None)
                self._waiting.pop(query_id, None)
                self._under_way.discard(query_id)

    def reorder(self, priorities: Mapping[str, float]) -> None:
        with self._changed:
            for query_id, question in self._waiting.items():
                question.priority = priorities.get(query_id, question.priority)

    def poll(self) -> Sequence[Reply]:
        with suppress(UnavailableError):  # The run is still starting.
            self._start(self._asker.caller.events_of(list(self._new)) if self._new else {})
        with self._changed:
            del self._done[: self._returned]
            self._changed.wait_for(lambda: self._done or not self._threads, _POLL_SECONDS)
            done, self._returned = self._done[:], len(self._done)
        replies: list[Reply] = []
        for question, outcome in done:
            if not isinstance(outcome, Unreadable):
                self._asker.note_answer()
                replies.append(Answer(question.query_id, **outcome))
                continue
            try:
                replies.append(self._asker.decline(question.query_id, question.key, outcome))
            except UsageError as error:
                self._fail(error)
        return replies

    def close(self) -> None:
        with self._changed:
            self._has_stopped = True
            # Also for withdrawn queries, since their rows may be asked about again.
            self._changed.wait_for(lambda: not self._threads, _GRACE_SECONDS)
            answers = [(each.key, said) for each, said in self._done if not isinstance(said, Unreadable)]
        self._asker.cancel()
        if answers:
            self._asker.caller.journal.add_answers(answers)

    def _start(self, events: Mapping[str, Fields]) -> None:
        priorities, self._new = self._new, {}
        with self._changed:
            begun = self._under_way | {each.query_id for each, _ in self._done}  # a query may come twice
            for query_id, event in events.items():
                question = _Question(query_id, priorities[query_id], event, self._asker.key(event))
                if kept := self._kept.pop(question.key, None):
                    self._context.state[f"used/{kept[0]}"] = True
                    self._done.append((question, kept[1]))
                elif query_id not in begun:
                    self._waiting[query_id] = question
            variables: Context = self._settings.variables
            for _ in range(min(len(self._waiting), self._settings.concurrency - self._threads)):
                threading.Thread(target=variables.copy().run, args=[self._work], daemon=True).start()
                self._threads += 1

    def _work(self) -> None:
        while questions := self._take():
            outcomes: list[Said | Unreadable] = []
            try:
                outcomes = self._asker.ask([each.event for each in questions])
            except BaseException as error:
                self._fail(error)
            with self._changed:
                self._done += zip(questions, outcomes, strict=False)
                self._under_way -= {each.query_id for each in questions}
                self._changed.notify_all()

    def _take(self) -> list[_Question]:
        """The most pressing. With none, this thread ends."""
        with self._changed:
            size = 0 if self._has_stopped else self._settings.batch_size or 1
            questions = heapq.nlargest(size, self._waiting.values(), key=lambda each: each.priority)
            self._under_way |= {self._waiting.pop(each.query_id).query_id for each in questions}
            self._threads -= not questions
            self._changed.notify_all()
            return questions

    def _fail(self, error: BaseException) -> None:
        with self._changed:
            had_stopped, self._has_stopped = self._has_stopped, True
        if not had_stopped:
            self._asker.caller.fail(error)
