import json
from pathlib import Path

import jsonschema
import pytest

from oracle_adapters import Answer, Decline, Form, Question, Retraction
from oracle_adapters.topic import REPLY_RECORD, QueryRecord, asked, parse_reply

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
REPLY_SCHEMA = json.loads((SCHEMAS / "answer.json").read_text())


def test_the_published_schemas_are_those_of_the_code():
    assert json.loads((SCHEMAS / "query.json").read_text()) == DIALECT | QueryRecord.model_json_schema()
    assert DIALECT | REPLY_RECORD.json_schema() == REPLY_SCHEMA


def test_a_query_says_what_is_asked():
    tags = {"question": "Which?", "labels": ["a", "b"], "multiple": True}
    assert asked(Form([Question("", "Which?", ("a", "b"))])).keys() == {"question", "labels"}
    for name, expected in [("", tags), ("topic", {"questions": [{"name": "topic", **tags}]})]:
        members = json.loads(json.dumps(asked(Form([Question(name, "Which?", ("a", "b"), multiple=True)]))))
        record = QueryRecord(id="q", event_id="e", oracle="o", asked_at=0, **members)
        assert record.model_dump(include=set(members)) == expected


@pytest.mark.parametrize(
    ("record", "reply"),
    [
        ({"label": "spam", "by": "rules", "cost": 2}, Answer("q", "spam", "rules", 2)),
        ({"label": []}, Answer("q", [])),
        ({"label": {"topic": ["a"], "urgent": "no"}}, Answer("q", {"topic": ["a"], "urgent": "no"})),
        ({"label": None}, Answer("q", None)),
        ({"decline": "too long"}, Decline("q", "too long")),
        ({"retract": True}, Retraction("q")),
    ],
)
def test_replies(record, reply):
    record = {"query_id": "q", **record}
    jsonschema.validate(record, REPLY_SCHEMA)
    assert parse_reply(json.dumps(record).encode()) == reply


@pytest.mark.parametrize(
    ("record", "named"),
    [
        ({"label": 0}, "label"),
        ({"label": 3.7}, "label"),
        ({"label": True}, "label"),
        ({}, "label"),
        ({"lable": "spam"}, "lable"),
        ({"label": "spam", "cost": -1}, "cost"),
        ({"label": "spam", "retract": True}, "label"),
    ],
)
def test_a_wrong_field_is_named_and_is_never_an_abstention(record, named):
    record = {"query_id": "q", **record}
    assert not jsonschema.Draft202012Validator(REPLY_SCHEMA).is_valid(record)
    with pytest.raises(ValueError, match=named):
        parse_reply(json.dumps(record).encode())


@pytest.mark.parametrize("payload", [b"", b"\xff", b"[]", b"0", b"[" * 10_000, b" " * 300_000], ids=len)
def test_anything_else_is_refused(payload):
    with pytest.raises(ValueError, match=r"JSON|object|bytes"):
        parse_reply(payload)
