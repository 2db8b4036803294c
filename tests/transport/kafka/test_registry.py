"""Messages from Confluent's own serialisers, whose schemas are in a stand-in for the registry."""

import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from datetime import UTC, date, datetime
from decimal import Decimal
from random import Random

import orjson
import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer

from epical.doctor.registry import check_registry
from epical.engine.engine import Engine
from epical.errors import UsageError
from epical.monitoring.server import health
from epical.task.kafka import KafkaSettings
from oracle_adapters import Answer
from tests.support.commands import eventually
from tests.support.core import requests
from tests.support.registry import PASSWORD, avro_record, proto_message
from tests.support.servers import free_port
from tests.support.topics import change, current_labels, make_task, read, serving

NOTE = avro_record("Note", text="string")
PRICED = proto_message("Priced", price=".google.type.Decimal")


def writers(registry, **options):
    """For events such as `twins` gives, by format. The customer's schema is a reference."""
    common = {"id": "string", "text": "string", "truth": "string"}
    customer = f'name: "customer.proto" message_type {proto_message("Customer", plan="string", paid="bool")}'
    request = proto_message("Request", **common, cents="int64", customer=".Customer")
    return {
        "avro": registry.avro(
            avro_record("Request", **common, cents="long", customer="Customer"),
            [avro_record("Customer", plan="string", paid="boolean")],
            **options,
        ),
        "protobuf": registry.protobuf(
            "Request",
            customer,
            f'name: "request.proto" dependency: "customer.proto" message_type {proto_message("First")} '
            f"message_type {request}",
            **options,
        ),
        "json-schema": registry.json({"type": "object", "required": list(common)}),
    }


def twins(count):
    random = Random(0)
    return [
        {name: event[name] for name in ("id", "text", "truth")}
        | {
            "cents": random.randrange(3),
            "customer": {"plan": random.choice("ab"), "paid": random.random() < 0.5},
        }
        for event in requests(count)
    ]


@pytest.mark.kafka
def test_three_formats_through_a_broker_give_the_records_of_their_json_twins(broker, admin, registry, topic):
    events, records = twins(400), {}
    write_key = registry.avro(avro_record("Key", id="string"))
    for form, write in {"json": orjson.dumps, **writers(registry)}.items():
        task = make_task(
            name=f"{topic}-{form}",
            input={"text": ["text"], "id_from": "key"},
            learner={"mellowness": 0.001},
            output={"include_event": True},
            oracles=[{"kind": "simulated"}],
            kafka={"bootstrap_servers": broker.address, **registry.settings},
        )
        keys = [each["id"].encode() if form == "json" else write_key({"id": each["id"]}) for each in events]
        admin.create_topics([task.topics.events], wait_for_metadata=True)
        broker.send(task.topics.events, zip(keys, map(write, events), strict=True))
        with serving(task):
            records[form] = eventually(
                lambda task=task: len(found := current_labels(broker, task)) == len(events) and found
            )
    assert {"imputed", "queried"} <= {record["source"] for record in records["json"].values()}
    assert records == dict.fromkeys(["json", "avro", "protobuf", "json-schema"], records["json"])


@pytest.mark.kafka
@pytest.mark.parametrize("roles", [[None], ["learner", "scorer"]], ids=["one process", "scorers"])
def test_a_registry_that_is_down_holds_events_back_while_answers_are_taken(broker, registry, topic, roles):
    kafka = {"bootstrap_servers": broker.address, "events_topic": topic, **registry.settings}
    task, write = make_task(name=topic, input={"text": ["text"]}, kafka=kafka), registry.avro(NOTE)
    values = [b'{"text": "before"}', write({"text": "waits"}), b'{"text": "behind"}']
    with ExitStack() as stack:
        running = [stack.enter_context(serving(task, role)) for role in roles]
        (learner, _), (_, vitals) = running[0], running[-1]
        with registry.outage():
            asked = len(registry.requests)
            broker.send(topic, [(None, value) for value in values])
            (query,) = eventually(lambda: learner.inspect(Engine.open_queries))
            assert learner.submit([Answer(query.id, "money")]) == []
            eventually(lambda: len(registry.requests) > asked + 1)
            assert health(vitals)["status"] == "degraded"
            assert registry.url in health(vitals)["problem"]
            eventually(
                lambda: [each["source"] for each in current_labels(broker, task).values()] == ["queried"]
            )
        eventually(lambda: len(current_labels(broker, task)) == 3 and health(vitals)["status"] == "ok")
        assert (vitals.restores, learner.vitals.status.duplicates) == (1, 0)
    assert broker.read(task.topics.rejected) == []


def test_a_schema_may_evolve_and_a_new_field_is_no_edit(registry):
    first = registry.avro(NOTE)({"text": "hello"})
    second = registry.avro(avro_record("Note", text="string", tag=["null", "string"]))(
        {"text": "hello", "tag": "a"}
    )
    records = [(None, value) for value in (first, second, first, second)]
    seen = read(*records, kafka=registry.settings, fields=["text"])
    assert [orjson.loads(event.payload).get("tag") for event in seen.events] == [None, "a", None, "a"]
    assert len({event.digest for event in seen.events}) == 1
    assert sum(each.path.startswith("/schemas/ids/") for each in registry.requests) == 2


