"""Keeps the survey's scores fresh, a few rows at a time, so that nobody waits for it.

After a fit it scores the least sure rows again, and a part of the others in turn. All are brought up to
date only before the labels are frozen.
"""

from collections.abc import Iterator

import numpy as np

from epical.arrays import Floats, Indices
from epical.control.trust import NO_SOURCE, Vote, Votes
from epical.engine.core import Core, Part
from epical.engine.pool.palette import LabelColumn, Palette
from epical.engine.pool.survey import UNSCORED, Doubt, Place, Survey
from epical.engine.pool_rows import PoolRows, rows_at_once
from epical.engine.rules import lowest
from epical.engine.scorer import MAX_ROWS_AT_ONCE, ScoreColumns
from epical.events.event import Event
from epical.events.sizes import chunks, event_bytes
from epical.features.views import KeptEvent, Views
from epical.label_space import NO_LABEL, number_array
from epical.parameters import EPOCH, POOL

_VIEW_BYTES, _VIEW_BYTES_PER_BYTE, _VIEW_BYTES_PER_LARGE_BYTE = 3000, 12, 3
"""A short text has n-grams many times its size. A large event holds numbers, or a text that is cut."""


class Surveyor(Part):
    def __init__(self, core: Core, survey: Survey, rows: PoolRows):
        super().__init__(core)
        self.survey, self._rows = survey, rows
        self._chain = core.task.voters
        self._kept: dict[int, KeptEvent] = {}
        self._kept_bytes = 0
        self._sweep_began: int | None = None
        """The replies that there had been when the labels became good enough to be frozen.

        Until all are scored, no others become due, or the last rows would never have their turn.
        """
        self._answers = self._no_answers(0)
        """For each entry, the newest label that its content has been given."""
        self._log_seen = 0, 0
        """The length of the answer log and its newest serial, when `_answers` was last brought up to date."""

    @property
    def replies(self) -> int:
        """All that the model and the guard have had to learn from."""
        return len(self._log) + self._counts.abstentions

    @property
    def is_scoring(self) -> bool:
        return bool(self.survey.is_due.any())

    def open(self, seed: int) -> None:
        """Survey the rows that wait now."""
        numbers, self._answers = self._rows.numbers(), self._no_answers(0)
        self.survey = Survey.of(seed, numbers, self._rows.digests(), self.survey)
        self._progress.last_row, self._progress.surveyed_version = int(numbers.max(initial=0)), -1

    def close(self, seed: int) -> None:
        self.survey, self._kept, self._kept_bytes = Survey(seed, Palette(self._coding)), {}, 0

    def events(self, entries: Indices) -> Iterator[KeptEvent]:
        """The first that are read keep their views, as far as memory allows."""
        numbers = self.survey.numbers[entries].tolist()
        cached = list(map(self._kept.get, numbers))
        read = self._rows.read(np.array([number for number in numbers if number not in self._kept]))
        for number, kept in zip(numbers, cached, strict=True):
            yield kept or self._keep(number, next(read))

    def let_go(self, entries: Indices) -> None:
        """Their cases have their views now."""
        for number in self.survey.numbers[entries].tolist():
            if kept := self._kept.pop(number, None):
                self._kept_bytes -= _view_bytes(kept)

    def vote(self, entry: int) -> Vote | None:
        survey = self.survey
        if survey.votes[entry] == NO_LABEL or survey.voters[entry] >= len(self._chain):
            return None
        confidence = float(survey.vote_confidences[entry])
        oracle = self._chain[survey.voters[entry]]
        return Vote(oracle, int(survey.votes[entry]), None if np.isnan(confidence) else confidence)

    def answered(self) -> Floats:
        """By label: the rows whose content the reference has labelled. It reads only the new answers."""
        survey, log, (first, serial) = self.survey, self._log, self._log_seen
        has_retracted = log.place_of(serial + 1) != first
        if has_retracted or len(self._answers.places) != len(survey):
            self._answers, first = self._no_answers(len(survey)), 0
        new = list(log.examples[first:])
        entries = survey.find([example.event.event.digest for example in new])
        self._answers[entries[entries >= 0]] = number_array([example.label for example in new])[entries >= 0]
        self._log_seen = len(log), log.newest_serial
        is_answered = (self._answers.places != NO_LABEL) & (survey.places == Place.ASKED)
        return self._answers.counts(is_answered, survey.copies[is_answered])

    def follow_model(self) -> None:
        """If the model or the guard has changed enough, mark the rows that are to be scored again."""
        progress, survey = self._progress, self.survey
        version = self._learner.version + self._counts.abstentions
        new = abs(self.replies - progress.surveyed_replies)
        has_learned = new >= EPOCH.reply_share * self.replies and self._sweep_began is None
        is_due = progress.surveyed_version < 0 or has_learned
        if version == progress.surveyed_version or not is_due or not self._learner.can_guess:
            return
        progress.surveyed_version, progress.surveyed_replies = version, self.replies
        rest = np.flatnonzero(survey.places == Place.REST)
        scored = rest[(survey.scored_at[rest] != UNSCORED) & (survey.doubts[rest] < Doubt.UNDECIDED)]
        count = max(POOL.min_shortlist, POOL.rows_per_answer * new)
        survey.is_due[rest[: POOL.sample]] = True
        survey.is_due[lowest(survey.reverting_weights, scored, count // 2)] = True
        if self._scoring.policy.sought_labels:
            survey.is_due[lowest(-survey.suspicions, scored, count // 2)] = True
        survey.is_due[lowest(survey.scored_at, rest, count)] = True

    def mark_stale(self) -> bool:
        """Return whether any rows have scores that are too old to be frozen.

        The replies that come while those are scored do not count, or quick ones would outdate them for ever.
        """
        survey, replies = self.survey, min(self.replies, self._sweep_began or self.replies)
        is_stale = (survey.places == Place.REST) & (survey.scored_at < POOL.stale_share * replies)
        survey.is_due |= is_stale
        self._sweep_began = replies if is_stale.any() else None
        return bool(is_stale.any())

    def end_sweep(self) -> None:
        """The labels are no longer good enough to be frozen."""
        self._sweep_began = None

    def score_due(self) -> None:
        """It changes nothing until it has the scores, since it may be stopped for lack of a vector."""
        survey = self.survey
        count = min(rows_at_once(len(survey)), max(POOL.sample, POOL.scores_at_once // self._coding.columns))
        due = np.flatnonzero(survey.is_due)[:count]
        entries = due[survey.places[due] == Place.REST]
        scores = self._score(entries) if len(entries) else None
        survey.is_due[due] = False
        if scores is None:
            return
        sample = np.flatnonzero(survey.places == Place.REST)[: POOL.sample]
        if np.array_equal(entries[: len(sample)], sample):
            scores = scores[: len(sample)]
            risk = self._evidence.control.risk
            risk.add_events(scores.reverting_weights, scores.sensitivities)

    def score_now(self, entries: Indices) -> None:
        if len(entries):
            self._score(entries)

    def _score(self, entries: Indices) -> ScoreColumns:
        survey, parts = self.survey, list[ScoreColumns]()
        voters = np.where(survey.votes[entries] == NO_LABEL, len(self._chain), survey.voters[entries])
        sources = np.array([*self._chain, NO_SOURCE]).take(voters, mode="clip")
        confidences = survey.vote_confidences[entries].astype(np.float64)
        votes = Votes(sources, survey.votes[entries], confidences, self._coding)
        first, unreadable = 0, np.zeros(len(entries), np.bool_)
        for blocks in self._blocks(entries):
            for block in blocks:
                self._learner.see(block)
                unreadable[first:][block.unreadable_rows], first = True, first + len(block)
            parts += self._scorer.columns(blocks, votes)
            votes = votes[sum(map(len, blocks)) :]
        scores = ScoreColumns.joined(parts)
        survey.labels[entries], survey.confidences[entries] = scores.labels, scores.confidences
        survey.reverting_weights[entries] = scores.reverting_weights
        survey.doubts[entries] = np.where(
            scores.are_undecided, Doubt.UNDECIDED, unreadable * Doubt.UNREADABLE
        )
        survey.suspicions[entries], survey.scored_at[entries] = scores.suspicions, self.replies
        return scores

    def _blocks(self, entries: Indices) -> Iterator[list[Views]]:
        """As many at a time as memory allows. Only a pool whose views mostly fit keeps them."""
        if len(self.survey) * _VIEW_BYTES <= POOL.cache_bytes:
            for kept in chunks(self.events(entries), KeptEvent.size, MAX_ROWS_AT_ONCE):
                yield [Views.stack(kept)]
            return
        for events in chunks(self._rows.read(self.survey.numbers[entries]), event_bytes, len(entries)):
            firsts = range(0, len(events), MAX_ROWS_AT_ONCE)
            yield [self._reader.views(events[first : first + MAX_ROWS_AT_ONCE]) for first in firsts]

    def _no_answers(self, size: int) -> LabelColumn:
        return LabelColumn(Palette(self._coding), np.full(size, NO_LABEL, np.int32))

    def _keep(self, number: int, event: Event) -> KeptEvent:
        kept = self._reader.keep(event)
        if self._kept_bytes < POOL.cache_bytes:
            self._kept[number] = kept
            self._kept_bytes += _view_bytes(kept)
        return kept


def _view_bytes(kept: KeptEvent) -> int:
    return _VIEW_BYTES + kept.size() * (
        _VIEW_BYTES_PER_LARGE_BYTE if kept.is_large() else _VIEW_BYTES_PER_BYTE
    )
