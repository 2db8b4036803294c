"""Keeps the survey's scores fresh, a few rows at a time, so that nobody waits for it.

After a fit it scores the least sure rows again, and a part of the others in turn. All are brought up to
date only before the labels are frozen.
"""

from collections.abc import Iterator

import numpy as np

from epical.arrays import Indices
from epical.control.trust import Vote
from epical.engine.answers.learner import Learner
from epical.engine.controller import Controller
from epical.engine.counts import Counts
from epical.engine.pool.progress import PoolProgress
from epical.engine.pool.rows import PoolRows, rows_at_once
from epical.engine.pool.survey import NO_VOTE, UNSCORED, Doubt, Place, Survey
from epical.engine.scorer import MAX_ROWS_AT_ONCE, Score, Scorer
from epical.events.event import Event
from epical.events.sizes import chunks, event_bytes
from epical.features.reader import EventReader
from epical.features.views import KeptEvent, Views
from epical.parameters import GUARD, POOL

_VIEW_BYTES, _VIEW_BYTES_PER_BYTE, _VIEW_BYTES_PER_LARGE_BYTE = 3000, 12, 3
"""A short text has n-grams many times its size. A large event holds numbers, or a text that is cut."""


def lowest(values: Indices, among: Indices, count: int) -> Indices:
    """So many of the entries `among`, in rising order of their values. Ties keep the survey's order."""
    if not count:
        return among[:0]
    if 0 < count < len(among):
        own = values[among]
        is_under, is_tied = own < (last := np.partition(own, count - 1)[count - 1]), own == last
        is_under[np.flatnonzero(is_tied)[: count - is_under.sum()]] = True
        among = among[is_under]
    return np.asarray(among[np.argsort(values[among], kind="stable")[:count]])