def test_avro_s_logical_types(registry):
    def logical(kind, name, **more):
        return {"type": kind, "logicalType": name, **more}

    money = logical("bytes", "decimal", precision=30, scale=2)
    cases = {
        "at": (
            logical("long", "timestamp-millis"),
            datetime(2025, 6, 1, 8, tzinfo=UTC),
            "2025-06-01T08:00:00Z",
        ),
        "day": (logical("int", "date"), date(2025, 6, 1), "2025-06-01"),
        "token": (logical("string", "uuid"), uuid.UUID(int=1), str(uuid.UUID(int=1))),
        "price": (["null", money], Decimal("12.50"), 12.5),
        "whole": (money, Decimal("1790123456789012345.00"), 1790123456789012345),
        "exact": (money, Decimal("12345678901234567890.12"), "12345678901234567890.12"),
        "micros": (logical("long", "local-timestamp-micros"), 1_500_000, "1970-01-01T00:00:01.500000"),
        "millis": (logical("long", "timestamp-millis"), -1, "1969-12-31T23:59:59.999000Z"),
        "nanos": (logical("long", "timestamp-nanos"), 1748764800_000000001, "2025-06-01T08:00:00.000000001Z"),
        "never": (logical("long", "timestamp-micros"), 9223372036825200000, "infinity"),
        "always": (["null", logical("long", "timestamp-millis")], -9223372036832400000, "-infinity"),
        "far": (logical("long", "timestamp-millis"), 253402300800_000, "10000-01-01T00:00:00Z"),
        "last_day": (logical("int", "date"), 2**31 - 1, "5881580-07-11"),
        "noon": (logical("int", "time-millis"), 43_200_025, "12:00:00.025000"),
        "midnight": (logical("long", "time-micros"), 86_400 * 10**6, "24:00:00"),
        "raw": ("bytes", b"\xff\0", "/wA="),
        "gap": ("double", float("nan"), None),
    }
    schemas, values, expected = ({name: case[at] for name, case in cases.items()} for at in range(3))
    message = registry.avro(avro_record("All", **schemas))(values)
    assert read((None, message), kafka=registry.settings).contents == [expected]


def test_a_uuid_that_is_none_stays_text(registry):
    frame = registry.avro(avro_record("A", token={"type": "string", "logicalType": "uuid"}))(
        {"token": uuid.uuid4()}
    )
    assert read((None, frame[:5] + b"\2-"), kafka=registry.settings).contents == [{"token": "-"}]


def test_avro_references_may_meet_again(registry):
    types = [
        avro_record("Place", city="string"),
        avro_record("Buyer", home="Place"),
        avro_record("Shop", at="Place"),
    ]
    order = {"buyer": {"home": {"city": "Oslo"}}, "shop": {"at": {"city": "Bern"}}}
    message = registry.avro(avro_record("Order", buyer="Buyer", shop="Shop"), types)(order)
    assert read((None, message), kafka=registry.settings).contents == [order]


def test_protobuf_s_types_in_a_nested_message(registry):
    entry = proto_message("CountsEntry", "options { map_entry: true }", key="string", value="int64")
    inner = proto_message(
        "Inner",
        f'nested_type {entry} enum_type {{ name: "Size" value {{ name: "SMALL" number: 0 }} }}',
        at=".google.protobuf.Timestamp",
        maybe=".google.protobuf.Int64Value",
        unset=".google.protobuf.Int64Value",
        price=".confluent.type.Decimal",
        size=".shop.Outer.Inner.Size",
        counts=[".shop.Outer.Inner.CountsEntry"],
        big_numbers=["uint64"],
        raw="bytes",
    )
    imports = [
        "google/protobuf/timestamp.proto",
        "google/protobuf/wrappers.proto",
        "confluent/type/decimal.proto",
    ]
    outer = proto_message("Outer", f"nested_type {inner}")
    write = registry.protobuf(
        "shop.Outer.Inner", f'name: "a.proto" package: "shop" dependency: {imports} message_type {outer}'
    )
    sent = {
        "at": "2025-06-01T08:00:00Z",
        "maybe": 5,
        "counts": {"a": 2},
        "big_numbers": [2**64 - 1],
        "raw": "/wA=",
    }
    seen = read((None, write(sent | {"price": {"value": "BOI=", "scale": 2}})), kafka=registry.settings)
    assert seen.contents == [sent | {"price": 12.5, "size": "SMALL"}]


