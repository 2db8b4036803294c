"""What becomes of each event that arrives. One process, a scorer and a learner all go through this.

An event that was seen before with the same content is a duplicate, and one with other content is an edit.
Any other is scored, and then imputed, audited, asked about or held. Subclasses say where those go that
are not simply imputed.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from epical.engine.counts import Counts
from epical.engine.labels.ids import UNKNOWN_CONTENT
from epical.engine.labels.publisher import Publisher
from epical.engine.scorer import Action, Score, Scorer
from epical.events.columns import Columns
from epical.events.event import Event
from epical.features.reader import EventBatch
from epical.features.views import Views
from epical.state.migrations import has_inherited_digest
from epical.task.schema import Task

_LONG_RUN = 5


class Triage(ABC):
    def __init__(self, task: Task, scorer: Scorer, publisher: Publisher, counts: Counts):
        self._task, self._scorer, self._publisher, self._counts = task, scorer, publisher, counts

    def take(self, batch: EventBatch) -> None:
        """Most events are simply imputed, and those are taken in runs. The effects are the same."""
        self._reject(batch)
        events, row, tries = Columns.of(Event, batch.events), 0, 1
        while row < len(events):
            taken = self._impute_run(events, batch.views, row) if tries else 0
            was_imputed = taken > 0 or self._take_one(events, batch.views, row)
            # After a long run, one audit or question is no sign that the next run will be short.
            tries = 1 + (taken >= _LONG_RUN) if was_imputed else max(0, tries - 1)
            row += taken or 1
            self._catch_up(was_imputed)

    def is_edit(self, event: Event) -> bool:
        """Whether its id is remembered with other content."""
        last_digest = self._last_digest(event.id)
        return last_digest is not None and not self._has_content(event, last_digest)

    def _reject(self, batch: EventBatch) -> None:
        self._publisher.effects.rejections += batch.rejections
        self._counts.rejections.update(rejection.reason for rejection in batch.rejections)

    def _impute_run(self, events: Columns[Event], views: Views, row: int) -> int:
        """Impute from `row` on, until an event needs more. Return how many."""
        limit, scorer = self._run_limit(), self._scorer
        if limit <= 0 or not (sure := scorer.count_sure(views, row, limit, self._counts.events)):
            return 0
        run = events[row : row + sure]
        ids, _, digests = run.fields
        if scores := scorer.impute_run(row, self._count_unknown(ids, digests)):
            self._counts.events += len(scores)
            self._publisher.impute_run(run if len(scores) == sure else run[: len(scores)], *scores.fields[:2])
            self._imputed(views, row, scores)
        return len(scores)

    def _take_one(self, events: Columns[Event], views: Views, row: int) -> bool:
        """Return whether it was simply imputed."""
        if not self._admit(event := events[row]):
            return False
        score = self._scorer.score_row(views, row)
        if (action := self._judge(event, score)) is not Action.IMPUTE:
            self._hand_on(views, row, score, action)
            return False
        self._publisher.impute(event, score)
        self._imputed(views, row, Columns.of(Score, [score]))
        return True

    def _admit(self, event: Event) -> bool:
        """Return whether the event needs a label."""
        last_digest = self._last_digest(event.id)
        if last_digest is not None and self._has_content(event, last_digest):
            self._counts.duplicates += 1
            return False
        self._counts.events += 1
        return not self._settle_unscored(event, is_edit=last_digest is not None)

    def _has_content(self, event: Event, digest: int) -> bool:
        if digest in (event.digest, UNKNOWN_CONTENT) or not self._publisher.ids.is_inherited(event.id):
            return digest == event.digest
        return has_inherited_digest(event, digest, self._task.input, self._task.hidden_fields)

    def _judge(self, event: Event, score: Score) -> Action:
        return self._scorer.judge(score, self._counts.events)

    def _last_digest(self, event_id: str) -> int | None:
        last = self._publisher.ids.get(event_id)
        return last.digest if last else None

    def _count_unknown(self, ids: Sequence[str], digests: Sequence[int]) -> int:
        """How many of the first events have nothing to do with any earlier one."""
        return self._publisher.ids.count_new(ids)

    @abstractmethod
    def _run_limit(self) -> int:
        """How many events may be imputed at once now."""

    @abstractmethod
    def _settle_unscored(self, event: Event, *, is_edit: bool) -> bool:
        """Deal with what is known of the event's id. Return whether that leaves nothing to score."""

    @abstractmethod
    def _hand_on(self, views: Views, row: int, score: Score, action: Action) -> None: ...

    @abstractmethod
    def _imputed(self, views: Views, row: int, scores: Columns[Score]) -> None:
        """The events from `row` on have been published as imputed."""

    def _catch_up(self, was_imputed: bool) -> None:  # noqa: B027 - a scorer has no upkeep
        """Runs after each event or run."""
