"""What the broker's cleaner leaves behind can still be read."""

import struct
import uuid
from contextlib import closing, suppress

import pytest

from epical.features.build import build_reader
from epical.runtime.scorer.model_reader import ModelReader
from epical.task.kafka import KafkaSettings
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.events_topic import EventsTopic
from epical.transport.kafka.topics import read_state
from tests.support.commands import eventually
from tests.support.kafka import EAGER_COMPACTION
from tests.support.topics import make_task

_CONTROL_BATCH = 0x20


def has_empty_marker(broker, topic):
    """No client shows markers, so this reads the broker's own files."""
    for segment in (broker.folder / "data" / f"{topic}-0").glob("*.log"):
        with suppress(FileNotFoundError, struct.error):  # the cleaner and the producer are at work
            log, at = segment.read_bytes(), 0
            while at < len(log):
                length, attributes, count = struct.unpack_from(">8xi9xh34xi", log, at)
                if attributes & _CONTROL_BATCH and not count:
                    return True
                at += 12 + length
    return False


@pytest.mark.kafka
def test_a_topic_is_read_after_the_cleaner_has_emptied_a_dead_writer_s_marker(broker, admin):
    name = f"t{uuid.uuid4().hex[:8]}"
    task = make_task(name=name, kafka={"bootstrap_servers": broker.address})
    topic, clients = task.topics.model, Clients(task.kafka)
    configs = EAGER_COMPACTION | {"segment.ms": "200", "delete.retention.ms": "1"}
    admin.create_topics({topic: {"configs": configs}}, wait_for_metadata=True)
    broker.send(topic, [(b"kept", b"before")])
    dead, successor = clients.producer(name), clients.producer(name)
    dead.init_transactions()
    dead.begin_transaction()
    dead.send(topic, b"aborted", b"kept").get(timeout=60)
    successor.init_transactions()

    def is_cleaned():
        broker.send(topic, [(b"roll", b"after")])
        return has_empty_marker(broker, topic)

    eventually(is_cleaned)
    clients.discard(dead)
    successor.close()
    assert read_state(clients, topic, as_writer=True) == {"kept": b"before", "roll": b"after"}
    with closing(ModelReader(clients, task, build_reader(task.input))) as model:
        model.catch_up()
        assert "waiting for" in model.why_unusable


@pytest.mark.kafka
@pytest.mark.parametrize(("policy", "expected"), [("delete", False), ("compact,delete", True)])
def test_the_broker_tells_whether_the_events_topic_is_compacted(broker, admin, policy, expected):
    name = f"t{uuid.uuid4().hex[:8]}"
    admin.create_topics({name: {"configs": {"cleanup.policy": policy}}}, wait_for_metadata=True)
    clients = Clients(KafkaSettings(bootstrap_servers=broker.address))
    assert EventsTopic(clients, name).is_compacted() is expected
