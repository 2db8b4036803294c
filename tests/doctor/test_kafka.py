"""Against real brokers, one of them set up wrongly on purpose."""

import uuid
from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaAdminClient

from epical.cli.doctor import doctor
from epical.doctor.broker import check_kafka
from epical.errors import EpicalError
from epical.runtime.adapter_state import AdapterState
from epical.runtime.labels import Labels, Request
from epical.runtime.session import PAGE_PREFIX
from epical.state.table import StateTable
from epical.task.file import load_task
from epical.task.labels_in_force import LabelEdit
from tests.support.commands import epical
from tests.support.fake_server import FakeServer
from tests.support.kafka import START_SECONDS, Broker, missing_programs
from tests.support.servers import free_port
from tests.support.service import Service
from tests.support.tickets import ticket_lines, write_task

pytestmark = [pytest.mark.kafka, pytest.mark.skipif(bool(missing_programs()), reason="needs Java and Maven")]


@pytest.fixture
def name():
    return f"t{uuid.uuid4().hex[:8]}"


@pytest.fixture
def task_at(tmp_path, name):
    return lambda address, keys="": write_task(
        tmp_path, name, more=f'[kafka]\nbootstrap_servers = "{address}"\n{keys}'
    )


@pytest.fixture
def admin(broker):
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as client:
        yield client


def create(admin, *topics, policy="delete", partitions=1):
    configs = {"cleanup.policy": policy, "max.compaction.lag.ms": "3600000"}
    options = {"num_partitions": partitions, "replication_factor": 1, "configs": configs}
    admin.create_topics(dict.fromkeys(topics, options), wait_for_metadata=True)


def faults(task_file):
    return [finding for finding in check_kafka(load_task(task_file, {})) if finding.level != "ok"]


def test_it_creates_nothing_and_does_not_fence_a_running_service(broker, admin, task_at, name):
    task_file = task_at(broker.address)
    assert f"`epical serve` will create {name}.events" in epical("doctor", "-t", task_file).stdout.decode()
    assert not [topic for topic in admin.list_topics() if topic.startswith(name)]

    service, lines = Service(broker, task_file), ticket_lines(20)
    try:
        service.start().send("events", lines[:10])
        service.reaches("events_total", 10)
        found = {each.subject: each for each in check_kafka(load_task(task_file, {}))}
        assert ({each.level for each in found.values()}, found["topics"].seen) == ({"ok"}, "all are there")
        service.send("events", lines[10:])
        service.reaches("events_total", 20)
        assert service.metric("restores_total") == 1
    finally:
        service.kill()


def test_the_labels_that_the_page_has_changed(broker, admin, tmp_path, name, capsys):
    (tmp_path / "invitations").write_text(uuid.uuid4().hex)
    gold = '[{fields = {subject = "Late again"}, label = "delivery"}]'
    crowd = f'kind = "crowd"\ninvitations_file = "invitations"\ngold = {gold}'
    kafka = f'[kafka]\nbootstrap_servers = "{broker.address}"\n'
    task_file = write_task(tmp_path, name, oracle=crowd, more=kafka)
    table, renaming = StateTable.new(), Request(LabelEdit("rename", "shipping", "delivery"), "lead", "")
    Labels(load_task(task_file, {}), page := AdapterState(PAGE_PREFIX, table), 0, renaming)
    table.write(page.take_changes())
    create(admin, f"{name}.state", policy="compact")
    broker.send(f"{name}.state", [(key.encode(), value) for key, value in table.take_changes().items()])

    doctor(task_file)
    assert "ok       oracle crowd" in capsys.readouterr().out

    task_file.write_text(f'{task_file.read_text()}[renamed_labels]\nshipping = "account"')
    with pytest.raises(EpicalError):
        doctor(task_file)
    assert "but the page has turned 'shipping' into 'delivery'" in capsys.readouterr().out


def test_a_dead_broker_is_a_problem_and_one_dead_of_two_a_warning(broker, task_at, dead_address):
    told = epical("doctor", "--task", task_at(dead_address), status=1)
    assert f"problem  broker: nothing answers at {dead_address}" in told.stdout.decode()
    assert "1 problem to mend" in told.stderr
    assert [fault.level for fault in faults(task_at(f"{dead_address}, {broker.address}"))] == ["warning"]
    assert "no such port" in faults(task_at("127.0.0.1:99999"))[0].seen


