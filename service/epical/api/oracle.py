"""The user's function as an oracle.

The core calls it inside its step, on the caller's thread. So a seed fixes the run, the function may prompt
for input, and what it raises reaches the caller. That drops the step, so each answer first goes to a journal.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from textwrap import shorten
from typing import Any, ClassVar

import orjson
from pydantic import Field
from xxhash import xxh3_128_hexdigest

from epical.api.journal import Journal
from epical.api.progress import tell
from epical.api.rows import plain_value
from epical.errors import UsageError
from epical.events.event import Message
from epical.events.table import Row
from oracle_adapters import Answer, Decline, OracleContext, OracleSettings, PureOracle, Query
from oracle_adapters.free_text import ReplyReader
from oracle_adapters.spelling import is_blank

MAX_ATTEMPTS = 3
MAX_DECLINES_IN_A_ROW = 3


class FunctionSettings(OracleSettings):
    pure: ClassVar[bool] = True

    ask: Callable[[dict[str, Any]], object] = Field(exclude=True)
    on_answer: Callable[[], None] = Field(exclude=True)
    folder: Path
    """The state folder, which holds the journal."""
    are_leftovers_used: bool = False
    """Whether this run begins by putting `FunctionOracle.leftovers` in force."""

    def build(self, context: OracleContext) -> PureOracle:
        return FunctionOracle(self, context)


class _UnreadableError(Exception):
    """The function gave no label, however often it was asked."""


class FunctionOracle(PureOracle):
    """Its state, which is committed with the step, says how many of the journal's answers have been used."""

    def __init__(self, settings: FunctionSettings, context: OracleContext):
        self._settings, self._labels, self._state = settings, context.labels, context.state
        self._reader = ReplyReader(context.labels)
        self._journal, self._declines_in_a_row = Journal(settings.folder), 0
        self._unused: dict[str, list[str | None]] = self._state.setdefault("unused", {})
        for number, row, label in self._journal.answers(after=self._state.get("journalled", 0)):
            self._unused.setdefault(row, []).append(label)
            self._state["journalled"] = number
        if settings.are_leftovers_used:
            self._unused.clear()

    def leftovers(self, messages: Iterable[Row]) -> Iterator[tuple[int, Message, str]]:
        """The places of the rows with an answer in the journal that no query has called for, and its label.

        A resumed run asks the same questions again, unless the release, the target or the columns differ.
        """
        for place, message in enumerate(messages if self._unused else ()):
            if isinstance(message, Message):
                labels = self._unused.get(self._key(orjson.loads(message.payload)), ())
                if label := next(filter(None, labels), None):
                    yield place, message, label

    def answer(self, query: Query, event: Mapping[str, Any]) -> Answer | Decline:
        row = self._key(event)
        if earlier := self._unused.pop(row, None):
            label, *rest = earlier
            self._unused |= {row: rest} if rest else {}
        else:
            try:
                label = self._ask(event)
            except _UnreadableError as error:
                return self._decline(query, row, str(error))
            self._state["journalled"] = self._journal.add_answer(row, label)
        self._declines_in_a_row = 0
        self._settings.on_answer()
        return Answer(query.id, label)

    def _key(self, event: Mapping[str, Any]) -> str:
        return xxh3_128_hexdigest(orjson.dumps([self._labels, event], option=orjson.OPT_SORT_KEYS))

    def _ask(self, event: Mapping[str, Any]) -> str | None:
        labels = shorten(", ".join(self._labels), 200, placeholder=" ...")
        for attempt in range(1, MAX_ATTEMPTS + 1):
            plain = plain_value(reply := self._settings.ask(dict(event)))
            if choice := self._reader.choice(plain):
                return self._reader.choices[choice]
            if is_blank(plain):
                return None
            mistake = f"{repr(reply)[:80]}, which is not one of the labels: {labels}"
            tell(f"Got {mistake}. {'Asking again.' if attempt < MAX_ATTEMPTS else 'Leaving this row.'}")
        raise _UnreadableError(f"the oracle returned {mistake}")

    def _decline(self, query: Query, row: str, reason: str) -> Decline:
        """A later call asks about such rows one after another, which must not look like a broken function."""
        if row not in (declined := self._state.get("declined", [])):
            self._state["declined"] = [*declined, row]
            self._declines_in_a_row += 1
        if self._declines_in_a_row >= MAX_DECLINES_IN_A_ROW:
            raise UsageError(f"{MAX_DECLINES_IN_A_ROW} rows in a row got no label: {reason}") from None
        return Decline(query.id, reason)
