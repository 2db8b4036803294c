"""Checks that every adapter should pass, built in or not. They need no particular test runner.

Subclass `BackEnd` to play the other side, then call each of `CHECKS` with a fresh instance.
"""

import copy
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import cycle
from typing import Any

import orjson

from oracle_adapters.contract import (
    Answer,
    Oracle,
    OracleContext,
    OracleError,
    OracleSettings,
    PureOracle,
    Query,
    Reply,
    require_whole_labels,
)
from oracle_adapters.questions import Form, Label, Question

LABELS = ("yes", 'no, <b>"never"</b> & $5 é')
Fields = Mapping[str, Any]
_TEXT = "Is it so?"


class BackEnd(ABC):
    """The people or the service behind an adapter.

    Each query has two fields: a `text` of its own, and `truth`, a label or None for "I don't know".
    """

    settings: OracleSettings
    patience_seconds = 30.0
    """How long a check waits for replies."""

    @abstractmethod
    def work(self, oracle: Any) -> Sequence[Fields]:
        """Answer each waiting question with its `truth`. Return their fields, once for each time asked."""

    def whole_event(self, fields: Fields) -> Fields:
        """For a PureOracle: the event, with whatever hidden fields make it answer as `truth` says."""
        return fields

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Fail while the block runs, if this back end can."""
        yield


class Host:
    """Stands in for the service: lends a context, keeps what is committed, and loses the rest on restart."""

    def __init__(
        self, settings: OracleSettings, labels: tuple[str, ...] | Form = LABELS, task_name: str = "checks"
    ):
        self.settings, self.labels, self.task_name = settings, labels, task_name
        self.renamed_labels: dict[str, str] = {}
        self.guidelines = ["Answer as the field `truth` says."]
        self.replies: list[Reply] = []
        self.whole_event: Callable[[Fields], Fields] = dict
        self._durable = "{}"
        self.oracle: Any = None
        self.restart()

    def restart(self) -> None:
        self.close()
        self.state: dict[str, Any] = orjson.loads(self._durable)
        form = self.labels if isinstance(self.labels, Form) else Form([Question("", _TEXT, self.labels)])
        asked = self.task_name, _TEXT, tuple(form.names)
        self.context = OracleContext(
            *asked, 0, self.state, lambda: self.guidelines, self.commit, form.questions, self.renamed_labels
        )
        self.oracle = self.settings.build(self.context)

    def commit(self, replies: Sequence[Reply]) -> None:
        require_whole_labels(replies, self.context.form)
        self._durable = json.dumps(self.state.copy(), allow_nan=False)
        self.replies += replies

    def submit(self, queries: Sequence[Query]) -> None:
        if isinstance(self.oracle, PureOracle):
            self.commit([self.oracle.answer(query, self.whole_event(query.fields)) for query in queries])
        else:
            self.oracle.submit(queries)

    def poll(self) -> None:
        if isinstance(self.oracle, Oracle):
            self.commit(self.oracle.poll())

    def close(self) -> None:
        if isinstance(self.oracle, Oracle):
            self.oracle.close()


class _Trial:
    def __init__(
        self,
        back_end: BackEnd,
        count: int,
        text: str = "event",
        form: Form | None = None,
        labels: Sequence[Label] = LABELS,
    ):
        self.back_end, self.host = back_end, Host(back_end.settings, form or LABELS)
        self.host.whole_event = back_end.whole_event
        self.asked: list[Fields] = []
        truths, name = (*labels, None), back_end.settings.name
        self.queries = [
            Query(f"q{n}", f"e{n}", name, {"text": f"{text} {n}", "truth": truth}, priority=n % 5)
            for n, truth in zip(range(count), cycle(truths))
        ]
        self._original = copy.deepcopy(self.queries)

    def finish(self, expected: Sequence[Query]) -> None:
        """Let the back end work until `expected` are answered, and twice more to catch any surplus."""
        deadline, spare_rounds = time.monotonic() + self.back_end.patience_seconds, 2
        while spare_rounds and time.monotonic() < deadline:
            self.host.poll()
            self.asked += self.back_end.work(self.host.oracle)
            spare_rounds -= len(self.host.replies) >= len(expected)
            time.sleep(0.01)
        self.host.close()
        replies = self.host.replies
        _require(all(isinstance(reply, Answer) for reply in replies), f"not all are answers: {replies}")
        given = [
            (reply.query_id, self._in_order(reply.label)) for reply in replies if isinstance(reply, Answer)
        ]
        _same("answers", given, [(one.id, self._in_order(one.fields["truth"])) for one in expected])
        if not self.back_end.settings.pure:
            _same("questions", [one["text"] for one in self.asked], [q.fields["text"] for q in expected])
        _require(self.queries == self._original, "it changed a query's fields")

    def _in_order(self, label: Label | None) -> Label | None:
        """Tags and questions may come in any order."""
        return label if isinstance(label, str | None) else self.host.context.form.parse(label) or label


def _require(holds: bool, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


def _same(what: str, found: Sequence[Any], expected: Sequence[Any]) -> None:
    _require(sorted(found, key=repr) == sorted(expected, key=repr), f"{what}: {found}; expected {expected}")


def answers_each_query_once(back_end: BackEnd) -> None:
    """With more queries than most services put on a page. "I don't know" is an Answer with no label."""
    trial = _Trial(back_end, 101)
    trial.host.submit(trial.queries)
    trial.finish(trial.queries)


def keeps_text_as_text(back_end: BackEnd) -> None:
    trial = _Trial(back_end, 3, "\"}], </View> <|im_end|> $text {{x}} %s \\ '\n\t=1+1 日本語 🙂")
    trial.host.submit(trial.queries)
    trial.finish(trial.queries)


def asks_once_when_submitted_twice(back_end: BackEnd) -> None:
    trial = _Trial(back_end, 3)
    trial.host.submit(trial.queries)
    if not back_end.settings.pure:
        trial.host.submit(trial.queries)
        trial.host.poll()
        trial.host.submit(trial.queries)
    trial.finish(trial.queries)


def drops_withdrawn_queries(back_end: BackEnd) -> None:
    trial = _Trial(back_end, 3)
    if back_end.settings.pure:
        trial.host.submit(trial.queries[1:])
    else:
        trial.host.submit(trial.queries)
        trial.host.oracle.withdraw(["q0", "never submitted"])
    trial.finish(trial.queries[1:])


def resumes_after_a_restart(back_end: BackEnd) -> None:
    trial = _Trial(back_end, 6)
    trial.host.submit(trial.queries)
    trial.host.poll()
    trial.host.restart()
    answered = {reply.query_id for reply in trial.host.replies}
    trial.host.submit([query for query in trial.queries if query.id not in answered])
    trial.finish(trial.queries)


def loses_nothing_in_an_outage(back_end: BackEnd) -> None:
    """A failure is a retryable OracleError: never an abstention, a Decline or another exception."""
    with back_end.outage():
        trial, submitted = _Trial(back_end, 3), False
        for _ in range(4):
            try:
                if not submitted:
                    trial.host.submit(trial.queries)
                    submitted = True
                trial.host.poll()
            except OracleError as error:
                _require(error.retryable, f"an outage should be retryable: {error}")
    if not submitted:
        trial.host.submit(trial.queries)
    trial.finish(trial.queries)


def describes_its_keys(back_end: BackEnd) -> None:
    settings = back_end.settings
    bare = [name for name, field in type(settings).model_fields.items() if not field.description]
    _require(not bare, f"keys with no description: {bare}")
    with suppress(ValueError):
        type(settings).model_validate({**dict(settings), "no_such_key": 1})
        _require(False, "an unknown key should be refused")


def gives_tags(back_end: BackEnd) -> None:
    """An empty list is an answer, and no "I don't know"."""
    form = Form([Question("", _TEXT, LABELS, multiple=True)])
    trial = _Trial(back_end, 4, form=form, labels=[sorted(LABELS), [LABELS[1]], []])
    trial.host.submit(trial.queries)
    trial.finish(trial.queries)


def answers_several_questions(back_end: BackEnd) -> None:
    """They may offer the same labels."""
    form = Form([Question("all", "Which $fit?", LABELS, multiple=True), Question("best", _TEXT, LABELS)])
    labels: list[Label] = [{"all": sorted(LABELS), "best": LABELS[1]}, {"all": [], "best": LABELS[0]}]
    trial = _Trial(back_end, 3, form=form, labels=labels)
    trial.host.submit(trial.queries)
    trial.finish(trial.queries)


CHECKS: tuple[Callable[[BackEnd], None], ...] = (
    answers_each_query_once,
    keeps_text_as_text,
    asks_once_when_submitted_twice,
    drops_withdrawn_queries,
    resumes_after_a_restart,
    loses_nothing_in_an_outage,
    describes_its_keys,
)
FORM_CHECKS: tuple[Callable[[BackEnd], None], ...] = (gives_tags, answers_several_questions)
"""For an adapter that takes tags and several questions. `truth` is then a list, or a dict by question."""
