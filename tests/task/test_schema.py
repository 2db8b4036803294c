import pytest
from pydantic import ValidationError

from epical.task.schema import Task

SIMULATED = {"kind": "simulated"}
TASK = {"name": "t", "labels": ["a", "b"], "oracles": [SIMULATED]}
SASL = {"security_protocol": "SASL_SSL", "sasl_username": "epical"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": ["a", "b", "a"]}, "'a' is listed twice"),
        ({"oracles": [{}]}, "needs a `kind`"),
        ({"oracles": [{"kind": "mturk"}]}, "unknown kind 'mturk'"),
        ({"oracles": [SIMULATED, SIMULATED | {"name": "x", "bta": 1}]}, r"oracles\.1\.bta"),
        ({"oracles": [SIMULATED, SIMULATED]}, "two oracles are called 'simulated'"),
        ({"oracles": [SIMULATED | {"name": name, "audits": True} for name in "xy"]}, "only one"),
        ({"learner": {"min_recall": {"c": 0.9}}}, "min_recall names 'c'"),
        ({"kafka": {"labels_topic": "t.events"}}, "two jobs"),
        ({"kafka": {"bootstrap_servers": "http://broker"}}, "bootstrap_servers"),
        ({"kafka": SASL}, "sasl_password"),
        ({"kafka": {"sasl_username": "epical"}}, "need security_protocol"),
        ({"kafka": {"ssl_ca_file": "ca.pem"}}, "need security_protocol"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(ValidationError, match=message):
        Task.model_validate(TASK | change)


def test_topics_are_named_after_the_task_unless_renamed():
    topics = Task.model_validate(TASK | {"kafka": {"events_topic": "tickets"}}).topics
    assert topics.of_one_process == ("tickets", "t.answers", "t.labels", "t.queries", "t.rejected", "t.state")
    assert set(topics) - set(topics.of_scale_out) == {"t.proofs"}


def test_a_password_is_never_shown():
    task = Task.model_validate(TASK | {"kafka": SASL | {"sasl_password": "s3cret"}})
    assert "s3cret" not in repr(task) + task.model_dump_json()
