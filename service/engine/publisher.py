"""Writes label records, and keeps each id's revisions rising."""

from collections import Counter

import orjson

from service.engine.cases import Case
from service.engine.counts import Counts
from service.engine.ids import IdMemory
from service.engine.messages import Effects, Erasure, LabelRecord, Source
from service.engine.recent import Recent
from service.engine.scorer import Score
from service.events.columns import Columns
from service.events.event import Event
from service.task.schema import Task


class Publisher:
    def __init__(self, task: Task, ids: IdMemory, counts: Counts):
        self.effects = Effects()
        """What the current step has produced."""
        self.recent = Recent(task.limits.searchable)
        self._labels = task.labels
        self._include_event = task.output.include_event
        self._ids = ids
        self._counts = counts

    def guess(self, event: Event, source: Source, score: Score, model_version: int) -> LabelRecord:
        return self.publish(event, source, self._labels[score.label], score.confidence, model_version)

    def publish(
        self, event: Event, source: Source, label: str | None, confidence: float | None, model_version: int
    ) -> LabelRecord:
        counts, revision = self._counts, 0
        if last := self._ids.get(event.id):
            revision = last[1] + 1
            counts.current[last[2]] -= 1
        self._ids.put(event.id, (event.digest, revision, source))
        counts.current[source] += 1
        self._records_of(source)[label or ""] += 1
        record: LabelRecord = {
            "id": event.id,
            "label": label,
            "source": source,
            "revision": revision,
            "confidence": confidence,
            "model_version": model_version,
        }
        if self._include_event:
            record["event"] = orjson.loads(event.payload)
        self.effects.labels.append(record)
        self.recent.append(event, record)
        return record

    def impute_run(self, events: Columns[Event], scores: Columns[Score], model_version: int) -> None:
        """`guess` for distinct events whose ids are not remembered."""
        counts, names = self._counts, self._labels
        ids, payloads, digests = events.fields
        labels, confidences, *_ = scores.fields
        self._ids.put_new(ids, digests, "imputed")
        counts.current["imputed"] += len(ids)
        for label in dict.fromkeys(labels):
            self._records_of("imputed")[names[label]] += labels.count(label)
        records: list[LabelRecord] = [
            {
                "id": event_id,
                "label": names[label],
                "source": "imputed",
                "revision": 0,
                "confidence": confidence,
                "model_version": model_version,
            }
            for event_id, label, confidence in zip(ids, labels, confidences, strict=True)
        ]
        if self._include_event:
            for record, payload in zip(records, payloads, strict=True):
                record["event"] = orjson.loads(payload)
        self.effects.labels += records
        self.recent.extend(events, records)

    def recall(self, case: Case) -> None:
        """A case may outlive the memory of its id."""
        if case.source is not None:
            self._ids.put(case.event.id, (case.event.digest, case.revision, case.source))

    def erase(self, erasure: Erasure) -> None:
        if last := self._ids.get(erasure.event_id):
            self._counts.current[last[2]] -= 1
        self.recent.erase(erasure.event_id)
        self._ids.forget(erasure.event_id)
        self._counts.erasures += 1
        self.effects.labels.append(erasure)

    def take_effects(self) -> Effects:
        effects, self.effects = self.effects, Effects()
        return effects

    def _records_of(self, source: Source) -> Counter[str]:
        if source not in self._counts.records:
            self._counts.records[source] = Counter()
        return self._counts.records[source]
