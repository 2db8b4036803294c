"""What becomes of each event that arrives. One process, a scorer and a learner all go through this.

An event that was seen before with the same content is a duplicate, and one with other content is an edit.
The others make up a cohort that is due now. Those that `rules` would impute are published in columns, and
subclasses say where the rest go.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from epical.arrays import Indices
from epical.engine.counts import Counts
from epical.engine.labels.event_table import UNKNOWN_CONTENT
from epical.engine.labels.publisher import Publisher
from epical.engine.rules import Action, Cohort, choose
from epical.engine.scorer import Score, ScoreColumns, Scorer
from epical.events.columns import Columns
from epical.events.event import Event
from epical.features.reader import EventBatch
from epical.features.views import Views
from epical.state.migrations import has_inherited_digest
from epical.task.schema import Task


class Triage(ABC):
    def __init__(self, task: Task, scorer: Scorer, publisher: Publisher, counts: Counts):
        self._task, self._scorer, self._publisher, self._counts = task, scorer, publisher, counts
        self._has_target = task.learner.target is not None

    def take(self, batch: EventBatch) -> None:
        self._reject(batch)
        events, row = Columns.of(Event, batch.events), 0
        ids, table = events.fields[0], self._publisher.ids
        self._keep_up()
        while row < len(events):
            if not table.get(ids[row]):
                scores = self._scorer.ahead(batch.views, row, self._room())
                if count := table.count_new(ids[row : row + len(scores)]):
                    row += self._settle(events, batch.views, row, scores[:count], are_new=True)
                    continue
            if self._admit(events[row]):
                self._settle(events, batch.views, row, self._scorer.ahead(batch.views, row, 1), are_new=False)
            self._keep_up()
            row += 1

    def has_news(self, batch: EventBatch) -> bool:
        """Whether any of its events is no duplicate."""
        return any(self._last_digest(event.id) != event.digest for event in batch.events)

    def is_edit(self, event: Event) -> bool:
        """Whether its id is remembered with other content."""
        last_digest = self._last_digest(event.id)
        return last_digest is not None and not self._has_content(event, last_digest)

    def _reject(self, batch: EventBatch) -> None:
        self._publisher.effects.rejections += batch.rejections
        self._counts.rejections.update(rejection.reason for rejection in batch.rejections)

    def _admit(self, event: Event) -> bool:
        """Return whether the event needs a label. If not, it has been counted."""
        last_digest = self._last_digest(event.id)
        if last_digest is not None and self._has_content(event, last_digest):
            self._counts.duplicates += 1
            return False
        is_settled = self._settle_unscored(event, is_edit=last_digest is not None)
        self._counts.events += is_settled
        return not is_settled

    def _settle(
        self, events: Columns[Event], views: Views, first: int, scores: ScoreColumns, *, are_new: bool
    ) -> int:
        """Take the scored rows from `first` on in their order, until the epoch ends. Return how many."""
        actions, digests = self._choose(scores), events.fields[2]
        row, end, needs_more = 0, len(actions), actions.astype(np.bool_).tobytes() + b"\1"
        while row < end:
            stop = min(end, needs_more.index(1, row))
            stop = row + self._count_originals(digests[first + row : first + stop])
            passed = min(stop + 1, end)
            if self._has_target:
                self._scorer.note(scores[row:passed])
            if row < stop:
                self._counts.events += stop - row
                run, run_scores = slice(first + row, first + stop), scores[row:stop]
                if are_new:
                    self._publisher.impute_run(
                        events[run], run_scores.labels, run_scores.confidences, run_scores.reverting_weights
                    )
                else:
                    self._publisher.impute(events[first], scores.row(0))
                self._imputed(views, run, run_scores)
            if stop < end:
                self._counts.events += 1
                self._hand_on(views, first + stop, scores.row(stop), Action(actions.item(stop)))
            row = passed
            end = row if self._keep_up() else min(end, row + self._room())
        self._scorer.state.random.drawn += row
        return row

    def _choose(self, scores: ScoreColumns) -> Indices:
        """An event's draw is the one at its place in the stream, whatever became of the events before it."""
        scoring, count = self._scorer.state, len(scores)
        places = np.arange(self._counts.events + 1, self._counts.events + 1 + count)
        cohort = Cohort(
            scores, scoring.random.peek(count), places, self._has_target and self._scorer.in_surge(scores)
        )
        return choose(cohort, scoring.policy)

    def _has_content(self, event: Event, digest: int) -> bool:
        if digest in (event.digest, UNKNOWN_CONTENT) or not self._publisher.ids.is_inherited(event.id):
            return digest == event.digest
        return has_inherited_digest(event, digest, self._task.input, self._task.hidden_fields)

    def _last_digest(self, event_id: str) -> int | None:
        last = self._publisher.ids.get(event_id)
        return last.digest if last else None

    def _count_originals(self, digests: Sequence[int]) -> int:
        """How many events come before the first that has the content of an open question."""
        return len(digests)

    def _keep_up(self) -> bool:
        """Do whatever is due. Return whether the model or the policy may have changed."""
        return False

    @abstractmethod
    def _room(self) -> int:
        """How many events may come before anything is due."""

    @abstractmethod
    def _settle_unscored(self, event: Event, *, is_edit: bool) -> bool:
        """Deal with what is known of the event's id. Return whether that leaves nothing to score."""

    @abstractmethod
    def _hand_on(self, views: Views, row: int, score: Score, action: Action) -> None: ...

    @abstractmethod
    def _imputed(self, views: Views, rows: slice, scores: ScoreColumns) -> None:
        """These events have been published as imputed."""
