"""Writes label records, and keeps each id's revisions rising."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import orjson

from epical.arrays import Floats, Indices
from epical.engine.answers.log import LogEntry
from epical.engine.counts import Counts
from epical.engine.labels.event_table import EventTable, Published
from epical.engine.labels.recent import Recent
from epical.engine.labels.reservoir import Reservoir
from epical.engine.messages import (
    CurrentRecord,
    Effects,
    Erasure,
    ImputedRecords,
    LabelRecord,
    Reason,
    Source,
)
from epical.engine.scorer import Models, Score
from epical.events.columns import Columns
from epical.events.event import Event
from epical.label_space import LabelSpace, key_of, label_of
from epical.task.schema import Task


class Publisher:
    def __init__(
        self,
        task: Task,
        labels: LabelSpace,
        ids: EventTable,
        counts: Counts,
        models: Models,
        reservoir: Reservoir | None = None,
        era_of: Callable[[int], int] = lambda _: 0,
    ):
        """A scorer has no reservoir, and revises no record."""
        self._reservoir, self._era_of = reservoir, era_of
        self.effects = Effects()
        """What the current step has produced."""
        self.ids, self.recent = ids, Recent()
        self.labels, self._include_event = labels, task.output.include_event
        self._counts, self._models, self._voters = counts, models, task.voters

    def publish(
        self,
        event: Event,
        source: Source,
        label: str | None,
        confidence: float | None,
        reason: Reason | None = None,
        oracle: str | None = None,
        answer: LogEntry | None = None,
        reverting_weight: float = 0.0,
    ) -> int:
        """Return the record's revision."""
        record = self.draft(event, source, label, confidence, reason, oracle)
        is_believed = not answer.trusted if answer else oracle in self._voters
        # A believed label is drawn for audit when it is given, and not each time that it is published.
        last = self.ids.get(event.id) if is_believed else None
        if last and last.is_believed and (last.digest == event.digest or last.era < self._counts.covered_era):
            self._repeat(event, record, answer, last)
        else:
            self.leave_period([event.id])
            self._emit(event, record, answer, is_believed, self._counts.era)
            if label and (is_believed or source == "imputed"):
                self._sample(event, label, reverting_weight, record["revision"], record["model_version"])
        return record["revision"]

    def rename(self, event: Event, old: CurrentRecord, label: str | None) -> None:
        """The same record again, under its label's new name."""
        last = self.ids.get(event.id)
        assert last
        record = self.draft(event, old.source, label, old.confidence, old.reason, old.oracle)
        self._repeat(event, record, None, last)

    def cover(self, event: Event, label: str, reverting_weight: float, model_version: int = 0) -> None:
        """Its label stays, and joins the open period."""
        self.leave_period([event.id])
        self.ids.cover(event.id)
        if last := self.ids.get(event.id):
            self._sample(event, label, reverting_weight, last.revision, model_version)

    def draft(
        self,
        event: Event,
        source: Source,
        label: str | None,
        confidence: float | None,
        reason: Reason | None = None,
        oracle: str | None = None,
    ) -> LabelRecord:
        """What would be the id's next record."""
        last = self.ids.get(event.id)
        if source == "provisional" and confidence and confidence <= self.labels.blind_confidence:
            confidence = None
        record: LabelRecord = {
            "id": event.id,
            "label": label_of(label),
            "source": source,
            "revision": last.revision + 1 if last else 0,
            "confidence": confidence,
            "model_version": self._models.version,
        }
        if self._include_event:
            record["event"] = orjson.loads(event.payload)
        if reason:
            record["reason"] = reason
        if oracle:
            record["oracle"] = oracle
        return record

    def impute(self, event: Event, score: Score) -> None:
        label, weight = self.labels[score.label], score.reverting_weight
        self.publish(event, "imputed", label, score.confidence, reverting_weight=weight)

    def impute_run(
        self, events: Columns[Event], labels: Indices, confidences: Floats, reverting_weights: Floats
    ) -> None:
        """`impute` for distinct events whose ids are not remembered."""
        ids, payloads, digests = events.fields
        numbers, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
        records = ImputedRecords(
            ids,
            places,
            np.ascontiguousarray(confidences, np.float64),
            [self.labels[number] for number in numbers.tolist()],
            self._models.version,
            payloads if self._include_event else (),
        )
        self.count_imputed(ids, digests, dict(zip(records.keys, counts.tolist(), strict=True)))
        if self._reservoir:
            self._reservoir.offer(events, labels, reverting_weights)
        self.effects.labels.append(records)
        self.recent.extend(events, records)

    def resume(self, event: Event, record: CurrentRecord) -> None:
        """Let the id's revisions go on from this record, even if the id has been forgotten."""
        forgotten = Published(
            0, 0, record.source, record.oracle in self._voters, self._era_of(record.model_version)
        )
        last = self.ids.get(event.id) or forgotten
        if last.revision <= record.revision:
            self.ids.recall(
                event.id, last._replace(digest=event.digest, revision=record.revision, source=record.source)
            )

    def count_imputed(self, ids: Sequence[str], digests: Sequence[int], by_label: Mapping[str, int]) -> None:
        self.leave_period(ids)
        self.ids.put_imputed(ids, digests)
        self._counts.add_records("imputed", by_label)

    def erase(self, erasure: Erasure) -> None:
        self.recent.erase(erasure.event_id)
        self.leave_period([erasure.event_id])
        self.ids.erase(erasure.event_id)
        self._counts.erasures += 1
        self.effects.labels.append(erasure)

    def leave_period(self, ids: Sequence[str]) -> None:
        """Their labels are about to be replaced. The sample may have one whose id has been forgotten."""
        if self._reservoir:
            self._reservoir.discard(ids, self.ids.get)

    def take_effects(self) -> Effects:
        effects, self.effects = self.effects, Effects()
        return effects

    def _sample(
        self, event: Event, label: str, reverting_weight: float, revision: int, model_version: int
    ) -> None:
        """A label that is unchecked joins the open period."""
        if self._reservoir:
            self._reservoir.offer_past(
                event, self.labels.number(label), reverting_weight, revision, model_version
            )

    def _repeat(self, event: Event, record: LabelRecord, answer: LogEntry | None, last: Published) -> None:
        """The label stays in its period."""
        self._emit(event, record, answer, last.is_believed, last.era)
        if self._reservoir:
            self._reservoir.revise(event.id, record["revision"])

    def _emit(
        self, event: Event, record: LabelRecord, answer: LogEntry | None, is_believed: bool, era: int
    ) -> None:
        self.ids.put(
            event.id, Published(event.digest, record["revision"], record["source"], is_believed, era)
        )
        self._counts.add_records(record["source"], {key_of(record["label"]) or "": 1})
        self.effects.labels.append(record)
        self.recent.append(event, record, answer)
