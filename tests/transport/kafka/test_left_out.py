"""Long values that PostgreSQL leaves out of an update, in the forms of Debezium's placeholders."""

from contextlib import ExitStack, closing
from dataclasses import replace

import orjson
import pytest

from epical.engine.engine import Engine
from epical.features.build import build_reader
from epical.transport.kafka import earlier_rows
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.past import KafkaPast, Trail
from epical.transport.kafka.position import Position
from oracle_adapters import Answer
from tests.support.commands import eventually
from tests.support.topics import as_bytes, change, current_labels, make_task, read, serving, with_schema

TEXT = "__debezium_unavailable_value"
BYTES = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
KEY = {"id": 7}
ROW = {"id": 7, "subject": "card", "body": "freeze my card", "status": "open"}
CLOSED = ROW | {"body": TEXT, "status": "closed"}
SHAPES = {
    "envelope": lambda row: change("u", row),
    "flattened": dict,
    "flattened with a schema": with_schema,
    "flattened and marked": lambda row: row | {"__deleted": "false"},
}


@pytest.mark.parametrize("wrap", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize(
    ("value", "placeholder"),
    [
        ("long", TEXT),
        ("/wA=", BYTES),
        (["a", "b"], [TEXT]),
        (["/wA="], [BYTES]),
        ([1, 2], list(TEXT.encode())),
        (["00000000-0000-0000-0000-000000000001"], ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
        ({"a": "b"}, {TEXT: TEXT}),
        ('{"a":"b"}', f'{{"{TEXT}":"{TEXT}"}}'),
    ],
)
def test_a_status_update_has_the_content_that_the_row_had(wrap, value, placeholder):
    rows = ROW | {"more": value}, ROW | {"more": placeholder, "status": "closed"}
    first, second = read(*((KEY, wrap(row)) for row in rows), text=["body"], fields=["more"]).events
    assert (second.id, second.digest) == ("7", first.digest)


@pytest.mark.parametrize("start", [0, 2, 4])
def test_an_edit_has_the_newest_text_wherever_reading_begins(start, monkeypatch):
    monkeypatch.setattr(earlier_rows, "TUNING", replace(earlier_rows.TUNING, catch_up_seconds=0))
    rows = ROW, ROW | {"body": "newer"}, ROW | {"id": 8}, CLOSED, CLOSED | {"subject": "loan"}
    seen = read(*(({"id": row["id"]}, row) for row in rows), start=start, text=["subject", "body"])
    assert (len(seen.events), seen.reasons) == (5 - start, [])
    assert seen.contents[-1] == {"subject": "loan", "body": "newer", "status": "closed"}


def test_a_task_that_names_fields_through_the_envelope_gets_the_value_too():
    seen = read((KEY, change("c", ROW)), (KEY, change("u", CLOSED)), text=["after.body"])
    assert orjson.loads(seen.events[1].payload) == change("u", ROW | {"status": "closed"})


@pytest.mark.parametrize("wrap", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize(
    "before", [[], [(KEY, ROW), (KEY, None)], [(KEY, ROW | {"id": 8})]], ids=["gone", "erased", "another's"]
)
def test_a_value_that_is_not_to_be_had_is_never_guessed(wrap, before):
    seen = read(*before, (KEY, wrap(CLOSED)), start=len(before), text=["subject"], fields=["body"])
    assert (seen.events, seen.reasons) == ([], ["bad_change"])
    assert "REPLICA IDENTITY FULL" in seen.rejections[0].detail


def test_a_column_that_the_task_does_not_read_is_not_missed():
    (event,) = read((KEY, CLOSED), text=["subject"], fields=["status"]).events
    assert orjson.loads(event.payload) == CLOSED | {"body": None}


@pytest.mark.kafka
@pytest.mark.parametrize("roles", [[None], ["learner", "scorer"]], ids=["one process", "scorers"])
def test_a_label_outlasts_a_status_update_and_an_edit_is_asked_about_with_its_text(broker, topic, roles):
    """The text is from before the task began, so only the topic has it."""
    broker.send(topic, [(as_bytes(KEY), as_bytes(ROW))])
    task = make_task(
        name=topic,
        input={"text": ["subject", "body"], "fields": ["subject"]},
        kafka={"bootstrap_servers": broker.address, "events_topic": topic, "start": "latest"},
    )
    with ExitStack() as stack:
        (learner, vitals), *_ = [stack.enter_context(serving(task, role)) for role in roles]

        def send(row):
            broker.send(topic, [(as_bytes(KEY), as_bytes(row))])

        send(CLOSED | {"subject": "loan"})
        (query,) = eventually(lambda: learner.inspect(Engine.open_queries))
        assert query.fields == {"subject": "loan", "body": ROW["body"]}
        learner.submit([Answer(query.id, "money")])
        send(CLOSED | {"subject": "loan", "status": "archived"})
        eventually(lambda: vitals.status.duplicates)
    record = current_labels(broker, task)["7"]
    assert (record["label"], record["source"], broker.read(task.topics.rejected)) == ("money", "queried", [])


@pytest.mark.kafka
def test_a_second_pass_reads_the_event_that_the_stream_read(broker, topic):
    broker.send(topic, [(as_bytes(KEY), as_bytes(row)) for row in (ROW, CLOSED)])
    kafka = {"bootstrap_servers": broker.address, "events_topic": topic}
    task = make_task(input={"text": ["body"]}, kafka=kafka)
    reader = build_reader(task.input)
    with closing(KafkaPast(Clients(task.kafka), task, reader, Position, Trail({}))) as past:
        chunks = past.events({f"{topic}-0": 1}, None, lambda: 10)
        events = [event for chunk in chunks for batch in chunk.batches for event in batch.events]
    assert events == read((KEY, ROW | {"status": "closed"}), text=["body"]).events
