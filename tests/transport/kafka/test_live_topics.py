"""`epical init --topic`, a table's changes, and `kafka.start`, on a real broker."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from kafka import KafkaProducer

from epical.cli.init import init
from epical.engine.engine import Engine
from epical.errors import UsageError
from epical.parameters import CONTROL
from epical.task.file import load_task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.start import starting_position
from oracle_adapters import Answer
from tests.support.commands import eventually
from tests.support.core import requests
from tests.support.registry import PASSWORD, USER, avro_record
from tests.support.topics import (
    as_bytes,
    change,
    cloud_event,
    current_labels,
    make_task,
    serving,
    with_schema,
)

pytestmark = pytest.mark.kafka


class Table:
    """Its rows, and the records that Debezium writes of them."""

    def __init__(self):
        self.rows, self._records, self._clock = {}, [], 0

    def put(self, operation, number, **columns):
        self._clock += 1
        earlier = self.rows.get(number, {"no": number, "status": "open"})
        self.rows[number] = earlier | columns | {"updated": 1_798_698_302_223_346 + self._clock}
        self._write(number, with_schema(change(operation, self.rows[number], self._clock)))

    def delete(self, number):
        self._write(number, with_schema(change("d", dict.fromkeys(self.rows.pop(number)) | {"no": number})))
        self._write(number, None)

    def take_records(self):
        records, self._records = self._records, []
        return records

    def _write(self, number, value):
        self._records.append((as_bytes(with_schema({"no": number})), as_bytes(value)))


def test_a_table_s_snapshot_updates_and_deletes_leave_a_labels_topic_that_equals_it(
    broker, topic, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        "epical.control.error_control.CONTROL", CONTROL._replace(first_answers=100)
    )  # none imputed
    table, random, texts = Table(), Random(0), iter(requests(200))
    truth = {event["text"]: event["truth"] for event in requests(200)}
    for number in range(60):
        table.put("r", number, body=next(texts)["text"], channel=random.choice(["mail", "chat"]))
    broker.send(topic, table.take_records())
    init(labels="money,other", output=tmp_path / "task.toml", topic=topic, bootstrap_servers=broker.address)
    task = load_task(tmp_path / "task.toml", {"EPICAL_LEARNER__MODEL": "linear"})
    assert (task.input.id_from, task.input.text, task.input.fields) == ("key", ["body"], ["body", "channel"])

    def answer_until_equal(service):
        """Return the ids that were asked about."""
        asked = set()

        def is_equal():
            queries = service.inspect(Engine.open_queries)
            asked.update(query.event_id for query in queries)
            service.submit([Answer(query.id, truth[query.fields["body"]], "person") for query in queries])
            labels = {
                key: (each["source"], each["label"]) for key, each in current_labels(broker, task).items()
            }
            wanted = {str(no): ("queried", truth[row["body"]]) for no, row in table.rows.items()}
            return labels == wanted and not service.inspect(Engine.open_queries)  # a repeat may be open

        eventually(is_equal)
        return asked

    with serving(task) as (service, vitals):
        answer_until_equal(service)
        before = current_labels(broker, task)
        for number in range(10):
            table.put("u", number, status="closed", added_column=1)
            table.put("u", number + 10, channel="phone")
            table.put("u", number + 20, body=next(texts)["text"])
            table.delete(number + 30)
        table.put("c", 30, body=next(texts)["text"])
        broker.send(topic, table.take_records())
        assert answer_until_equal(service) == set(map(str, range(20, 31)))
        after = current_labels(broker, task)
        assert [after[str(number)] for number in range(20)] == [before[str(number)] for number in range(20)]
        assert vitals.status.erasures == 10
    assert broker.read(task.topics.rejected) == []


def test_init_reads_a_registry_topic_and_writes_no_secret(broker, registry, topic, tmp_path, monkeypatch):
    write = registry.avro(avro_record("Note", text="string"))
    broker.send(topic, [(each["id"].encode(), write({"text": each["text"]})) for each in requests(30)])
    arguments = {"output": tmp_path / "task.toml", "topic": topic, "bootstrap_servers": broker.address}
    with pytest.raises(UsageError, match="--schema-registry-url"):
        init(**arguments)
    with pytest.raises(UsageError, match=f"Did you mean {topic}"):
        init(**arguments | {"topic": f"{topic}s"})
    monkeypatch.setenv("EPICAL_KAFKA__SCHEMA_REGISTRY_USERNAME", USER)
    monkeypatch.setenv("EPICAL_KAFKA__SCHEMA_REGISTRY_PASSWORD", PASSWORD)
    init(**arguments, schema_registry_url=registry.url)
    assert PASSWORD not in (tmp_path / "task.toml").read_text()
    task = load_task(tmp_path / "task.toml", {"EPICAL_KAFKA__SCHEMA_REGISTRY_PASSWORD": PASSWORD})
    assert (task.topics.events, task.kafka.schema_registry_url) == (topic, registry.url)
    assert (task.input.id_from, task.input.text) == ("key", ["text"])


def starting_task(broker, topic, start):
    return make_task(
        name=topic, kafka={"bootstrap_servers": broker.address, "events_topic": topic, "start": start}
    )


def test_a_task_that_starts_at_the_latest_event_misses_none_while_it_is_stopped(broker, admin, topic):
    task = starting_task(broker, topic, "latest")
    broker.send(topic, [(None, b'{"id": "old"}')])
    with serving(task):
        pass
    admin.create_partitions({topic: 2})
    broker.send(topic, [(None, b'{"id": "meanwhile"}')])
    eventually(lambda: len(admin.describe_topics([topic])[0]["partitions"]) == 2)
    with KafkaProducer(bootstrap_servers=broker.address) as producer:
        producer.send(topic, b'{"id": "in a new partition"}', partition=1).get(60)
    with serving(task):
        eventually(lambda: len(current_labels(broker, task)) >= 2)
    assert current_labels(broker, task).keys() == {"meanwhile", "in a new partition"}


def test_a_task_may_start_at_a_time_and_its_scorers_do_too(broker, topic):
    now = datetime.now(UTC)
    with KafkaProducer(bootstrap_servers=broker.address) as producer:
        for hours in (3, 1):
            sent_ms = int((now - timedelta(hours=hours)).timestamp() * 1000)
            producer.send(topic, as_bytes({"id": hours}), timestamp_ms=sent_ms).get(60)
    task = starting_task(broker, topic, now - timedelta(hours=2))
    with serving(task, "learner"), serving(task, "scorer"):
        assert eventually(lambda: current_labels(broker, task)).keys() == {"1"}

    early = starting_task(broker, topic, now + timedelta(days=1))
    with pytest.raises(UsageError, match="in the future"):
        starting_position(Clients(early.kafka), topic)


def test_init_knows_a_flattened_table_by_a_value_that_is_left_out(broker, topic, tmp_path):
    rows = [{"no": no, "body": each["text"], "status": "open"} for no, each in enumerate(requests(30))]
    rows.append(rows[0] | {"body": "__debezium_unavailable_value", "status": "closed"})
    broker.send(topic, [(as_bytes({"no": row["no"]}), as_bytes(row)) for row in rows])
    init(labels="money,other", output=tmp_path / "task.toml", topic=topic, bootstrap_servers=broker.address)
    settings = load_task(tmp_path / "task.toml", {}).input
    assert (settings.id_from, settings.fields) == ("key", ["body"])


def test_init_takes_a_document_s_own_id(broker, topic, tmp_path):
    ids = [{"$oid": f"{number:024x}"} for number in range(30)]
    documents = [{"_id": own, "body": each["text"]} for own, each in zip(ids, requests(30), strict=True)]
    keys = [as_bytes({"id": as_bytes(own).decode()}) for own in ids]
    broker.send(
        topic, zip(keys, (as_bytes(change("c", as_bytes(each).decode())) for each in documents), strict=True)
    )
    init(labels="money,other", output=tmp_path / "task.toml", topic=topic, bootstrap_servers=broker.address)
    settings = load_task(tmp_path / "task.toml", {}).input
    assert (settings.id, settings.fields, settings.show_only) == ("_id", ["body"], [])


def test_sources_that_use_the_same_ids_keep_their_labels(broker, topic, tmp_path):
    texts = (each["text"] for each in requests(50))
    ids = [
        (source, str(number)) for source, count in (("/app", 20), ("/shop", 30)) for number in range(count)
    ]
    events = [cloud_event({"body": next(texts)}, source=source, id=own) for source, own in ids]
    broker.send(topic, [(None, as_bytes(each)) for each in events])
    init(labels="money,other", output=tmp_path / "task.toml", topic=topic, bootstrap_servers=broker.address)
    task = load_task(tmp_path / "task.toml", {})
    with serving(task):
        eventually(lambda: len(current_labels(broker, task)) == len(events))
    assert current_labels(broker, task).keys() == {
        own if source == "/shop" else f"/app#{own}" for source, own in ids
    }
