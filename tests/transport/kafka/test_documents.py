"""Changes of MongoDB's documents, in the shapes that Debezium's source code gives them."""

import json

import pytest

from tests.support.topics import read

HEX = "596e275826f08b2730779e1f"
IDS = [({"$oid": HEX}, HEX), (1004, "1004"), ({"$numberLong": "5"}, "5"), ("t-7", "t-7")]


def changes(own_id, **fields):
    """An insert, a delete and its tombstone."""
    key, change = {"id": json.dumps(own_id)}, {"before": None, "source": {"connector": "mongodb"}}
    document = json.dumps({"_id": own_id, "body": "hello", **fields})
    return (
        (key, change | {"op": "c", "after": document}),
        (key, change | {"op": "d", "after": None}),
        (key, None),
    )


def flattened(own_id, **fields):
    """The same from ExtractNewDocumentState, which gives an ObjectId as text."""
    key = {"id": own_id}
    return (
        (key, {"_id": own_id, "body": "hello", **fields, "__deleted": False}),
        (key, {"__deleted": True}),
        (key, None),
    )


def unmarked(own_id, **fields):
    """By default that transform adds no `__deleted`, and a delete is only its tombstone."""
    key = {"id": own_id}
    return (key, {"_id": own_id, "body": "hello", **fields}), (key, None)


@pytest.mark.parametrize("erasure", [1, 2], ids=["delete", "tombstone"])
@pytest.mark.parametrize(
    ("records", "expected"),
    [*((changes(own), text) for own, text in IDS), (flattened(HEX), HEX), (flattened(1004), "1004")],
)
def test_a_document_s_own_id_is_the_event_s(records, expected, erasure):
    seen = read(records[0], records[erasure], id="_id", text=["body"], fields=["body"])
    assert (seen.ids, seen.erased, seen.contents) == ([expected], [expected], [{"body": "hello"}])


@pytest.mark.parametrize("settings", [{}, {"id": ""}, {"id_from": "key"}, {"id": "_id", "id_from": "key"}])
@pytest.mark.parametrize("records", [*(changes(own) for own, _ in IDS), flattened(HEX), flattened(1004)])
def test_a_delete_erases_the_event_of_its_document_once(records, settings):
    seen = read(*records, text=["body"], **settings)
    assert (len(seen.ids), seen.erased, seen.reasons) == (1, seen.ids, [])


def test_by_default_the_id_is_the_text_of_the_key():
    insert, delete, _ = changes({"$oid": HEX})
    assert read(insert, text=["body"]).ids == read(delete).erased == [f'{{"$oid": "{HEX}"}}']


@pytest.mark.parametrize("shape", [changes, flattened])
@pytest.mark.parametrize("field", ["id", "ticket"])
def test_a_key_is_never_taken_for_the_id_field_of_another_document(shape, field):
    first, second = shape(1, **{field: 2}), shape(2, **{field: 1})
    assert read(first[0], second[0], *first[1:], start=2, id=field).erased == ["2"]
    assert read(first[0], second[0], first[2], id=field).erased == ["2"]
    for erasure, reason in zip(first[1:], ["bad_change", "bad_id"], strict=True):
        seen = read(second[0], erasure, id=field)
        assert (seen.erased, seen.reasons) == ([], [reason])


@pytest.mark.parametrize("shape", [changes, flattened, unmarked])
def test_a_bare_tombstone_erases_its_own_document_or_nothing(shape):
    (first, *_, tombstone), (second, *_) = shape(1, id=2), shape(2, id=1)
    for start in (0, 2):
        assert read(first, second, tombstone, start=start).erased == ["2"]
    for records in ([tombstone], [tombstone, second], [second, tombstone]):
        seen = read(*records)
        assert (seen.erased, seen.reasons) == ([], ["bad_id"])


def test_a_table_may_have_a_column_like_a_document_s_id():
    key = {"id": 1}
    assert read((key, {"id": 1, "_id": 2}), (key, None), id="_id").erased == ["2"]


def test_an_update_without_its_document_names_the_connector_s_setting():
    key, delete = changes(1004)[1]
    assert "capture.mode" in read((key, delete | {"op": "u"})).rejections[0].detail
