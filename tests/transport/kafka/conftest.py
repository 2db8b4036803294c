import uuid

import pytest
from kafka import KafkaAdminClient

from tests.support.commands import EPICAL
from tests.support.registry import FakeRegistry
from tests.support.service import Service
from tests.support.tickets import write_task


@pytest.fixture
def admin(broker):
    with KafkaAdminClient(bootstrap_servers=broker.address) as client:
        yield client


@pytest.fixture
def registry():
    with FakeRegistry() as fake:
        yield fake


@pytest.fixture
def topic(admin):
    """An events topic that is this test's own."""
    name = f"t{uuid.uuid4().hex[:8]}"
    admin.create_topics([name], wait_for_metadata=True)
    return name


@pytest.fixture
def make_task(broker, tmp_path):
    """Writes a task file whose topics are this test's own."""

    def make(kafka="", more="", **tables):
        more += f'\n[kafka]\nbootstrap_servers = "{broker.address}"\nlease_seconds = 3\n{kafka}'
        return write_task(tmp_path, f"t{uuid.uuid4().hex[:8]}", more=more, **tables)

    return make


@pytest.fixture
def make_service(broker, make_task):
    made = []

    def make(task_file=None, program=EPICAL, **tables):
        made.append(Service(broker, task_file or make_task(**tables), program))
        return made[-1]

    yield make
    for service in made:
        service.kill()
