"""Two `serve` processes for one task, and a backup put back."""

import signal
from contextlib import closing

import pytest

from epical.task.file import load_task
from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.topic_setup import prepare_topics
from epical.transport.kafka.transport import state_lease
from tests.support.commands import epical, eventually
from tests.support.tickets import ticket_lines

pytestmark = pytest.mark.kafka


def stands_by(service):
    service.until(lambda: service.health().get("status") == "standby")
    return service.metric("active_learner") == 0


def test_a_standby_takes_over_from_a_paused_process_and_hands_back(make_service):
    lines = [line.strip() for line in ticket_lines(30)]
    first = make_service().start()
    second = make_service(first.task_file).launch()
    assert stands_by(second)
    first.send("events", lines[:10])
    first.reaches("events_total", 10)
    assert first.metric("restores_total") == 1

    first.process.send_signal(signal.SIGSTOP)
    second.send("events", lines[10:20])
    second.reaches("events_total", 20)
    first.process.send_signal(signal.SIGCONT)
    assert stands_by(first)
    assert second.metric("restores_total") == 1

    second.stop()
    first.send("events", lines[20:])
    first.reaches("events_total", 30)
    assert [record["id"] for record in first.records("labels")] == [f"t-{n}" for n in range(1, 31)]

    assert stands_by(second.launch())
    second.stop()


def test_a_lease_lapses_if_a_rebalance_never_ends(make_task):
    task = load_task(make_task(kafka="timeout_seconds = 4"))
    clients = Clients(task.kafka)
    prepare_topics(clients, task.topics, [task.topics.state])
    with closing(state_lease(clients, task)) as lease:
        assert eventually(lease.partitions) == {0}
        lease.on_partitions_revoked([])
        with pytest.raises(TransportError, match="did not meet"):
            eventually(lambda: not lease.partitions(), 30)


def test_a_backup_mends_damaged_state(broker, make_service, tmp_path):
    lines, backup = [line.strip() for line in ticket_lines(20)], tmp_path / "backup.jsonl"
    service = make_service().start()
    task = "--task", service.task_file
    service.send("events", lines[:10])
    service.reaches("events_total", 10)
    backup.write_bytes(epical("export", "--format", "state", *task).stdout)
    service.send("events", lines[10:])
    service.reaches("events_total", 20)
    labels = service.records("labels")
    assert "is being served" in epical("restore", backup, "--replace", *task, status=1).stderr

    service.stop()
    broker.send(service.topics.state, [(b"transport/position", None)])
    service.refuses("missing or out of date")
    assert "--replace" in epical("restore", backup, *task, status=2).stderr
    epical("restore", backup, "--replace", *task)

    service.start().reaches("events_total", 20)
    assert service.records("labels") == labels + labels[10:]
