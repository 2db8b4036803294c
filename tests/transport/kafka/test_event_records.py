"""Keys and envelopes. The shapes of changes are those that Debezium 3.7 writes from PostgreSQL."""

from base64 import b64encode

import orjson
import pytest

from tests.support.topics import change, cloud_event, read, with_schema

ROW = {"no": 7, "body": "freeze my card", "status": "open"}
KEY = {"no": 7}
BINARY = ("ce_specversion", b"1.0"), ("ce_id", b"ce-1")


def flattened(operation, row):
    return row | {"__deleted": "true" if operation == "d" else "false"}


def as_cloud_event(operation, row):
    data = {name: change(operation, row)[name] for name in ("before", "after")}
    return cloud_event(with_schema(data), iodebeziumop=operation)


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (b"t-7", "t-7"),
        (b"007", "007"),
        (b"{half", "{half"),
        (KEY, "7"),
        (with_schema(KEY), "7"),
        ({"order": 1, "line": "a"}, '{"line":"a","order":1}'),
        ({"no": {"scale": 0, "value": "Bw=="}}, "7"),
    ],
)
def test_the_key_is_the_id_of_an_event_and_of_its_tombstone(key, expected):
    seen = read((key, ROW | {"id": "other"}), (key, None), id_from="key")
    assert seen.ids == seen.erased == [expected]


def test_ids_from_keys_stay_with_their_events_among_rejections():
    seen = read((b"a", b"[]"), (b"b", ROW), (b"\0\0\0\7", ROW), (b"x" * 257, ROW), (None, ROW), id_from="key")
    assert seen.ids == ["b", "p-4"]
    assert [(each.origin, each.reason) for each in seen.rejections] == [
        ("p-0", "not_an_object"),
        ("p-2", "bad_id"),
        ("p-3", "bad_id"),
    ]


def test_a_key_that_nests_without_end_is_rejected():
    key = b'{"a":' + b"[" * 500 + b"]" * 500 + b"}"
    assert read((key, ROW), (key, None), id_from="key").reasons == ["too_deep"] * 2


def test_a_key_is_not_read_unless_it_is_needed():
    assert read((b"\xff", {"id": "a"})).ids == ["a"]


def test_a_tombstone_keyed_by_something_else_does_not_erase_an_event_with_that_number():
    seen = read((None, ROW), ({"id": 7}, None), ({"customer": 8}, None), start=1)
    assert (seen.erased, seen.reasons) == (["7"], ["bad_id"])
    assert "input.id_from" in seen.rejections[0].detail


@pytest.mark.parametrize("settings", [{}, {"id": "no"}, {"id_from": "key"}])
@pytest.mark.parametrize(
    "wrap", [change, lambda *parts: with_schema(change(*parts)), flattened, as_cloud_event]
)
def test_a_change_is_its_row_and_a_delete_with_its_tombstone_erases_once(wrap, settings):
    records = [(KEY, wrap("r", ROW)), (KEY, wrap("d", KEY | {"body": None})), (KEY, None)]
    seen = read(*records, text=["body"], fields=["status"], **settings)
    assert (seen.ids, seen.erased, seen.reasons) == (["7"], ["7"], [])
    assert seen.contents == [{"body": "freeze my card", "status": "open"}]


@pytest.mark.parametrize("prefix", ["after", "payload.after"])
def test_a_task_that_names_fields_through_the_envelope_gets_the_whole_message(prefix):
    wrap = with_schema if "payload" in prefix else dict
    first, again, delete = (wrap(change(operation, ROW, at)) for at, operation in enumerate("rud"))
    seen = read(
        (KEY, first), (KEY, again), (KEY, delete), (KEY, None), id=f"{prefix}.no", text=[f"{prefix}.body"]
    )
    assert (seen.ids, seen.erased) == (["7", "7"], ["7"])
    assert orjson.loads(seen.events[0].payload) == first
    assert seen.events[0].digest == seen.events[1].digest
    assert seen.contents[0].get("payload", seen.contents[0]) == {
        "after": {"body": ROW["body"], "status": "open"}
    }


def test_a_column_may_have_the_name_of_a_member_of_the_envelope():
    row = {"body": "hello", "payload": "x"}
    assert read((None, with_schema(row)), text=["body"], fields=["payload"]).contents == [row]


@pytest.mark.parametrize(
    "event",
    [
        {"op": "d", "before": 1},
        {"op": "sum", "source": {}},
        {"schema": "v2", "payload": {"a": 1}},
        {"specversion": 1},
    ],
)
def test_a_plain_event_may_have_members_like_an_envelope_s(event):
    assert read((KEY, event), text=["body"]).contents == [event]


@pytest.mark.parametrize("unknown", [None, 0, ""])
def test_a_delete_that_does_not_tell_the_id_erases_no_other_row(unknown):
    seen = read((KEY, change("d", KEY | {"id": unknown})), (KEY, None), (KEY, change("d", KEY | {"id": 3})))
    assert (seen.erased, seen.reasons) == (["3"], ["bad_change"])


@pytest.mark.parametrize("before", [KEY | {"id": None}, KEY], ids=["null", "absent"])
def test_a_delete_that_does_not_tell_the_id_erases_the_event_that_had_its_key(before):
    seen = read((KEY, change("c", ROW | {"id": "t-1"})), (KEY, change("d", before)), (KEY, None))
    assert (seen.ids, seen.erased, seen.reasons) == (["t-1"], ["t-1"], [])