def test_the_wrong_protocol_or_another_kind_of_server(broker, task_at):
    (fault,) = faults(task_at(broker.address, 'security_protocol = "SSL"\ntimeout_seconds = 2'))
    assert "security_protocol, now SSL" in fault.mend
    (fault,) = faults(task_at(broker.address, 'security_protocol = "SSL"\nssl_ca_file = "absent.pem"'))
    assert "ssl_ca_file" in fault.seen
    with FakeServer() as web:
        (fault,) = faults(task_at(web.url.removeprefix("http://"), "timeout_seconds = 2"))
    assert "this port is Kafka's" in fault.mend


def test_topics_that_would_lose_records_or_have_lost_their_state(broker, admin, task_at, name):
    create(admin, f"{name}.labels", f"{name}.state")
    found = {fault.seen.split()[0]: fault for fault in faults(task_at(broker.address))}
    assert (found[f"{name}.labels"].level, found[f"{name}.state"].level) == ("warning", "problem")
    assert f"--topic {name}.state --add-config cleanup.policy=compact" in found[f"{name}.state"].mend
    broker.send(f"{name}.labels", [(b"t-1", b"{}")])
    assert "holds no state" in faults(task_at(broker.address))[-1].seen


@pytest.mark.parametrize("role", ["state", "model", "scorers", "referrals"])
def test_a_private_topic_with_several_partitions(broker, admin, task_at, name, role):
    create(admin, f"{name}.{role}", policy="compact", partitions=3)
    (fault,) = faults(task_at(broker.address))
    assert f"{name}.{role} has 3 partitions" in fault.seen


def test_a_misspelt_topic_and_too_many_copies(broker, admin, task_at, name):
    create(admin, f"{name}-tickets")
    copies, spelling = faults(
        task_at(broker.address, f'events_topic = "{name}-tikets"\nreplication_factor = 3')
    )
    assert "replication factor of 3" in copies.seen
    assert f"Did you mean {name}-tickets?" in spelling.mend


def test_events_that_the_task_cannot_read(broker, admin, task_at, name):
    create(admin, f"{name}.events")
    broker.send(f"{name}.events", [(None, b"id,subject"), (b"erased", None)])
    (fault,) = faults(task_at(broker.address))
    assert (fault.level, "rejected as bad_json" in fault.seen) == ("problem", True)
    broker.send(f"{name}.events", [(None, b'{"subject": "hi", "bdy": "all", "truth": 1, "group": 1}')])
    rejected, field = faults(task_at(broker.address))
    assert rejected.level == field.level == "warning"
    assert field.seen.startswith("input.text names 'body', which is not in the first event.")


def test_a_lone_broker_of_a_release_that_hangs_transactions(broker, task_at, monkeypatch):
    """Every other test fails too, if the tested broker is raised to such a release."""
    told = SimpleNamespace(broker_version=(4, 3))
    monkeypatch.setattr(KafkaAdminClient, "get_broker_version_data", lambda *_: told)
    (fault,) = faults(task_at(broker.address))
    assert (fault.level, "KAFKA-20734" in fault.mend) == ("warning", True)


class Untransactional(Broker):
    def _await_transactions(self):
        patience = {"bootstrap_timeout_ms": START_SECONDS * 1000, "reconnect_backoff_max_ms": 500}
        KafkaAdminClient(bootstrap_servers=self.address, **patience).close()


def test_a_broker_with_the_usual_mistakes(tmp_path, task_at, dead_address):
    broker, misled, locked = Untransactional(tmp_path / "kafka"), free_port(), free_port()
    broker.properties["listeners"] += f",MISLED://127.0.0.1:{misled},LOCKED://127.0.0.1:{locked}"
    broker.properties |= {
        "advertised.listeners": f"PLAINTEXT://{broker.address},MISLED://{dead_address},"
        f"LOCKED://127.0.0.1:{locked}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,MISLED:PLAINTEXT,"
        "LOCKED:SASL_PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.locked.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain."
        'PlainLoginModule required user_epical="right";',
        "transaction.state.log.replication.factor": 3,
    }
    login = 'security_protocol = "SASL_PLAINTEXT"\nsasl_username = "epical"\nsasl_password = "not-this"'
    broker.start()
    try:
        (copies,) = faults(task_at(broker.address))
        (advertised,) = faults(task_at(f"127.0.0.1:{misled}"))
        (refused,) = faults(task_at(f"127.0.0.1:{locked}", login))
    finally:
        broker.kill()
    assert "transaction.state.log.replication.factor is 3" in copies.seen
    assert f"sends clients on to {dead_address}" in advertised.seen
    assert "advertised.listeners" in advertised.mend
    assert "sasl_username and the password" in refused.mend
    assert "not-this" not in refused.seen
