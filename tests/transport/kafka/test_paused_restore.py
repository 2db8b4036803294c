"""A process sleeps in the middle of a restore, while its successor's commits let the broker compact."""

import os
import signal
from contextlib import closing
from itertools import islice

import pytest
from kafka import KafkaAdminClient, KafkaProducer

from epical.task.file import load_task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.topics import read_topic
from tests.support.commands import eventually
from tests.support.kafka import EAGER_COMPACTION
from tests.support.tickets import ticket_lines

pytestmark = pytest.mark.kafka


@pytest.mark.parametrize("role", ["learner", "scorer"])
def test_what_was_compacted_meanwhile_is_not_taken_for_damage(role, broker, make_task, make_service):
    task_file = make_task(kafka="timeout_seconds = 60")
    task, lines = load_task(task_file), (line.strip() for line in ticket_lines(1000))
    topic = task.topics.state if role == "learner" else task.topics.scorers
    with KafkaAdminClient(bootstrap_servers=broker.address) as admin:
        admin.create_topics({topic: {"configs": EAGER_COMPACTION}}, wait_for_metadata=True)
    running = {each: make_service(task_file).start("--role", each) for each in ("learner", "scorer")}
    sleeper = running[role]

    def manifests():
        records = read_topic(Clients(task.kafka), topic)
        return {value for key, value in records if key.endswith(b"/manifest")}

    def label(count):
        counted = running["learner"].metric("events_total")
        sleeper.send("events", islice(lines, count))
        running["learner"].reaches("events_total", counted + count)

    # A restore waits behind an open transaction.
    with closing(KafkaProducer(bootstrap_servers=broker.address, transactional_id=task.name)) as blocker:
        blocker.init_transactions()
        blocker.begin_transaction()
        blocker.send(topic, b"", b"blocker").get(30)
        label(300)  # a whole block of ids, which is never written again
        sleeper.stop()
        logged = len(sleeper.log)
        sleeper.launch("--role", role).until(lambda: f"open transaction in {topic}" in sleeper.log[logged:])
        sleeper.process.send_signal(signal.SIGSTOP)
        os.waitpid(sleeper.process.pid, os.WUNTRACED)
        blocker.abort_transaction()
    old = eventually(manifests)

    running[role] = make_service(task_file).start("--role", role)
    eventually(lambda: label(1) or old.isdisjoint(manifests()))
    sleeper.process.send_signal(signal.SIGCONT)
    sleeper.until(lambda: sleeper.health().get("status") == "standby")
