"""What a second pass would change now. It writes nothing and asks nobody."""

from collections.abc import Iterator
from contextlib import closing
from typing import Literal, TypedDict

from epical.engine.agenda import Pass
from epical.engine.engine import Engine
from epical.engine.messages import PassEnds, RelabelRequest, Reread
from epical.engine.relabel.judge import Verdict
from epical.runtime.rereading import MAX_CHUNK_EVENTS
from epical.runtime.sweep import sweep
from epical.transport.label_index import LabelIndex
from epical.transport.past import Past


class Change(TypedDict):
    id: str
    label: str | None
    source: str
    new_label: str | None
    outcome: Literal["relabelled", "reopened"]


class DryRun:
    def __init__(self, engine: Engine, past: Past, request: RelabelRequest):
        self._engine, self._past = engine, past
        self._pass = Pass("request", engine.relabeller.range_of(request), end=past.ends())
        self.revisited = self.missed = 0

    def changes(self) -> Iterator[list[Change]]:
        with closing(LabelIndex()) as index, closing(self._past):
            for given in sweep(self._pass, self._engine, self._past, index, lambda: MAX_CHUNK_EVENTS):
                if isinstance(given, Reread):
                    yield list(self._judged(given))
                elif isinstance(given, PassEnds):
                    self.missed += given.missed

    def _judged(self, reread: Reread) -> Iterator[Change]:
        engine, relabeller, events = self._engine, self._engine.relabeller, reread.views.events
        kept = relabeller.revisit.kept_ids([event.id for event in events])
        for row, (event, record) in enumerate(zip(events, reread.records, strict=True)):
            if event.id in kept:
                continue
            if not relabeller.revisit.is_last_content(event, reread):
                self.missed += 1
                continue
            self.revisited += 1
            label, verdict = relabeller.judge.label_now(record), Verdict.KEEP
            if relabeller.judge.rescores(self._pass, record):
                score = engine.scorer.score_row(reread.views, row)
                verdict = relabeller.judge.verdict(self._pass, record, score)
                label = label if verdict is Verdict.KEEP else engine.task.labels[score.label]
            if verdict is not Verdict.KEEP or label != record.label:
                yield Change(
                    id=event.id,
                    label=record.label,
                    source=record.source,
                    new_label=label,
                    outcome="reopened" if verdict is Verdict.REOPEN else "relabelled",
                )