class Surveyor:
    def __init__(
        self,
        survey: Survey,
        progress: PoolProgress,
        rows: PoolRows,
        reader: EventReader,
        scorer: Scorer,
        learner: Learner,
        controller: Controller,
        counts: Counts,
        chain: list[str],
    ):
        self.survey = survey
        self._progress, self._rows, self._reader, self._chain = progress, rows, reader, chain
        self._scorer, self._learner, self._controller, self._counts = scorer, learner, controller, counts
        self._kept: dict[int, KeptEvent] = {}
        self._kept_bytes = 0

    @property
    def replies(self) -> int:
        """All that the model and the guard have had to learn from."""
        return len(self._learner.log) + self._counts.abstentions

    @property
    def is_scoring(self) -> bool:
        return bool(self.survey.is_due.any())

    def open(self, seed: int) -> None:
        """Survey the rows that wait now."""
        numbers = self._rows.numbers()
        self.survey = Survey.of(seed, numbers, self._rows.digests(), self.survey)
        self._progress.last_row, self._progress.surveyed_version = int(numbers.max(initial=0)), -1

    def close(self, seed: int) -> None:
        self.survey, self._kept, self._kept_bytes = Survey(seed), {}, 0

    def events(self, entries: Indices) -> Iterator[KeptEvent]:
        """The first that are read keep their views, as far as memory allows."""
        numbers = self.survey.numbers[entries].tolist()
        cached = list(map(self._kept.get, numbers))
        read = self._rows.read(np.array([number for number in numbers if number not in self._kept]))
        for number, kept in zip(numbers, cached, strict=True):
            yield kept or self._keep(number, next(read))

    def vote(self, entry: int) -> Vote | None:
        survey = self.survey
        if survey.votes[entry] == NO_VOTE or survey.voters[entry] >= len(self._chain):
            return None
        confidence = float(survey.vote_confidences[entry])
        oracle = self._chain[survey.voters[entry]]
        return Vote(oracle, int(survey.votes[entry]), None if np.isnan(confidence) else confidence)

    def follow_model(self) -> None:
        """If the model or the guard has changed enough, mark the rows that are to be scored again."""
        progress, survey, version = (
            self._progress,
            self.survey,
            self._learner.version + self._counts.abstentions,
        )
        new = abs(self.replies - progress.surveyed_replies)
        is_due = progress.surveyed_version < 0 or new >= POOL.batch_share * self.replies
        if version == progress.surveyed_version or not is_due or not self._learner.log:
            return
        progress.surveyed_version, progress.surveyed_replies = version, self.replies
        rest = np.flatnonzero(survey.places == Place.REST)
        scored = rest[(survey.scored_at[rest] != UNSCORED) & (survey.doubts[rest] < Doubt.UNDECIDED)]
        count = max(POOL.min_shortlist, min(POOL.max_shortlist, POOL.rows_per_answer * new))
        survey.is_due[rest[: POOL.sample]] = True
        survey.is_due[lowest(survey.reverting_weights, scored, count // 2)] = True
        if self._controller.evidence.search.labels:
            survey.is_due[lowest(-survey.suspicions, scored, count // 2)] = True
        survey.is_due[lowest(survey.scored_at, rest, count)] = True

    def mark_stale(self) -> bool:
        """Return whether any rows have scores that are too old to be frozen."""
        survey = self.survey
        is_stale = (survey.places == Place.REST) & (survey.scored_at < POOL.stale_share * self.replies)
        survey.is_due |= is_stale
        return bool(is_stale.any())

    def score_due(self) -> None:
        survey = self.survey
        entries = np.flatnonzero(survey.is_due)[: rows_at_once(len(survey))]
        survey.is_due[entries] = False
        if not len(entries := entries[survey.places[entries] == Place.REST]):
            return
        _, _, weights, sensitivities, *_ = self._score(entries)
        sample = np.flatnonzero(survey.places == Place.REST)[: POOL.sample]
        if np.array_equal(entries[: len(sample)], sample):
            self._controller.evidence.control.add_events(weights[: len(sample)], sensitivities[: len(sample)])

    def score(self, entry: int) -> Score:
        return Score(*(column.item() for column in self._score(np.array([entry]))))

    def _score(self, entries: Indices) -> list[Indices]:
        survey, parts = self.survey, list[list[Indices]]()
        votes = list(map(self.vote, entries.tolist())) if (survey.votes[entries] != NO_VOTE).any() else []
        first, unreadable = 0, np.zeros(len(entries), np.bool_)
        for blocks in self._blocks(entries):
            for block in blocks:
                unreadable[first:][block.unreadable_rows], first = True, first + len(block)
            parts += self._scorer.columns(blocks, votes)
            votes = votes[sum(map(len, blocks)) :]
        columns = list(map(np.concatenate, zip(*parts, strict=True)))
        labels, confidences, weights, _, guarded, novelties, suspicions = columns
        survey.labels[entries], survey.confidences[entries] = labels, confidences
        survey.reverting_weights[entries], survey.novelties[entries] = weights, novelties
        survey.doubts[entries] = (guarded > GUARD.doubtful_margin).astype(int) + (
            guarded > GUARD.undecided_margin
        )
        survey.doubts[entries[unreadable & (guarded <= GUARD.undecided_margin)]] = Doubt.UNREADABLE
        survey.suspicions[entries] = suspicions
        survey.scored_at[entries] = self.replies
        return columns

    def _blocks(self, entries: Indices) -> Iterator[list[Views]]:
        """As many at a time as memory allows. Only a pool whose views mostly fit keeps them."""
        if len(self.survey) * _VIEW_BYTES <= POOL.cache_bytes or self._reader.embed:
            for kept in chunks(self.events(entries), KeptEvent.size, MAX_ROWS_AT_ONCE):
                yield [Views.stack(kept)]
            return
        for events in chunks(self._rows.read(self.survey.numbers[entries]), event_bytes, len(entries)):
            firsts = range(0, len(events), MAX_ROWS_AT_ONCE)
            yield [self._reader.views(events[first : first + MAX_ROWS_AT_ONCE]) for first in firsts]

    def _keep(self, number: int, event: Event) -> KeptEvent:
        kept = self._reader.keep(event)
        if self._kept_bytes < POOL.cache_bytes:
            self._kept[number] = kept
            per_byte = _VIEW_BYTES_PER_LARGE_BYTE if kept.is_large() else _VIEW_BYTES_PER_BYTE
            self._kept_bytes += _VIEW_BYTES + per_byte * kept.size()
        return kept