def test_a_key_is_not_taken_for_a_column_that_the_task_names_as_the_id():
    seen = read((KEY, change("d", KEY)), id="ticket")
    assert (seen.erased, seen.reasons) == ([], ["bad_change"])


def test_rows_without_a_key_are_different_events():
    snapshot = [(None, as_cloud_event("r", {"body": body})) for body in "ab"]
    assert read(*snapshot, text=["body"]).ids == ["p-0", "p-1"]


def test_a_truncation_is_rejected():
    assert read((None, change("t", None))).reasons == ["bad_change"]


def test_decimals_of_kafka_connect_are_numbers():
    amount = {
        "field": "amount",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "2"},
    }
    row = {"amount": "/T8=", "ratio": {"scale": 3, "value": "fQ=="}, "body": "BOI="}
    message = with_schema(change("c", row), [{"field": "after", "fields": [amount]}])
    assert read((KEY, message), text=["body"]).contents == [{"amount": -7.05, "ratio": 0.125, "body": "BOI="}]


def test_a_document_is_read_from_its_string():
    assert read((KEY, change("c", orjson.dumps(ROW).decode())), text=["body"]).contents == [ROW]


def test_the_size_limit_is_for_the_row_and_a_rejection_holds_the_whole_message():
    large = ROW | {"body": "word " * 30}
    seen = read(
        (KEY, change("c", ROW)),
        (KEY, change("u", large)),
        (KEY, change("d", large)),
        text=["body"],
        max_bytes=99,
    )
    assert (seen.ids, seen.reasons, seen.erased) == (["7"], ["too_large"], ["7"])
    assert orjson.loads(seen.rejections[0].original) == change("u", large)


@pytest.mark.parametrize(("data", "expected"), [(ROW, "ce-1"), (ROW | {"id": "own"}, "own")])
def test_cloud_events_are_the_same_in_every_mode(data, expected):
    encoded = cloud_event(None, data_base64=b64encode(orjson.dumps(data)).decode())
    seen = read(
        (None, cloud_event(data, time="2025-06-01")), (None, encoded), (None, data, *BINARY), text=["body"]
    )
    assert (seen.ids, seen.contents) == ([expected] * 3, [ROW] * 3)


@pytest.mark.parametrize("settings", [{}, {"id_from": "key"}])
def test_a_cloud_event_without_data_is_a_tombstone_only_in_binary_mode_on_a_compacted_topic(settings):
    viewed = (b"t-7", None, *BINARY), (b"t-7", cloud_event(None))
    seen = read(*viewed, text=["body"], **settings)
    assert (seen.erased, seen.ids, seen.reasons) == ([], [], ["empty"] * 2)
    seen = read(*viewed, text=["body"], is_compacted=True, **settings)
    assert (seen.erased, seen.ids, seen.reasons) == (["t-7"], [], ["empty"])


def test_a_cloud_event_without_data_is_an_event_if_the_task_reads_its_attributes():
    assert read((b"t-7", cloud_event(None, subject="cards")), text=["subject"]).ids == ["ce-1"]


def from_source(source, own_id, *, binary):
    headers = ("ce_specversion", b"1.0"), ("ce_id", own_id.encode()), ("ce_source", source.encode())
    return (None, ROW, *headers) if binary else (None, cloud_event(ROW, id=own_id, source=source))


@pytest.mark.parametrize(("binary", "text"), [(True, "body"), (False, "body"), (False, "data.body")])
def test_an_id_that_two_sources_use_never_stands_for_both_events(binary, text, caplog):
    sent = [from_source(*each, binary=binary) for each in (("/shop", "1"), ("/app", "1"), ("/app", "2"))]
    assert read(*sent, text=[text], main_source="/shop").ids == ["1", "/app#1", "/app#2"]
    assert read(sent[0], sent[0], text=[text]).ids == ["1", "1"]
    assert not caplog.records
    for start in (0, 1):
        seen = read(*sent, text=[text], start=start)
        assert (seen.ids, seen.reasons) == (["1", "2"][start:], ["bad_id"])
        assert "input.main_source" in seen.rejections[0].detail
    assert len(caplog.records) == 2


def test_a_cloud_event_s_tombstone_erases_within_its_source():
    _, _, *headers = from_source("/app", "1", binary=True)
    assert read((b"1", None, *headers), is_compacted=True, main_source="/shop").erased == ["/app#1"]


def test_a_cloud_event_may_hold_plain_text():
    binary = None, b"freeze my card", *BINARY, ("content-type", b"text/plain; charset=utf-8")
    seen = read((None, cloud_event("freeze my card")), binary, text=["data"])
    assert (seen.ids, seen.contents) == (["ce-1"] * 2, [{"data": "freeze my card"}] * 2)


def test_an_attribute_is_content_only_if_the_task_names_it():
    message = None, cloud_event(ROW | {"id": "own"}, subject="cards")
    seen = read(message, text=["subject", "data.body"], ignore=["data.id"])
    assert (seen.ids, seen.contents) == (["ce-1"], [{"subject": "cards", "data": ROW}])
    assert read(message).contents == [{"data": ROW | {"id": "own"}}]
