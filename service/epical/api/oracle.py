"""The user's function as an oracle.

The core calls it inside its step, on the caller's thread. So a seed fixes the run, the function may prompt
for input, and what it raises reaches the caller. That drops the step, so each answer first goes to a journal.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any, ClassVar

import orjson
from pydantic import Field
from xxhash import xxh3_128_hexdigest

from epical.errors import UsageError
from epical.events.values import json_value
from oracle_adapters import Answer, OracleContext, OracleSettings, PureOracle, Query
from oracle_adapters.spelling import LabelSpellings, is_blank


class FunctionSettings(OracleSettings):
    pure: ClassVar[bool] = True

    ask: Callable[[dict[str, Any]], object] = Field(exclude=True)
    on_answer: Callable[[], None] = Field(exclude=True)
    folder: Path | None
    """The state folder, which holds the journal."""

    def build(self, context: OracleContext) -> PureOracle:
        return FunctionOracle(self, context)


class FunctionOracle(PureOracle):
    """Its state, which is committed with the step, says how many of the journal's answers have been used."""

    def __init__(self, settings: FunctionSettings, context: OracleContext):
        self._settings, self._labels, self._state = settings, context.labels, context.state
        self._spellings = LabelSpellings(context.labels)
        self._unused: dict[str, list[str | None]] = self._state.setdefault("unused", {})
        if settings.folder:
            later = "SELECT rowid, row, label FROM answers WHERE rowid > ? ORDER BY rowid"
            with _journal(settings.folder) as database:
                for number, row, label in database.execute(later, [self._state.get("journalled", 0)]):
                    self._unused.setdefault(row, []).append(label)
                    self._state["journalled"] = number

    def answer(self, query: Query, event: Mapping[str, Any]) -> Answer:
        row = xxh3_128_hexdigest(orjson.dumps([self._labels, event], option=orjson.OPT_SORT_KEYS))
        if earlier := self._unused.pop(row, None):
            label, *rest = earlier
            self._unused |= {row: rest} if rest else {}
        else:
            label = self._label(self._settings.ask(dict(event)))
            self._write_down(row, label)
        self._settings.on_answer()
        return Answer(query.id, label)

    def _label(self, reply: object) -> str | None:
        plain = orjson.loads(orjson.dumps(reply, _plain))
        if (label := self._spellings.find(plain)) is None and not is_blank(plain):
            labels = shorten(", ".join(self._labels), 200, placeholder=" ...")
            raise UsageError(
                f"the oracle returned {repr(reply)[:80]}, which is not one of the labels: {labels}"
            )
        return label

    def _write_down(self, row: str, label: str | None) -> None:
        if folder := self._settings.folder:
            with _journal(folder) as database:
                added = database.execute("INSERT INTO answers VALUES (?, ?)", (row, label))
            self._state["journalled"] = added.lastrowid


@contextmanager
def _journal(folder: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(folder / "journal.sqlite")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS answers (row TEXT, label TEXT)")
        yield database


def _plain(value: object) -> object:
    try:
        return json_value(value)
    except TypeError:
        return repr(value)
