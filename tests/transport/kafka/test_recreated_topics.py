"""An input topic is deleted and created again, and gets more records than the saved offset."""

import signal

import orjson
import pytest

from tests.support.commands import epical

pytestmark = pytest.mark.kafka


def without_ids(word, count):
    return [orjson.dumps({"body": f"{word} {n}", "truth": "billing", "group": "x"}) for n in range(count)]


def ids(service):
    return {record["id"] for record in service.records("labels")}


def test_one_process_running_or_stopped(broker, make_service):
    service = make_service().start()
    events = service.topics.events
    service.send("events", without_ids("first", 3))
    service.send("answers", [b"bad"])
    service.until(lambda: len(ids(service)) == 3 and service.records("rejected"))
    assert ids(service) == {f"{events}-0-{offset}" for offset in range(3)}

    # Paused, so that its consumer meets a topic that has already grown past its offset.
    service.process.send_signal(signal.SIGSTOP)
    broker.recreate(events)
    service.send("events", without_ids("second", 5))
    service.process.send_signal(signal.SIGCONT)
    service.reaches("events_total", 8)

    service.stop()
    topic_id = broker.recreate(events)
    broker.recreate(service.topics.answers)
    service.send("events", without_ids("third", 7))
    service.send("answers", [b"bad", b"worse"])
    service.start().reaches("events_total", 15)
    service.until(lambda: len({each["origin"] for each in service.records("rejected")}) == 3)
    assert len(ids(service)) == service.metric("events_total") == 15
    assert f"{events}@{topic_id[:8]}-0-0" in ids(service)
    assert service.log.count(f"{events} was deleted and created again") >= 2


def test_a_learner_and_a_scorer(broker, make_service):
    learner = make_service(kafka="max_model_age_seconds = 3").start("--role", "learner")
    scorer = make_service(learner.task_file).start("--role", "scorer")
    learner.send("events", without_ids("first", 3))
    learner.reaches("events_total", 3)

    for service in (learner, scorer):
        service.process.send_signal(signal.SIGSTOP)
    broker.recreate(learner.topics.events)
    learner.send("events", without_ids("second", 5))
    for service in (learner, scorer):
        service.process.send_signal(signal.SIGCONT)
    learner.reaches("events_total", 8)

    # These referrals are deleted before the learner has read them.
    learner.stop()
    learner.send("events", without_ids("third", 4))
    scorer.until(lambda: len(ids(scorer)) == 12)
    broker.recreate(learner.topics.referrals)
    learner.start("--role", "learner").reaches("events_total", 12)
    assert len(ids(learner)) == learner.metric("events_total") == 12


@pytest.mark.parametrize(("option", "events"), [("--keep-offsets", 5), ("--reset-offsets", 8)])
def test_a_backup_on_a_copy_of_the_topic(option, events, broker, make_service, tmp_path):
    service, backup = make_service().start(), tmp_path / "backup.jsonl"
    task = "--task", service.task_file
    service.send("events", without_ids("first", 3))
    service.reaches("events_total", 3)
    service.stop()
    backup.write_bytes(epical("export", "--format", "state", *task).stdout)
    broker.recreate(service.topics.events)
    service.send("events", without_ids("first", 5))

    assert option in epical("restore", backup, "--replace", *task, status=2).stderr
    epical("restore", backup, "--replace", option, *task)
    service.start().reaches("events_total", events)
    assert len(ids(service)) == service.metric("events_total") == events
