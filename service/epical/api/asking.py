"""Calls the user's function, and reads its replies."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from inspect import isawaitable
from textwrap import shorten
from typing import Any, NamedTuple, Protocol

import orjson
from pydantic import Field
from xxhash import xxh3_128_hexdigest

from epical.api.arguments import wrong
from epical.api.event_loop import scheduled
from epical.api.journal import Journal, Said
from epical.api.oracles import Vote
from epical.api.progress import tell
from epical.api.rows import plain_value
from epical.errors import UsageError
from epical.events.content import IMAGE_DIGESTS
from oracle_adapters import Decline, OracleContext, OracleSettings
from oracle_adapters.form_replies import FormReplies, UnreadableReplyError
from oracle_adapters.spelling import is_blank

REFERENCE_NAME = "function"
MAX_ATTEMPTS = 3
MAX_DECLINES_IN_A_ROW = 3

Fields = dict[str, Any]


class Caller(Protocol):
    """The call of `label` that a function works for."""

    @property
    def journal(self) -> Journal: ...

    def whole_row(self, event: Fields) -> Fields:
        """With the columns that the run does not read."""

    def events_of(self, query_ids: Sequence[str]) -> dict[str, Fields]:
        """By id, for those that the core still knows. Not for the caller's own thread."""

    def count_answer(self) -> None: ...

    def fail(self, error: BaseException) -> None:
        """Raise it on the caller's thread."""


class FunctionSettings(OracleSettings):
    function: Callable[[Any], object] = Field(exclude=True)
    caller: Any = Field(exclude=True)
    """A `Caller`."""
    batch_size: int | None = None
    """With one, the function takes a list."""


class Unreadable(NamedTuple):
    """The function gave no label, however often it was asked."""

    reply: str


class Asker:
    def __init__(self, settings: FunctionSettings, context: OracleContext):
        self._settings, self._labels, self._state = settings, context.labels, context.state
        self._reader = FormReplies(context.form)
        self._prefix = "" if settings.name == REFERENCE_NAME else f"{settings.name} "
        self._declines_in_a_row = 0
        self._awaited: set[Future[Any]] = set()
        self.caller: Caller = settings.caller

    def key(self, event: Mapping[str, Any]) -> str:
        """What the journal calls this function's answers about the event."""
        content = orjson.dumps([self._labels, _as_given(event)], option=orjson.OPT_SORT_KEYS)
        return self._prefix + xxh3_128_hexdigest(content)

    def journalled(self, after: int = 0) -> list[tuple[int, str, Said]]:
        own = self._prefix.strip()
        return [each for each in self.caller.journal.answers(after) if each[1].rpartition(" ")[0] == own]

    def ask(self, events: Sequence[Mapping[str, Any]]) -> list[Said | Unreadable]:
        """Those whose reply names no label are asked about again."""
        outcomes: dict[int, Said | Unreadable] = {}
        places = list(range(len(events)))
        for attempt in range(1, MAX_ATTEMPTS + 1):
            replies = self._replies([self.caller.whole_row(_as_given(events[place])) for place in places])
            outcomes.update(zip(places, map(self._read, replies), strict=True))
            unread = {place: each for place, each in outcomes.items() if isinstance(each, Unreadable)}
            if not (places := list(unread)):
                break
            sequel = "Asking again." if attempt < MAX_ATTEMPTS else "Leaving this row."
            tell(f"Got {self._mistake(unread[places[0]])}. {sequel}")
        return list(outcomes.values())

    def cancel(self) -> None:
        """The calls that are being awaited."""
        for future in list(self._awaited):
            future.cancel()

    def note_answer(self) -> None:
        self._declines_in_a_row = 0

    def decline(self, query_id: str, key: str, outcome: Unreadable) -> Decline:
        """A later call asks about such rows one after another, which must not look like a broken function."""
        reason = f"the oracle returned {self._mistake(outcome)}"
        if key not in (declined := self._state.get("declined", [])):
            self._state["declined"] = [*declined, key]
            self._declines_in_a_row += 1
        if self._declines_in_a_row >= MAX_DECLINES_IN_A_ROW:
            raise UsageError(f"{MAX_DECLINES_IN_A_ROW} rows in a row got no label: {reason}")
        return Decline(query_id, reason)

    def _replies(self, rows: list[Fields]) -> list[object]:
        if self._settings.batch_size is None:
            return [self._call(row) for row in rows]
        count, given = len(rows), self._call(rows)
        if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
            raise wrong("what a batched function returns", "a list with a reply for each row", given)
        if len(replies := list(given)) != count:
            raise UsageError(f"a batched function got {count} rows, and returned {len(replies)} replies")
        return replies

    def _call(self, argument: object) -> object:
        if not isawaitable(reply := self._settings.function(argument)):
            return reply
        self._awaited.add(future := scheduled(reply))
        try:
            result, error = future.result()
        finally:
            future.cancel()  # after Ctrl-C
            self._awaited.discard(future)
        if error:
            raise error
        return result

    def _read(self, reply: object) -> Said | Unreadable:
        vote = reply if isinstance(reply, Vote) else Vote(reply)
        try:
            return Said(label=self._reader.read(plain := plain_value(vote.label)), confidence=vote.confidence)
        except UnreadableReplyError:
            return Said(label=None, confidence=None) if is_blank(plain) else Unreadable(repr(vote.label)[:80])

    def _mistake(self, outcome: Unreadable) -> str:
        labels = shorten(", ".join(self._labels), 200, placeholder=" ...")
        return f"{outcome.reply}, which is not one of the labels: {labels}"


def _as_given(event: Mapping[str, Any]) -> Fields:
    """Without what the reader has noted in it."""
    return {name: value for name, value in event.items() if name != IMAGE_DIGESTS}
