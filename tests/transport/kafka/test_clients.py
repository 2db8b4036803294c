import socket
import threading

import pytest
from kafka.errors import KafkaError

from epical.errors import UsageError
from epical.task.kafka import KafkaSettings
from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients
from tests.support.commands import eventually
from tests.support.servers import free_port


@pytest.mark.parametrize("kind", ["admin", "consumer", "producer"])
def test_an_absent_broker_is_named_and_trying_again_leaks_no_thread(kind):
    address, before = f"127.0.0.1:{free_port()}", set(threading.enumerate())
    clients = Clients(KafkaSettings(bootstrap_servers=address, timeout_seconds=2))
    with pytest.raises(TransportError, match=f"{address}.*ECONNREFUSED"), clients.guarded("connect"):
        getattr(clients, kind)()
    eventually(lambda: set(threading.enumerate()) <= before, seconds=10)


def test_a_password_file_that_is_absent_is_named(tmp_path):
    login = {"security_protocol": "SASL_SSL", "sasl_username": "u", "sasl_password_file": tmp_path / "absent"}
    with pytest.raises(UsageError, match="sasl_password_file"):
        Clients(KafkaSettings(**login))


@pytest.mark.kafka
def test_a_broker_that_hangs_is_soon_passed_over(broker):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        addresses = f"127.0.0.1:{hung.getsockname()[1]},{broker.address}"
        clients, failures = Clients(KafkaSettings(bootstrap_servers=addresses, timeout_seconds=4)), 0
        for _ in range(16):
            try:
                clients.admin().close()
            except KafkaError:
                failures += 1
    assert failures <= 2