def test_google_s_types_need_no_reference(registry):
    """In a new process, as the serialiser has loaded the type into this one."""
    file = f'name: "a.proto" dependency: "google/type/decimal.proto" message_type {PRICED}'
    message = registry.protobuf("Priced", file)({"price": {"value": "12.50"}})
    schema = next(each.body["schema"] for each in reversed(registry.requests) if each.method == "POST")
    decode = f"protobuf_decoder({schema!r}, {{}})(BytesIO({message[6:]!r}), [0]).decode()"
    program = f"from io import BytesIO; from epical.events.protobuf import protobuf_decoder; print({decode})"
    assert subprocess.check_output([sys.executable, "-c", program]) == b'{"price":12.5}\n'


@pytest.mark.parametrize("form", ["avro", "protobuf"])
def test_the_schema_may_be_named_in_a_header(registry, form):
    (event,), headers = twins(1), []
    message = writers(registry, **{"schema.id.serializer": header_schema_id_serializer})[form](event, headers)
    assert read((None, message, *headers), kafka=registry.settings, id="").contents == [event]


def test_a_change_stream_in_avro(registry):
    source = avro_record("Source", connector="string")
    row = avro_record("Row", no="int", text=["null", "string"])
    write = registry.avro(
        avro_record("Envelope", before=["null", row], after=["null", "Row"], source=source, op="string")
    )
    key = registry.avro(avro_record("Key", no="int"))({"no": 7})
    values = write(change("c", {"no": 7, "text": "hello"})), write(change("d", {"no": 7, "text": None})), None
    seen = read(*((key, value) for value in values), kafka=registry.settings, text=["text"], id="no")
    assert (seen.ids, seen.contents, seen.erased, seen.reasons) == (["7"], [{"text": "hello"}], ["7"], [])


def test_without_a_registry_the_rejection_names_the_key_to_set(registry):
    message = registry.avro(NOTE)({"text": "hello"})
    seen = read((None, message), (message, None))
    assert seen.reasons == ["no_registry"] * 2
    assert "kafka.schema_registry_url" in seen.rejections[0].detail
    assert seen.rejections[0].original == message


@pytest.mark.parametrize("form", ["avro", "protobuf", "json-schema"])
def test_a_damaged_message_is_rejected_and_the_next_is_read(registry, form):
    good, random = writers(registry)[form](twins(1)[0]), Random(0)
    damaged = [good[:-3], good + b"\xff", b"\0\0\0\1\0" + good[5:]]
    seen = read(*((None, value) for value in [*damaged, good]), kafka=registry.settings)
    assert (len(seen.rejections), seen.ids, seen.stall) == (3, ["e0"], None)
    noise = [(None, good[:5] + random.randbytes(random.randrange(40))) for _ in range(200)]
    seen = read(*noise, kafka=registry.settings)
    assert (len(seen.rejections) + len(seen.events), seen.stall) == (200, None)


def test_an_id_that_no_registry_gives_holds_nothing_up(registry):
    seen = read((None, b"\0\xff\xfe\0\0x"), kafka=registry.settings)
    assert (seen.reasons, seen.stall) == (["undecodable"], None)


def test_endless_nesting_is_rejected(registry):
    frame = registry.avro(avro_record("Link", next=["null", "Link"]))({"next": None})[:5]
    assert read((None, frame + b"\2" * 100_000 + b"\0"), kafka=registry.settings).reasons == ["undecodable"]


def test_a_message_just_sent_waits_for_a_schema_that_is_not_there_yet(registry):
    seen = read((None, b"\0\0\0\1\0x"), kafka=registry.settings, timestamp=time.time() * 1000 + 4000)
    assert (seen.stall.offset, seen.reasons) == (0, [])


@pytest.mark.parametrize("fault", ["password", "address", "path"])
def test_a_registry_that_cannot_be_used_rejects_nothing_and_the_doctor_says_why(registry, fault):
    wrong, words = {
        "password": ({"schema_registry_password": "not-the-password"}, "schema_registry_username"),
        "address": ({"schema_registry_url": f"http://127.0.0.1:{free_port()}"}, "refused"),
        "path": ({"schema_registry_url": f"{registry.url}/api"}, "HTTP 404"),
    }[fault]
    seen = read(
        (None, {"id": "a"}), (None, registry.avro(NOTE)({"text": "b"})), kafka=registry.settings | wrong
    )
    assert (seen.ids, seen.reasons, seen.stall.offset) == (["a"], [], 1)
    assert words in seen.stall.problem
    assert PASSWORD not in seen.stall.problem
    assert [each.seen for each in check_registry(KafkaSettings(**registry.settings | wrong))] == [
        seen.stall.problem
    ]
    assert [each.level for each in check_registry(KafkaSettings(**registry.settings))] == ["ok"]


def test_the_next_node_answers_for_one_that_is_down(registry):
    nodes = {"schema_registry_url": f"http://127.0.0.1:{free_port()}, {registry.url}/"}
    message = registry.avro(NOTE)({"text": "hello"})
    assert read((None, message), kafka=registry.settings | nodes).contents == [{"text": "hello"}]


def test_the_missing_extra_is_named(registry, monkeypatch):
    monkeypatch.setitem(sys.modules, "epical.transport.kafka.registry", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[registry\]'"):
        read(kafka=registry.settings)
