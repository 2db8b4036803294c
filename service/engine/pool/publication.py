"""Gives the rows that are left in a pool their records, in the order of the file."""

from collections.abc import Iterator

import numpy as np

from service.engine.labels.publisher import Publisher
from service.engine.messages import LabelRecord, Reason
from service.engine.pool.progress import PoolProgress
from service.engine.pool.rows import PoolRows
from service.engine.pool.survey import Place
from service.engine.pool.surveyor import Surveyor
from service.engine.queries.cases import Case, Stage
from service.engine.queries.moves import Moves
from service.engine.scorer import Action, Scorer
from service.events.event import Event
from service.features.reader import EventReader
from service.parameters import POOL

_REASONS: dict[str | None, Reason] = {"budget": "over_budget", "no_answers": "expired"}


class Publication:
    def __init__(
        self,
        labels: list[str],
        progress: PoolProgress,
        rows: PoolRows,
        reader: EventReader,
        surveyor: Surveyor,
        moves: Moves,
        publisher: Publisher,
    ):
        self._labels, self._progress, self._rows, self._reader = labels, progress, rows, reader
        self._surveyor, self._moves, self._book, self._publisher = surveyor, moves, moves.book, publisher

    @property
    def is_final(self) -> bool:
        """Otherwise the rows get guesses, and stay in the pool for a later run."""
        return self._progress.obstacle not in _REASONS

    def publish_some(self) -> bool:
        """Return whether any rows were left."""
        progress = self._progress
        numbers = self._rows.numbers(after=progress.published_row, limit=POOL.rows_at_once)
        numbers = numbers[numbers <= progress.last_row]
        if not len(numbers):
            return False
        events, survey = self._rows.read(numbers), self._surveyor.survey
        entries = survey.find([event.digest for event in events])
        leaders = self._leaders() if (survey.copies[entries] > 1).any() else {}
        for event, entry in zip(events, entries.tolist(), strict=True):
            self._publish(event, entry, leaders.get(event.digest))
        progress.published_row = int(numbers[-1])
        if self.is_final:
            self._rows.remove(numbers)
            progress.unsettled = max(
                0, progress.unsettled - int((survey.places[entries] != Place.ASKED).sum())
            )
        return True

    def _publish(self, event: Event, entry: int, leader: Case | None) -> None:
        survey, progress, case = self._surveyor.survey, self._progress, self._book.current(event.id)
        place = survey.places[entry]
        if self.is_final and place != Place.ASKED and not survey.is_held[entry]:
            progress.covered[survey.frozen_labels[entry]] += 1
            progress.believed += int(survey.votes[entry] == survey.frozen_labels[entry])
        if case and case.stage is not Stage.RELEASED:
            return
        if case:
            self._moves.remember_record(case)
            self._moves.release(case)
        label, confidence = self._labels[survey.labels[entry]], round(float(survey.confidences[entry]), 4)
        if place != Place.REST and leader:
            self._moves.copy(self._book.add(self._reader.keep(event)), leader)
        elif place != Place.REST or not self.is_final:
            reason = _REASONS[progress.obstacle] if place == Place.REST else "expired"
            self._publisher.publish(event, "provisional", label, confidence, reason)
        elif survey.is_held[entry]:
            held = self._book.add(self._reader.keep(event))
            self._moves.place(held, self._moves.score(held), Action.HOLD)
        else:
            self._publish_frozen(event, entry)

    def _publish_frozen(self, event: Event, entry: int) -> None:
        survey = self._surveyor.survey
        label, vote = self._labels[survey.frozen_labels[entry]], self._surveyor.vote(entry)
        if vote and vote.label == survey.frozen_labels[entry]:
            self._publisher.publish(event, "queried", label, None, oracle=vote.oracle)
        else:
            self._publisher.publish(
                event, "imputed", label, round(float(survey.frozen_confidences[entry]), 4)
            )

    def _leaders(self) -> dict[int, Case]:
        stages = self._book.stages
        return {
            case.digest: case for stage in (Stage.SHELVED, Stage.ANSWERED) for case in stages[stage].values()
        }


def unsettled_records(
    rows: PoolRows,
    reader: EventReader,
    scorer: Scorer,
    moves: Moves,
    publisher: Publisher,
    labels: list[str],
    reason: Reason,
) -> Iterator[LabelRecord]:
    """A guess for each row that has no record of its own yet. Nothing is published."""
    numbers = rows.numbers()
    for some in np.array_split(numbers, 1 + len(numbers) // POOL.rows_at_once) if len(numbers) else ():
        events = rows.read(some)
        cases = [moves.book.current(event.id) for event in events]
        waiting = [event for event, case in zip(events, cases, strict=True) if not (case and case.source)]
        for event, score in zip(waiting, scorer.score(list(map(reader.keep, waiting))), strict=True):
            yield publisher.draft(event, "provisional", labels[score.label], score.confidence, reason)
