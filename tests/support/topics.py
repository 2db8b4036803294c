"""Records as producers write them, and the service on a thread of the test's own process."""

import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import orjson

from epical.engine.engine import Engine
from epical.engine.messages import Erasure
from epical.engine.scale_out.learner import RemoteLearner
from epical.features.build import build_reader
from epical.monitoring.vitals import Vitals
from epical.runtime.runtime import Runtime
from epical.runtime.scorer.loop import Scoring
from epical.task.schema import Task
from epical.transport.kafka.event_records import EventRecords
from epical.transport.kafka.record_format import Fetched
from epical.transport.kafka.transport import KafkaTransport
from tests.support.commands import eventually


def as_bytes(value):
    return value if value is None or isinstance(value, bytes) else orjson.dumps(value)


def change(operation, row, at=0):
    """As Debezium's PostgreSQL connector writes it. `at` stands for the time and the place in the log."""
    source = {"connector": "postgresql", "db": "shop", "table": "tickets", "lsn": 22_252_288 + at}
    before, after = (row, None) if operation == "d" else (None, row)
    return {
        "before": before,
        "after": after,
        "source": source,
        "op": operation,
        "ts_ms": 1_798_698_311_034 + at,
    }


def with_schema(payload, fields=()):
    """As Kafka Connect's JsonConverter writes it by default."""
    return {"schema": {"type": "struct", "fields": list(fields), "optional": False}, "payload": payload}


def cloud_event(data, **attributes):
    return {"specversion": "1.0", "id": "ce-1", "source": "/shop", "type": "made", "data": data} | attributes


def make_task(**tables):
    usual = {"name": "test", "labels": ["money", "other"], "oracles": [{"kind": "human"}]}
    return Task.model_validate(usual | {"learner": {"model": "linear"}} | tables)


class ListedTopic:
    """Stands in for the broker, with one partition."""

    name = "events"

    def __init__(self, records, is_compacted):
        self._records, self.is_compacted = records, lambda: is_compacted

    def oldest(self):
        return self._records

    def records(self, partition, start):
        yield from self._records[start:]


def read(*records, kafka=None, timestamp=0, start=0, is_compacted=False, **settings):
    """What becomes of (key, value) or (key, value, headers) from offset `start`, with `[input]` keys."""
    task = make_task(input=settings, kafka=kafka or {})
    reader = build_reader(task.input)
    fetched = [
        Fetched(0, at, timestamp, as_bytes(key), as_bytes(value), headers)
        for at, (key, value, *headers) in enumerate(records)
    ]
    with closing(EventRecords(task, reader, ListedTopic(fetched, is_compacted))) as decoder:
        inputs, stall = decoder.read("p", fetched[start:])
        while stall and not stall.seconds:
            inputs, stall = decoder.read("p", fetched[start:])
    batches = [each for each in inputs if not isinstance(each, Erasure)]
    events = [event for batch in batches for event in batch.events]
    rejections = [rejection for batch in batches for rejection in batch.rejections]
    return SimpleNamespace(
        events=events,
        ids=[event.id for event in events],
        contents=list(map(reader.content, events)),
        erased=[each.event_id for each in inputs if isinstance(each, Erasure)],
        rejections=rejections,
        reasons=[rejection.reason for rejection in rejections],
        stall=stall,
    )


@contextmanager
def serving(task, role=None):
    reader, vitals = build_reader(task.input, task.hidden_fields), Vitals()
    if role == "scorer":
        service = Scoring(task, reader, vitals, 0)
    else:
        transport = KafkaTransport(task, reader, vitals, lambda: service.stopping, scaled=bool(role))
        service = Runtime(task, reader, transport, vitals, engine=RemoteLearner if role else Engine)
    thread = threading.Thread(target=service.run)
    thread.start()
    try:
        eventually(lambda: vitals.problem is None or not thread.is_alive())
        assert thread.is_alive()
        yield service, vitals
    finally:
        service.stop()
        thread.join()


def current_labels(broker, task):
    """The labels topic once it is compacted."""
    return {
        key.decode(): orjson.loads(value)
        for key, value in dict(broker.read(task.topics.labels)).items()
        if value
    }
