"""Triage for one partition of the events topic.

A scorer publishes only an id's first record. Every later one is the learner's, which hears of the id only
once that first record is committed. So two processes never race for a key.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from epical.arrays import Floats
from epical.control.policy import ASK_ALL, Policy
from epical.control.proof import CLOCK_RATES
from epical.engine.counts import Counts
from epical.engine.labels.event_table import UNKNOWN_CONTENT, EventTable, Published
from epical.engine.labels.publisher import Publisher
from epical.engine.labels.reservoir import unit_clocks
from epical.engine.messages import Effects, Erasure
from epical.engine.rules import Action
from epical.engine.scale_out.model_updates import Mirror
from epical.engine.scale_out.referrals import Imputed, Progress, Referral, Referred
from epical.engine.scorer import Score, ScoreColumns, Scorer, Scoring, Tally
from epical.engine.triage import Triage
from epical.events.columns import Columns
from epical.events.event import Event
from epical.features.reader import EventBatch
from epical.features.views import Views
from epical.randomness import RandomStream
from epical.state import schemas
from epical.state.codec import decode, encode
from epical.state.table import StateTable
from epical.task.schema import Task

_FIRST_RANDOM_STREAMS = {"random": 100, "clocks": 1_000_000}
"""By key: for the audits, and for the sample. They are clear of the core's own."""
_RECORD_BYTES, _SAMPLED_BYTES = 800_000, 100_000


class PartitionScorer(Triage):
    def __init__(
        self, task: Task, mirror: Mirror, number: int, partitions: int, seed: int, table: StateTable
    ):
        self._randoms = {
            key: decode(schemas.RandomStream, RandomStream, table[key])
            if key in table
            else RandomStream(seed, first + number)
            for key, first in _FIRST_RANDOM_STREAMS.items()
        }
        counts, (random, self._clocks) = Counts(), self._randoms.values()
        ids = EventTable(table, counts, max(1000, task.limits.remembered_ids // partitions))
        labels = task.label_space
        scorer = Scorer(
            labels, mirror, Scoring(Policy(ASK_ALL), Tally(np.zeros(labels.coding.width)), random)
        )
        super().__init__(task, scorer, Publisher(task, labels, ids, counts, mirror), counts)
        self._labels, self._mirror = labels, mirror
        self._table, self._referrals = table, list[Referral]()
        # Escaping can make a character six bytes.
        row_bytes = 160 + 6 * (task.input.max_id_length + labels.max_key_length)
        self._max_rows = max(1, _RECORD_BYTES // row_bytes)

    def step(self, inputs: Iterable[EventBatch | Erasure], *, may_impute: bool) -> Effects:
        update, scoring = self._mirror.update, self._scorer.state
        assert update
        scoring.policy, scoring.tally = update.policy, Tally(np.zeros(self._labels.coding.width))
        if not may_impute:
            scoring.policy = replace(update.policy, threshold=ASK_ALL)
        self._counts.events = update.events
        for given in inputs:
            if isinstance(given, Erasure):
                # The id stays known, or the event's return could overtake the learner's tombstone.
                self._leave_to_learner(given.event_id, UNKNOWN_CONTENT, given)
            else:
                self.take(given)
        return self._publisher.take_effects()

    def take_referrals(self, partition: str, offset: int) -> list[Referral]:
        counts, referrals, self._referrals = self._counts, self._referrals, []
        progress = Progress(partition, offset, counts.duplicates, dict(counts.rejections))
        counts.duplicates = 0
        counts.rejections.clear()
        return [*referrals, progress]

    def conceal_audits(self, secret: int) -> None:
        for random in self._randoms.values():
            random.conceal(secret)

    def save(self) -> None:
        self._publisher.ids.save()
        self._publisher.ids.spill()
        self._table.write({key: encode(schemas.RandomStream, each) for key, each in self._randoms.items()})

    def _room(self) -> int:
        return self._max_rows

    def _settle_unscored(self, event: Event, *, is_edit: bool) -> bool:
        if is_edit:
            self._leave_to_learner(event.id, event.digest, Referred(event))
        return is_edit

    def _leave_to_learner(self, event_id: str, digest: int, referral: Referral) -> None:
        self._publisher.ids.put(event_id, Published(digest, 0, "provisional"))
        self._referrals.append(referral)

    def _hand_on(self, views: Views, row: int, score: Score, action: Action) -> None:
        event, label = views.events[row], self._labels[score.label]
        self._publisher.publish(event, "provisional", label, score.confidence, "awaiting_answer")
        probability = self._scorer.state.policy.audit_probability
        audit = probability, score.confidence, score.reverting_weight, score.sensitivity
        self._referrals.append(Referred(event, label, audit if action is Action.AUDIT else None))

    def _imputed(self, views: Views, rows: slice, scores: ScoreColumns) -> None:
        events = Columns.of(Event, views.events[rows])
        self._refer(events, scores, unit_clocks(self._clocks.take(len(scores))))

    def _refer(self, events: Columns[Event], scores: ScoreColumns, clocks: Floats) -> None:
        """The learner knows each clock's rate, so it gets those that would ring in time at the highest."""
        policy, (ids, payloads, digests) = self._scorer.state.policy, events.fields
        sampled = np.flatnonzero(clocks < policy.sample_cutoff * CLOCK_RATES.max()).tolist()
        size = sum(len(payloads[row]) for row in sampled)
        if size > _SAMPLED_BYTES and (half := len(events) // 2):
            for part in (slice(half), slice(half, None)):
                self._refer(events[part], scores[part], clocks[part])
            return
        run = self._referrals[-1] if self._referrals else None
        if not (
            isinstance(run, Imputed)
            and (run.audit_probability, run.cutoff) == (policy.audit_probability, policy.sample_cutoff)
            and len(run.rows) + len(scores) <= self._max_rows
            and len(run.payloads) + size <= _SAMPLED_BYTES
        ):
            self._referrals.append(run := Imputed(policy.audit_probability, cutoff=policy.sample_cutoff))
        run.sampled += [(len(run.rows) + row, clocks.item(row), len(payloads[row])) for row in sampled]
        run.payloads += b"".join(payloads[row] for row in sampled)
        run.signs += zip(scores.novelties.tolist(), scores.suspicions.tolist(), strict=True)
        names = map(self._labels.__getitem__, scores.labels.tolist())
        weights, sensitivities = scores.reverting_weights.tolist(), scores.sensitivities.tolist()
        run.rows += zip(ids, digests, names, weights, sensitivities, strict=True)
