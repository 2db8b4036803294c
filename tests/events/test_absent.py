import pytest

from epical.events.absent import absent_fields
from epical.events.event import Event
from epical.events.settings import InputSettings
from tests.support.oracles import table as oracle_table

SAMPLE = [
    Event("1", b'{"key": 1, "body": "hello", "user": {"Email": null}}', 0),
    Event("2", b'{"key": 2, "replies": [{"text": "hi"}], "a.b": 1}', 0),
]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (
            {"text": ["bdy"]},
            "input.text names 'bdy', which is not in the first 2 events. Did you mean 'body'?",
        ),
        ({"ignore": ["user.email"]}, "Did you mean 'user.Email'?"),
        ({"id": "uuid"}, "input.id names 'uuid', which is not in the first 2 events."),
    ],
)
def test_a_field_that_no_event_has_is_named(table, said):
    (sentence,) = absent_fields(InputSettings(**table), SAMPLE)
    assert sentence.endswith(said)


def test_a_field_may_be_rare_null_nested_or_inside_an_array():
    settings = InputSettings(text=["body", "replies.text"], ignore=["user.Email", "a.b"])
    assert absent_fields(settings, SAMPLE) == []


def test_a_mistyped_field_of_an_oracle_is_named():
    oracle = oracle_table("human", fields=["replies.text", "user.emial"])
    assert absent_fields(InputSettings(), SAMPLE, [oracle]) == [
        "`fields` of oracle human names 'user.emial', which is not in the first 2 events. "
        "Did you mean 'user.Email'?"
    ]


def test_without_events_nothing_is_missed():
    assert absent_fields(InputSettings(text=["body"]), []) == []
