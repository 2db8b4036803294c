"""What a second pass would change now. It writes nothing and asks nobody."""

from collections.abc import Iterator
from contextlib import closing
from typing import Literal, TypedDict

from epical.engine.agenda import Pass
from epical.engine.engine import Engine
from epical.engine.messages import PassEnds, RelabelRequest, Reread
from epical.engine.scorer import ScoreColumns
from epical.label_space import label_of
from epical.runtime.rereading import MAX_CHUNK_EVENTS
from epical.runtime.sweep import sweep
from epical.transport.label_index import LabelIndex
from epical.transport.past import Past
from oracle_adapters import Label


class Change(TypedDict):
    id: str
    label: Label | None
    source: str
    new_label: Label | None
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
        engine, selection, events = self._engine, self._engine.relabeller.selection, reread.views.events
        rows, missed = engine.relabeller.revisit.open_rows(reread)
        kept = engine.relabeller.revisit.kept_ids([events[row].id for row in rows])
        self.missed += missed
        (scores,) = map(ScoreColumns.rows, engine.scorer.columns([reread.views]))
        actions = engine.loop.choose(scores)
        for row in (row for row in rows if events[row].id not in kept):
            self.revisited += 1
            record, score, is_sure = reread.records[row], scores[row], actions[row].is_sure
            is_selected = selection.rescores(self._pass, record)
            is_selected = is_selected and selection.unsettles(
                self._pass, record, reread.views[row : row + 1], score, is_sure
            )
            label = engine.task.label_space[score.label] if is_selected else selection.label_now(record)
            if is_selected or label != record.label:
                yield Change(
                    id=events[row].id,
                    label=label_of(record.label),
                    source=record.source,
                    new_label=label_of(label),
                    outcome="reopened" if is_selected and not is_sure else "relabelled",
                )
