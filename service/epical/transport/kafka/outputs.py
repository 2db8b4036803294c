"""Turns effects into the records of the output topics."""

from collections.abc import Iterable, Iterator
from itertools import repeat

from epical.compact_json import pack
from epical.engine.messages import Effects, Erasure, ImputedRecords
from epical.events.event import Rejection
from epical.task.schema import Task
from epical.transport.kafka.internals import Record
from epical.transport.records import imputed_lines, rejection_record
from oracle_adapters.topic import asked

# Escaping can make bytes six times as long, and a record holds 1 MiB.
MAX_ORIGINAL_BYTES = 150_000


def output_records(task: Task, effects: Effects, bad_answers: Iterable[Rejection] = ()) -> Iterator[Record]:
    topics = task.topics
    on_topics = {oracle.name for oracle in task.oracles if oracle.kind == "topic"}
    for record in effects.labels.parts:
        if isinstance(record, ImputedRecords):
            keys, values = map(str.encode, record.ids), imputed_lines(record).split(b"\n")
            yield from zip(repeat(topics.labels), keys, values, strict=False)
        elif isinstance(record, Erasure):
            yield topics.labels, record.event_id.encode(), None
        else:
            yield topics.labels, record["id"].encode(), pack(record)
    for query in effects.queries:
        shown = {key: getattr(query, key) for key in ("id", "event_id", "oracle", "asked_at")}
        # Readers of the topic must not see fields that were meant for another oracle.
        if query.oracle in on_topics:
            shown |= asked(task.form) | {"fields": dict(query.fields)}
            shown |= {"priority": query.priority, "avoid": query.avoid}
        yield topics.queries, query.id.encode(), pack(shown)
    for oracle, query_id in effects.withdrawn:
        if oracle in on_topics:
            yield topics.queries, query_id.encode(), None
    for rejection in [*effects.rejections, *bad_answers]:
        value = pack(rejection_record(rejection, MAX_ORIGINAL_BYTES))
        yield topics.rejected, rejection.origin.encode(), value
