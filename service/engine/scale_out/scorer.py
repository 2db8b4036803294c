"""Scores one partition of the events topic. Pure, like the core.

A scorer publishes only an id's first record. Every later one is the learner's, which hears of the id only
once that first record is committed. So two processes never race for a key.
"""

from collections.abc import Iterable

from service.compact_json import pack
from service.engine.counts import Counts
from service.engine.ids import IdMemory
from service.engine.messages import Effects, Erasure
from service.engine.publisher import Publisher
from service.engine.scale_out.model_updates import Mirror
from service.engine.scale_out.referrals import Imputed, ImputedRow, Progress, Referral, Referred
from service.engine.scorer import Action, Score, Scorer, Tally
from service.events.columns import Columns
from service.events.event import Event
from service.features.reader import EventBatch
from service.features.vectors import Vectors
from service.randomness import RandomStream
from service.state.codec import Changes, Stored, unpack
from service.task.schema import Task

_CHANCE_KEY = "chance"
_FIRST_CHANCE_STREAM = 100
"""Clear of the core's own."""
_ERASED = -1
"""No event has this digest."""
_RECORD_BYTES = 800_000
_RUN_EVENTS = 100


class PartitionScorer:
    def __init__(self, task: Task, number: int, partitions: int, seed: int, stored: Stored):
        self._labels = task.labels
        self._counts = Counts()
        self._ids = IdMemory(max(1000, task.limits.remembered_ids // partitions), self._counts, stored)
        self._publisher = Publisher(task, self._ids, self._counts)
        self._chance = RandomStream(seed, _FIRST_CHANCE_STREAM + number)
        if _CHANCE_KEY in stored:
            self._chance = unpack(RandomStream, stored[_CHANCE_KEY])
        self._referrals: list[Referral] = []
        # Escaping can make a character six bytes.
        row_bytes = 100 + 6 * (task.input.max_id_length + max(map(len, task.labels)))
        self._most_rows = max(1, _RECORD_BYTES // row_bytes)

    def step(self, inputs: Iterable[EventBatch | Erasure], mirror: Mirror, *, may_impute: bool) -> Effects:
        bulletin = mirror.bulletin
        assert bulletin
        scorer = Scorer(mirror.weights, bulletin.policy, Tally([0] * len(self._labels)), self._chance)
        scorer.guard, scorer.model_version = mirror.guard, bulletin.model_version
        for given in inputs:
            if isinstance(given, Erasure):
                # The id stays known, or the event's return could overtake the learner's tombstone.
                self._leave_to_learner(given.event_id, _ERASED, given)
            else:
                self._take_events(given, scorer, max(1, bulletin.events), may_impute)
        return self._publisher.take_effects()

    def take_referrals(self, partition: str, offset: int) -> list[Referral]:
        counts, referrals, self._referrals = self._counts, self._referrals, []
        progress = Progress(partition, offset, counts.duplicates, dict(counts.rejections))
        counts.duplicates = 0
        counts.rejections.clear()
        return [*referrals, progress]

    def changes(self) -> Changes:
        return self._ids.changes() | {_CHANCE_KEY: pack(self._chance)}

    def _take_events(self, batch: EventBatch, scorer: Scorer, seen: int, may_impute: bool) -> None:
        """In runs where it can, as the core does. `seen` is the learner's count of events."""
        self._publisher.effects.rejections += batch.rejections
        self._counts.rejections.update(rejection.reason for rejection in batch.rejections)
        events, vectors, row = Columns.of(Event, batch.events), batch.vectors, 0
        while row < len(events):
            if may_impute and (taken := self._impute_run(events, vectors, row, scorer, seen)):
                row += taken
                continue
            if not self._settle_known_id(event := events[row]):
                score = scorer.score_row(vectors, row)
                self._publish_first(
                    event, score, scorer.judge(score, seen) if may_impute else Action.ASK, scorer
                )
            row += 1

    def _impute_run(
        self, events: Columns[Event], vectors: Vectors, row: int, scorer: Scorer, seen: int
    ) -> int:
        sure = scorer.count_sure(vectors, row, min(_RUN_EVENTS, self._most_rows), seen)
        ids, _, digests = events[row : row + sure].fields
        if not (scores := scorer.impute_run(row, self._ids.count_new(ids))):
            return 0
        self._publisher.impute_run(events[row : row + len(scores)], scores, scorer.model_version)
        labels, _, reverting_weights, sensitivities, _ = scores.fields
        names = map(self._labels.__getitem__, labels)
        self._tell_imputed(
            list(zip(ids, digests, names, reverting_weights, sensitivities, strict=False)), scorer
        )
        return len(scores)

    def _settle_known_id(self, event: Event) -> bool:
        if not (last := self._ids.get(event.id)):
            return False
        if last[0] == event.digest:
            self._counts.duplicates += 1
        else:
            self._leave_to_learner(event.id, event.digest, Referred(event))
        return True

    def _leave_to_learner(self, event_id: str, digest: int, referral: Referral) -> None:
        self._ids.put(event_id, (digest, 0, "provisional"))
        self._referrals.append(referral)

    def _publish_first(self, event: Event, score: Score, action: Action, scorer: Scorer) -> None:
        label, chance = self._labels[score.label], scorer.policy.audit_probability
        if action is not Action.IMPUTE:
            record = self._publisher.guess(event, "provisional", score, scorer.model_version)
            record["reason"] = "awaiting_answer"
            audit = chance, score.confidence, score.reverting_weight, score.sensitivity
            self._referrals.append(Referred(event, label, audit if action is Action.AUDIT else None))
            return
        self._publisher.guess(event, "imputed", score, scorer.model_version)
        self._tell_imputed(
            [(event.id, event.digest, label, score.reverting_weight, score.sensitivity)], scorer
        )

    def _tell_imputed(self, rows: list[ImputedRow], scorer: Scorer) -> None:
        run, chance = self._referrals[-1] if self._referrals else None, scorer.policy.audit_probability
        if (
            not isinstance(run, Imputed)
            or len(run.rows) + len(rows) > self._most_rows
            or run.audit_probability != chance
        ):
            self._referrals.append(run := Imputed(chance))
        run.rows += rows
