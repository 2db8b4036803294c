"""A second pass on a real broker, over what scorers have labelled."""

import uuid
from collections import defaultdict

import orjson
import pytest
from kafka import TopicPartition

from epical.engine.messages import RelabelRequest
from epical.runtime.dry_run import DryRun
from epical.runtime.stored import open_stored
from epical.transport.kafka.past import Trail
from epical.transport.kafka.requests import send_request
from tests.support.commands import eventually
from tests.support.core import requests
from tests.support.topics import current_labels, make_task, serving


@pytest.mark.kafka
def test_a_rename_reaches_what_retention_has_left_and_a_request_goes_over_the_rest(broker, admin):
    tables = {
        "name": f"t{uuid.uuid4().hex[:8]}",
        "input": {"text": ["text"], "ignore": ["group"]},
        "learner": {"mellowness": 0.001},
        "limits": {"remembered_ids": 1000},
        "oracles": [{"kind": "simulated"}],
        "kafka": {"bootstrap_servers": broker.address, "partitions": 2},
    }
    task, events = make_task(**tables), requests(2000)
    edit = events[-1] | {"text": "music0 music1 music2", "truth": "other"}
    with serving(task, "learner") as (_, vitals), serving(task, "scorer"):
        keyed = [(event["id"].encode(), orjson.dumps(event)) for event in [*events, edit]]
        broker.send(task.topics.events, [*keyed, (b"e1990", None)])
        eventually(lambda: (vitals.status.events, vitals.status.erasures) == (2001, 1))
    before = current_labels(broker, task)
    held = {key for key, _ in broker.read(task.topics.events)}
    admin.delete_records({TopicPartition(task.topics.events, 0): 300})
    gone = {key.decode() for key in held - {key for key, _ in broker.read(task.topics.events)}}
    old = {key for key, each in before.items() if (each["source"], each["label"]) == ("imputed", "money")}

    task = make_task(**tables, labels=["finance", "other"], renamed_labels={"money": "finance"})
    with serving(task, "learner") as (_, vitals):
        eventually(lambda: vitals.status.relabelling.passes == 1)
        assert vitals.status.relabelling.missed == {"names": len(old & gone)} != {"names": 0}
        eventually(
            lambda: (
                {k for k, v in current_labels(broker, task).items() if v["label"] == "money"} == old & gone
            )
        )
        with open_stored(task, None) as stored:
            run = DryRun(stored.engine, stored.past([]), RelabelRequest())
            planned = [change for changes in run.changes() for change in changes]
        assert run.revisited > 1000
        send_request(task, RelabelRequest(since=0.0))
        eventually(lambda: vitals.status.relabelling.passes == 2)
        assert sum(vitals.status.relabelling.outcomes.values()) == len(old - gone) + run.revisited
    assert len(planned) < 0.02 * run.revisited

    now, revisions = current_labels(broker, task), defaultdict(list)
    assert "e1990" not in now
    assert now[edit["id"]]["label"] == "other"
    for key, value in broker.read(task.topics.labels):
        revisions[key] += [orjson.loads(value)["revision"]] if value else []
    assert all(each == list(range(len(each))) for each in revisions.values())


@pytest.mark.kafka
def test_what_was_erased_after_the_labels_topic_grew_stays_erased(broker, admin):
    tables = {
        "name": f"t{uuid.uuid4().hex[:8]}",
        "input": {"text": ["text"], "ignore": ["group"]},
        "learner": {"mellowness": 0.001},
        "oracles": [{"kind": "simulated"}],
        "kafka": {"bootstrap_servers": broker.address, "partitions": 2},
    }
    task, events = make_task(**tables), requests(600)
    keyed = [(event["id"].encode(), orjson.dumps(event)) for event in events]
    with serving(task) as (_, vitals):
        broker.send(task.topics.events, keyed[:500])
        eventually(lambda: vitals.status.events == 500)
    admin.create_partitions({task.topics.labels: 3})
    erased = [key for key, _ in keyed[400:500]]
    with serving(task) as (_, vitals):
        pairs = zip(erased, keyed[500:], strict=True)
        broker.send(task.topics.events, [each for key, event in pairs for each in ((key, None), event)])
        eventually(lambda: (vitals.status.events, vitals.status.erasures) == (600, 100))

    names = {"money": "finance", "other": "rest"}
    task = make_task(**tables, labels=list(names.values()), renamed_labels=names)
    with serving(task) as (_, vitals):
        eventually(lambda: vitals.status.relabelling.passes == 1)

    def renamed():
        records = broker.read(task.topics.labels)
        return sorted(key for key, value in records if value and orjson.loads(value)["label"] not in names)

    eventually(lambda: renamed() == sorted({key for key, _ in keyed}.difference(erased)))


def test_a_few_marks_reach_back_to_any_age_and_not_much_further():
    trail, stored = Trail({}), {}
    for number in range(1, 3000):
        stored |= trail.changes(10.0 * number, lambda number=number: {"p": number})
    assert len(stored) <= 12
    for age in range(1, 900):
        assert age <= 2999 - Trail(stored).before(10.0 * (2999 - age) + 1)["p"] <= 4 * age


def test_a_pass_starts_before_the_events_that_came_with_a_mark():
    trail = Trail({})
    trail.begin({"p": 7})
    trail.changes(100.0, lambda: {"p": 500})
    assert [trail.before(at) for at in (0.0, 100.0, 101.0)] == [{"p": 7}, {"p": 7}, {"p": 500}]
