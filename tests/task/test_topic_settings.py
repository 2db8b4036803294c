from datetime import UTC, date, datetime

import pytest
from pydantic import ValidationError

from epical.task.guess_topic import Sampled, guess_topic
from epical.task.guess_truth import Hints
from epical.task.kafka import KafkaSettings
from tests.support.core import requests

SASL = {"security_protocol": "SASL_SSL", "sasl_username": "u", "sasl_password": "p"}


@pytest.mark.parametrize(
    "start", [date(2025, 6, 1), datetime(2025, 6, 1), "2025-06-01", "2025-06-01T02:00+02:00"]
)
def test_a_start_time_is_utc_unless_it_has_a_zone(start):
    assert KafkaSettings(start=start).start == datetime(2025, 6, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"start": "yesterday"}, '"latest" or a time'),
        ({"start": 1748736000}, '"latest" or a time'),
        ({"schema_registry_url": "registry:8081"}, "http://"),
        ({"schema_registry_url": "https://user:secret@registry"}, "no user name or password"),
        ({"schema_registry_url": "https://registry", "schema_registry_username": "u"}, "a login"),
        ({"schema_registry_username": "u", "schema_registry_password": "secret"}, "need schema_registry_url"),
        ({"sasl_mechanism": "AWS_MSK_IAM", "aws_region": "eu-west-1"}, "need security_protocol"),
        ({"sasl_mechanism": "AWS_MSK_IAM", "security_protocol": "SASL_SSL"}, "aws_region"),
        (SASL | {"sasl_mechanism": "OAUTHBEARER"}, "needs sasl_oauth_token_url"),
        (SASL | {"sasl_oauth_token_url": "https://login"}, "need sasl_mechanism"),
    ],
)
def test_keys_that_do_not_fit_are_refused(keys, words):
    with pytest.raises(ValidationError, match=words) as refusal:
        KafkaSettings(**keys)
    assert "secret" not in str(refusal.value)


def guessed(rows, keys, *, has_erasures=False):
    sample = [Sampled(row, key, (), False, False) for row, key in zip(rows, keys, strict=True)]
    return guess_topic(sample, Hints(), has_erasures=has_erasures)


@pytest.mark.parametrize(
    ("distinct_keys", "has_erasures", "expected"),
    [(60, False, "key"), (55, False, "field"), (55, True, "key"), (10, True, "field")],
)
def test_a_key_that_different_events_share_is_not_taken_for_the_id(distinct_keys, has_erasures, expected):
    rows = [{"text": event["text"]} for event in requests(60)]
    keys = [f"k{number % distinct_keys}" for number in range(60)]
    assert guessed(rows, keys, has_erasures=has_erasures).id_from == expected


def test_fields_leave_out_what_changes_while_the_text_stays():
    rows = [event | {"queue": "new", "vector": [0.5, 1], "closed": None} for event in requests(30)]
    found = guessed([*rows, rows[0] | {"queue": "done"}], [None] * 31)
    assert (found.id, found.fields, found.unlisted) == (
        "id",
        ["text", "group", "vector"],
        ["queue", "closed"],
    )


def test_a_table_s_status_is_no_content_even_without_text():
    sample = [
        Sampled({"no": no, "price": 2.5, "Status": "new"}, str(no), ("no",), True, False) for no in (1, 2)
    ]
    found = guess_topic(sample, Hints(), has_erasures=False)
    assert (found.id, found.id_from, found.fields) == ("no", "key", ["price"])
