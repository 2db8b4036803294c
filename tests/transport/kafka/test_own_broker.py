"""What needs a broker to itself: outages, and TLS with SASL."""

import subprocess

import pytest

from tests.support.commands import epical, records_of
from tests.support.kafka import Broker, missing_programs
from tests.support.servers import free_port
from tests.support.tickets import ticket_lines

pytestmark = [pytest.mark.kafka, pytest.mark.skipif(bool(missing_programs()), reason="needs Java and Maven")]

PASSWORD = "for-this-test"


def self_signed(folder, name):
    """A certificate for 127.0.0.1, as a key store and as PEM."""
    store = ["-keystore", folder / f"{name}.p12", "-storepass", PASSWORD]
    subject = ["-dname", "CN=test", "-ext", "SAN=ip:127.0.0.1"]
    subprocess.run(["keytool", "-genkeypair", "-keyalg", "EC", *subject, *store], check=True)
    subprocess.run(["keytool", "-exportcert", "-rfc", "-file", folder / f"{name}.pem", *store], check=True)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder, secure = tmp_path_factory.mktemp("kafka"), f"127.0.0.1:{free_port()}"
    self_signed(folder, "broker")
    own = Broker(folder)
    own.secure_address = secure
    own.properties["listeners"] += f",SASL_SSL://{secure}"
    own.properties |= {
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN",
        "ssl.keystore.location": folder / "broker.p12",
        "ssl.keystore.password": PASSWORD,
        "listener.name.sasl_ssl.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain."
        f'PlainLoginModule required user_epical="{PASSWORD}";',
    }
    yield own.start()
    own.kill()


def test_tls_and_sasl(broker, make_service, tmp_path):
    (tmp_path / "password").write_text(PASSWORD + "\n")
    (tmp_path / "wrong").write_text("not-the-password")
    keys = {
        "BOOTSTRAP_SERVERS": broker.secure_address,
        "SECURITY_PROTOCOL": "SASL_SSL",
        "SSL_CA_FILE": broker.folder / "broker.pem",
        "SASL_USERNAME": "epical",
        "SASL_PASSWORD_FILE": tmp_path / "password",
    }

    def environment(**changes):
        return {f"EPICAL_KAFKA__{key}": str(value) for key, value in (keys | changes).items()}

    service = make_service().start(**environment())

    def feed(status, **changes):
        arguments = ["feed", "-", "--task", service.task_file]
        return epical(*arguments, stdin=ticket_lines(1)[0], status=status, environment=environment(**changes))

    feed(0)
    service.reaches("events_total", 1)
    assert PASSWORD not in service.log

    refused = feed(1, SASL_PASSWORD_FILE=tmp_path / "wrong").stderr
    assert "password" in refused
    assert "not-the-password" not in refused
    self_signed(tmp_path, "stranger")
    assert "certificate" in feed(1, SSL_CA_FILE=tmp_path / "stranger.pem").stderr
    assert "ssl_ca_file" in feed(2, SSL_CA_FILE=tmp_path / "absent.pem").stderr


def test_a_broker_that_is_killed_or_absent_at_the_start(broker, make_service):
    lines = [line.strip() for line in ticket_lines(2000)]
    running = make_service(kafka="timeout_seconds = 4").start()
    running.send("events", lines[:1000])
    running.reaches("events_total", 1000)
    broker.kill()

    late, stopped = make_service(kafka="timeout_seconds = 4").launch(), make_service().launch()
    for service in (running, late, stopped):
        service.until(lambda service=service: broker.address in (service.health().get("problem") or ""))
    stopped.stop()
    broker.start()

    for service in (running, late):
        service.until(lambda service=service: service.health()["status"] == "ok")
    running.send("events", lines[1000:])
    running.reaches("events_total", 2000)
    expected = epical("label", "-", "--task", running.task_file, stdin=b"\n".join(lines)).stdout
    assert running.records("labels") == records_of(expected)
