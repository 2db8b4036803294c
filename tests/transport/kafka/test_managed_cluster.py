"""A broker as a company or a cloud runs it: with Kafka's own authorizer, and limits on topic settings."""

import logging
import re
import uuid
from contextlib import closing

import pytest
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ConfigResource,
    ResourcePattern,
    ResourcePatternFilter,
    ResourceType,
)

from epical.doctor.broker import check_kafka
from epical.engine.messages import Effects, Records
from epical.engine.status import Proof
from epical.errors import EpicalError, UsageError
from epical.events.event import Rejection
from epical.features.build import build_reader
from epical.monitoring.vitals import Vitals
from epical.task.file import load_task
from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.events_topic import EventsTopic
from epical.transport.kafka.topic_setup import prepare_topics
from epical.transport.kafka.transport import KafkaTransport
from tests.support.commands import epical, eventually
from tests.support.kafka import Broker, missing_programs
from tests.support.manual import ROOT
from tests.support.servers import free_port
from tests.support.tickets import ticket_lines, write_task

pytestmark = [pytest.mark.kafka, pytest.mark.skipif(bool(missing_programs()), reason="needs Java and Maven")]

LAG = "max.compaction.lag.ms"
SIX_HOURS = "21600000"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    """Its plain listener may do anything. On the other one, the user `epical` has only its ACLs."""
    own = Broker(tmp_path_factory.mktemp("kafka"))
    own.add_managed_policy()
    own.login_address = f"127.0.0.1:{free_port()}"
    own.properties["listeners"] += f",SASL_PLAINTEXT://{own.login_address}"
    own.properties |= {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
        "SASL_PLAINTEXT:SASL_PLAINTEXT",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": "org.apache.kafka.common.security.plain."
        'PlainLoginModule required user_epical="secret";',
    }
    yield own.start()
    own.kill()


@pytest.fixture
def task_named(broker, tmp_path):
    def write(name, address=broker.address, keys=""):
        more = f'[kafka]\nbootstrap_servers = "{address}"\nlease_seconds = 3\n{keys}'
        return write_task(tmp_path, f"{name}{uuid.uuid4().hex[:8]}", more=more)

    return write


def prepare(task):
    prepare_topics(Clients(task.kafka), task.topics, task.topics)


def config_of(admin, topic):
    described = admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
    return {key: setting["value"] for key, setting in described["topic"][topic].items()}


def faults(task):
    return [finding for finding in check_kafka(task) if finding.level != "ok"]


def warnings(caplog):
    ours = (each for each in caplog.records if each.name.startswith("epical"))
    return [each.message for each in ours if each.levelno == logging.WARNING]


@pytest.mark.parametrize(
    ("service", "segment_mib", "lag"),
    [("plain", 16, SIX_HOURS), ("confluent", 50, SIX_HOURS), ("serverless", 1024, None)],
)
def test_topics_get_the_settings_that_the_cluster_accepts(service, segment_mib, lag, task_named, admin):
    task = load_task(task_named(service))
    assert [(each.level, LAG in each.seen) for each in faults(task)] == ([] if lag else [("warning", True)])
    assert task.topics.state not in admin.list_topics()
    prepare(task)
    for topic in task.topics.compacted:
        config = config_of(admin, topic)
        assert (config["cleanup.policy"], int(config["segment.bytes"])) == ("compact", segment_mib << 20)
        assert config[LAG] == (lag or str(2**63 - 1))
    own = admin.describe_configs([ConfigResource("TOPIC", task.topics.queries)])["topic"]
    assert own[task.topics.queries]["retention.ms"]["value"] == "604800000"


def test_a_refusal_that_leaves_no_way_is_found_by_the_doctor_too(task_named):
    task = load_task(task_named("uncompacted"))
    (fault,) = faults(task)
    assert fault.level == "problem"
    assert fault.seen == f"Kafka refuses to create {task.topics.labels}: cleanup.policy may not be compact"
    with pytest.raises(UsageError, match=re.escape(fault.seen)):
        prepare(task)


@pytest.mark.parametrize("service", ["plain", "serverless"])
def test_an_existing_topic_gets_a_compaction_limit_or_one_warning(service, task_named, admin, caplog):
    task = load_task(task_named(service))
    state = task.topics.state
    admin.create_topics({state: {"configs": {"cleanup.policy": "compact"}}}, wait_for_metadata=True)
    assert "can keep erased events" in faults(task)[0].seen
    prepare(task)
    prepare(task)
    assert (config_of(admin, state)[LAG] == SIX_HOURS) == (service == "plain")
    assert len([each for each in warnings(caplog) if each.startswith(state)]) == (service == "serverless")


def documented_acls(name):
    """The table in the manual, as (operation, kind, resource, whether only scale-out needs it)."""
    page = (ROOT / "docs/records.md").read_text()
    rows = re.findall(r"^\| (Topic|Group|Transactional id) \| (.*?) \| (.*?) \|(.*)\|$", page, re.MULTILINE)
    return [
        (operation, kind.lower(), resource.replace("NAME", name), "--role" in note)
        for kind, resources, operations, note in rows
        for resource in re.findall("`(.*?)`", resources)
        for operation in operations.split(", ")
    ]


@pytest.fixture
def locked_task(broker, task_named):
    login = 'security_protocol = "SASL_PLAINTEXT"\nsasl_username = "epical"\nsasl_password = "secret"'
    return task_named("locked", broker.login_address, login)


