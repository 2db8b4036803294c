"""Gives the rows that are left in a pool their records, in the order of the file."""

from collections.abc import Iterator, Sequence

import numpy as np

from epical.arrays import Indices
from epical.engine.core import Core, Part
from epical.engine.messages import CurrentRecord, LabelRecord, Reason, Source
from epical.engine.moves import Moves
from epical.engine.pool.survey import Place
from epical.engine.pool.surveyor import Surveyor
from epical.engine.pool_progress import Spare
from epical.engine.pool_rows import PoolRows, first_batch, in_batches, rows_at_once
from epical.engine.queries.cases import Case, Stage
from epical.events.columns import Columns
from epical.events.event import Event
from epical.label_space import NO_LABEL
from epical.parameters import POOL

_REASONS: dict[str | None, Reason] = {"budget": "over_budget", "no_answers": "expired"}


class Publication(Part):
    def __init__(self, core: Core, moves: Moves, surveyor: Surveyor, rows: PoolRows):
        super().__init__(core)
        self._moves, self._surveyor, self._rows = moves, surveyor, rows
        self._records: dict[str, CurrentRecord] = {}
        """Of the rows in hand that a second pass has put back."""
        self._stored_obstacle = self._progress.obstacle
        """A pool that is opened drops its obstacle to try again, though it may only be read."""

    @property
    def is_final(self) -> bool:
        """Otherwise the rows get guesses, and stay in the pool for a later run."""
        return self._progress.obstacle not in _REASONS

    def drop_unproved_votes(self, votes: list[Case]) -> None:
        """The proof speaks of the frozen labels. A vote may differ, if it or the chain has changed."""
        survey = self._surveyor.survey
        in_pool = self._rows.digests_of([case.event_id for case in votes])
        for case, entry in zip(votes, survey.find([case.digest for case in votes]).tolist(), strict=True):
            if entry < 0 or case.event_id not in in_pool or survey.places[entry] == Place.ASKED:
                continue
            if case.answer and case.answer.label != self._labels[survey.frozen_labels[entry]]:
                self._moves.retract(case)
                self._moves.set_aside(case)
                survey.places[entry], survey.votes[entry] = Place.REST, NO_LABEL

    def sample(self, random: np.random.Generator) -> tuple[int, list[Spare]]:
        """How many rows are to get their frozen labels, and some of them at random."""
        survey, numbers = self._surveyor.survey, self._rows.numbers()
        entries = survey.find(self._rows.digests())[numbers <= self._progress.last_row]
        covered = np.flatnonzero((survey.places[entries] != Place.ASKED) & ~survey.is_held[entries])
        drawn = random.choice(covered, min(len(covered), POOL.spare_draws), replace=False)
        spares, size = [], 0
        for event, entry in zip(self._rows.read(numbers[drawn]), entries[drawn], strict=True):
            if (size := size + len(event.payload)) > POOL.spare_bytes:
                break
            spares.append(
                Spare(event.id, event.digest, event.payload.decode(), int(survey.frozen_labels[entry]))
            )
        return len(covered), spares

    def publish_some(self) -> bool:
        """Return whether any rows were left."""
        progress, survey = self._progress, self._surveyor.survey
        numbers = self._rows.numbers(after=progress.published_row, limit=rows_at_once(len(survey)))
        numbers = numbers[numbers <= progress.last_row]
        if not len(numbers):
            return False
        events = Columns.of(Event, first_batch(self._rows, numbers, len(numbers)))
        numbers = numbers[: len(events)]
        self._records = self._rows.records_of(numbers)
        ids, _, digests = events.fields
        entries, first = survey.find(digests), 0
        for row in [*np.flatnonzero(~self._are_plain(ids, entries)).tolist(), len(events)]:
            if first < row:
                self._impute_run(events[first:row], entries[first:row])
            if row < len(events):
                self._publish(events[row], int(entries[row]))
            first = row + 1
        progress.published_row = int(numbers[-1])
        if self.is_final:
            self._rows.remove(numbers)
            progress.unsettled = max(
                0, progress.unsettled - int((survey.places[entries] != Place.ASKED).sum())
            )
        return True

    def guesses(self) -> Iterator[LabelRecord]:
        """For each row that has no record of its own yet. Nothing is published."""
        reason = _REASONS.get(self._progress.obstacle or self._stored_obstacle, "awaiting_answer")
        put_back = self._rows.records_of(self._rows.numbers())
        for events in in_batches(self._rows):
            waiting = [event for event in events if not (event.id in put_back or self._has_record(event))]
            scores = self._scorer.score(list(map(self._reader.keep, waiting)))
            for event, score in zip(waiting, scores, strict=True):
                if (leader := self._leader(event)) and leader.answer:
                    yield self._publisher.draft(
                        event, "queried", leader.answer.label, None, None, leader.answer.oracle
                    )
                else:
                    yield self._publisher.draft(
                        event, "provisional", self._labels[score.label], score.confidence, reason
                    )

    def _are_plain(self, ids: Sequence[str], entries: Indices) -> Indices:
        """Whether each row simply gets its frozen label, as its first record. Most do, in runs."""
        survey = self._surveyor.survey
        are_plain = (survey.places[entries] == Place.REST) & (survey.votes[entries] == NO_LABEL)
        are_plain[list(self._ids.known(ids))] = False
        if self._records:
            are_plain &= [each not in self._records for each in ids]
        return np.asarray(are_plain & ~survey.is_held[entries] & self.is_final)

    def _impute_run(self, events: Columns[Event], entries: Indices) -> None:
        survey, progress = self._surveyor.survey, self._progress
        labels, confidences = survey.frozen_labels[entries], survey.frozen_confidences[entries]
        progress.covered += survey.frozen_labels.counts(entries)
        self._publisher.impute_run(
            events,
            labels,
            confidences.astype(np.float64).round(4),
            survey.reverting_weights[entries].astype(np.float64),
        )

    def _has_record(self, event: Event) -> bool:
        case = self._book.current(event.id)
        return case is not None and case.stage not in (Stage.RELEASED, Stage.WAITING) and bool(case.source)

    def _leader(self, event: Event) -> Case | None:
        """The case whose reply the copies of this content share. The reference's answer outranks a vote."""
        shelved = (
            case for case in self._book.by_content.get(event.digest, ()) if case.stage is Stage.SHELVED
        )
        cases = [*shelved, *self._book.answered_like(event.digest)][::-1]
        return max(
            cases, key=lambda case: (case.current, bool(case.answer and case.answer.trusted)), default=None
        )

    def _publish(self, event: Event, entry: int) -> None:
        survey, progress, case = self._surveyor.survey, self._progress, self._book.current(event.id)
        place = survey.places[entry]
        if self.is_final and place != Place.ASKED and not survey.is_held[entry]:
            progress.covered += self._coding.counts([survey.frozen_labels[entry]])
            self._ids.cover(event.id)
        if self._has_record(event) or (case and case.stage is Stage.WAITING and place != Place.REST):
            return
        if case:
            self._moves.forget(case)
        if (
            (record := self._records.get(event.id))
            and place == Place.REST
            and self._stands(event, entry, record)
        ):
            return
        if record:
            self._publisher.resume(event, record)
        if place != Place.REST and (leader := self._leader(event)):
            self._moves.copy(self._book.add(self._reader.keep(event)), leader)
        elif place != Place.REST:
            self._moves.defer(self._book.add(self._reader.keep(event)), "expired")
        elif not self.is_final:
            label, confidence = self._labels[survey.labels[entry]], round(float(survey.confidences[entry]), 4)
            self._publisher.publish(event, "provisional", label, confidence, _REASONS[progress.obstacle])
        elif survey.is_held[entry]:
            self._moves.defer(self._book.add(self._reader.keep(event)), "undecided_region")
        else:
            self._publish_frozen(event, entry)

    def _publish_frozen(self, event: Event, entry: int) -> None:
        source, label, oracle = self._frozen(entry)
        confidence = None if oracle else round(float(self._surveyor.survey.frozen_confidences[entry]), 4)
        self._publisher.publish(event, source, label, confidence, oracle=oracle)

    def _frozen(self, entry: int) -> tuple[Source, str, str | None]:
        label, vote = self._surveyor.survey.frozen_labels[entry], self._surveyor.vote(entry)
        if vote and vote.label == label:
            return "queried", self._labels[label], vote.oracle
        return "imputed", self._labels[label], None

    def _stands(self, event: Event, entry: int, record: CurrentRecord) -> bool:
        """Whether a row that was put back needs no revision. Until there is a proof, none does."""
        last = self._ids.get(event.id)
        if record.source not in ("imputed", "queried") or (last and last.revision != record.revision):
            return False
        is_same = record.label == self._frozen(entry)[1] and not self._surveyor.survey.is_held[entry]
        return is_same or not self.is_final
