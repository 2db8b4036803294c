"""A plain function as an oracle.

The core calls it inside its step, on the caller's thread. So a seed fixes the run, the function may prompt
for input, and what it raises reaches the caller. That drops the step, so each answer first goes to a journal.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import orjson

from epical.api.asking import Asker, FunctionSettings, Unreadable
from epical.api.journal import Said, as_said
from epical.events.event import Message
from epical.events.table import Row
from oracle_adapters import Answer, Decline, Label, OracleContext, PureOracle, Query


class InTurnSettings(FunctionSettings):
    pure: ClassVar[bool] = True

    are_leftovers_used: bool = False
    """Whether this run begins by putting `InTurnOracle.leftovers` in force."""

    def build(self, context: OracleContext) -> PureOracle:
        return InTurnOracle(self, context)


class StoppedError(Exception):
    """Carries a StopIteration through the core's generators, which would make it a RuntimeError."""


class InTurnOracle(PureOracle):
    """Its state, which is committed with the step, says how many of the journal's answers have been used."""

    def __init__(self, settings: InTurnSettings, context: OracleContext):
        self._asker, self._state = Asker(settings, context), context.state
        self._unused: dict[str, list[Said | str | None]] = self._state.setdefault("unused", {})
        for number, key, said in self._asker.journalled(after=self._state.get("journalled", 0)):
            self._unused.setdefault(key, []).append(said)
            self._state["journalled"] = number
        if settings.are_leftovers_used:
            self._unused.clear()

    def leftovers(self, messages: Iterable[Row]) -> Iterator[tuple[int, Message, Label]]:
        """The places of the rows with an answer in the journal that no query has called for, and its label.

        A resumed run asks the same questions again, unless the release, the target or the columns differ.
        """
        for place, message in enumerate(messages if self._unused else ()):
            if isinstance(message, Message):
                given = self._unused.get(self._asker.key(orjson.loads(message.payload)), ())
                labels = [label for each in given if (label := as_said(each)["label"]) is not None]
                if labels:
                    yield place, message, labels[0]

    def answer(self, query: Query, event: Mapping[str, Any]) -> Answer | Decline:
        asker = self._asker
        if earlier := self._unused.pop(key := asker.key(event), None):
            said = as_said(earlier.pop(0))
            self._unused |= {key: earlier} if earlier else {}
        else:
            try:
                (outcome,) = asker.ask([event])
            except StopIteration as stop:
                raise StoppedError(stop) from None
            if isinstance(outcome, Unreadable):
                return asker.decline(query.id, key, outcome)
            self._state["journalled"] = asker.caller.journal.add_answers([(key, said := outcome)])
        asker.note_answer()
        asker.caller.count_answer()
        return Answer(query.id, **said)