def allow_only(admin, acls):
    anything = ResourcePatternFilter(ResourceType.ANY, None, ACLResourcePatternType.ANY)
    everything = ACLFilter(None, None, ACLOperation.ANY, ACLPermissionType.ANY, anything)
    admin.delete_acls([everything])
    eventually(lambda: not admin.describe_acls(everything)[0])
    admin.create_acls(
        [
            ACL(
                "User:epical",
                "*",
                ACLOperation[operation.replace("Configs", "_configs").upper()],
                ACLPermissionType.ALLOW,
                ResourcePattern(ResourceType[kind.replace(" ", "_").upper()], name.replace("PARTITION", "0")),
            )
            for operation, kind, name, _ in acls
        ]
    )
    eventually(lambda: len(admin.describe_acls(everything)[0]) == len(acls))


def use_every_topic(broker, task):
    with closing(KafkaTransport(task, build_reader(task.input), Vitals())) as transport:
        transport.open()
        transport.seek(None)
        broker.send(task.topics.events, [(None, b"{}")])
        broker.send(task.topics.answers, [(None, b"{}")])
        eventually(lambda: transport.poll(10, 0.05))
        effects = Effects(labels=Records([{"id": "a"}]), rejections=[Rejection("b", "empty", "", b"")])
        effects.proofs.append(Proof(1, 10, 5, 0.01, "confirmed", None, 0, 0.0, 1))
        transport.commit(effects, {"key": b"value"})


def test_the_documented_acls_are_enough_for_every_role(broker, admin, locked_task, make_service):
    task, lines = load_task(locked_task), ticket_lines(20)
    acls = documented_acls(task.name)
    allow_only(admin, [each for each in acls if not each[3]])
    assert faults(task) == []
    main = make_service(locked_task).start()
    main.send("events", [b"no event", *lines[:10]])
    main.send("answers", [b"no answer"])
    main.reaches("events_total", 10)
    main.reaches("bad_answers_total", 1)
    assert main.records("queries")
    epical("export", "--task", locked_task)
    main.stop()

    allow_only(admin, acls)
    main.start("--role", "learner")
    scorer = make_service(locked_task).start("--role", "scorer")
    main.send("events", lines[10:])
    main.reaches("events_total", 20)
    assert "Trying again" not in main.log + scorer.log


@pytest.mark.parametrize(
    ("operation", "resource"),
    [
        ("Create", "topic NAME.state"),
        ("DescribeConfigs", "topic NAME.state"),
        ("Read", "topic NAME.state"),
        ("Read", "topic NAME.events"),
        ("Write", "topic NAME.rejected"),
        ("Read", "group epical.NAME.state"),
        ("Read", "group epical.NAME"),
        ("Write", "transactional id epical.NAME.state"),
    ],
)
def test_a_missing_acl_is_named(operation, resource, broker, admin, locked_task):
    task = load_task(locked_task)
    resource = resource.replace("NAME", task.name)
    acls = documented_acls(task.name)
    allow_only(admin, [each for each in acls if (each[0], " ".join(each[1:3])) != (operation, resource)])
    words = rf"ACLs do not allow {operation}( \(.*\))? on the {resource}(\. |$)"
    if resource.endswith(("events", "rejected")):
        words = words.replace(operation, f"({operation}|Describe)", 1)
    with pytest.raises(EpicalError, match=words):
        use_every_topic(broker, task)
    if resource.startswith("topic"):
        assert any(re.search(words, each.seen) for each in faults(task))


@pytest.mark.parametrize("allowed", [(), ("Create", "Read")], ids=["as released", "without Write"])
def test_the_service_goes_on_without_the_proofs_topic(allowed, broker, admin, locked_task, caplog):
    task = load_task(locked_task)
    acls = documented_acls(task.name)
    allow_only(admin, [each for each in acls if each[2] != task.topics.proofs or each[0] in allowed])
    for _ in range(2):
        use_every_topic(broker, task)
    (said,), (fault,) = warnings(caplog), [each for each in faults(task) if each.subject == "topics"]
    assert f"topic {task.topics.proofs}, so no proofs are written" in said
    assert (fault.level, f"{fault.seen}. {fault.mend}") == ("warning", said)


def test_a_cloud_event_without_data_waits_for_the_acl_that_tells_what_it_is(broker, admin, locked_task):
    task = load_task(locked_task)
    admin.create_topics([task.topics.events], wait_for_metadata=True)
    topic, acls = EventsTopic(Clients(task.kafka), task.topics.events), documented_acls(task.name)
    allow_only(admin, [each for each in acls if each[0] != "DescribeConfigs"])
    with pytest.raises(TransportError, match="allow DescribeConfigs"):
        topic.is_compacted()
    allow_only(admin, acls)
    assert not topic.is_compacted()


def test_on_several_brokers_new_topics_get_replicas_and_old_ones_are_named(broker, admin, task_named, caplog):
    """This one is last, since the cluster cannot be made smaller again."""
    task = load_task(task_named("plain"))
    options = {"configs": {"cleanup.policy": "compact", LAG: SIX_HOURS}}
    admin.create_topics({task.topics.state: options}, wait_for_metadata=True)
    for count in (2, 3, 4):
        broker.register_absent_broker(count)
    eventually(lambda: len(admin.describe_cluster()["brokers"]) == 4)
    prepare(task)
    replicas = {
        each["name"]: each["partitions"][0]["replica_nodes"] for each in admin.describe_topics(task.topics)
    }
    assert {name: len(nodes) for name, nodes in replicas.items()} == dict.fromkeys(task.topics, 3) | {
        task.topics.state: 1
    }
    (fault,) = faults(task)
    assert fault.seen.startswith(f"{task.topics.state} has a replication factor of 1")
    assert warnings(caplog) == [f"{fault.seen}. {fault.mend}"]
