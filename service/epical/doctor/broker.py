"""Follows a client's way to Kafka step by step, since the client reports each failure as a time-out."""

import socket
from collections.abc import Iterator
from typing import Any

from kafka.admin import ConfigResource

from epical.doctor.finding import Finding, ok, problem, warning
from epical.doctor.replicas import check_replicas
from epical.doctor.topics import check_topics
from epical.errors import EpicalError, UsageError
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients, MissingAclError
from epical.transport.kafka.internals import advertised_addresses
from epical.transport.kafka.topic_setup import ASK_FOR_ACLS
from epical.transport.kafka.tuning import TUNING

# Kafka makes each on first use. With too few brokers for its copies, it keeps clients waiting for ever.
INTERNAL_TOPICS = {
    "__transaction_state": "transaction.state.log.replication.factor",
    "__consumer_offsets": "offsets.topic.replication.factor",
}


def check_kafka(task: Task) -> Iterator[Finding]:
    failures = {address: why for address in task.kafka.addresses if (why := _unreachable(address))}
    none_answers = failures.keys() == set(task.kafka.addresses)
    for address, why in failures.items():
        yield (problem if none_answers else warning)(
            "broker",
            f"nothing answers at {address}: {why}",
            "Start the broker, or correct kafka.bootstrap_servers. In a container, localhost is the "
            "container itself.",
        )
    if none_answers:
        return
    try:
        clients = Clients(task.kafka)
        with clients.watched("connect", clients.admin) as admin, clients.guarded("look"):
            yield ok("broker", f"connected to {task.kafka.bootstrap_servers}")
            yield from _check_cluster(admin, clients, task)
    except MissingAclError as error:
        yield problem("ACLs", str(error), ASK_FOR_ACLS)
    except UsageError as error:
        yield problem("broker", str(error), "Correct that key under [kafka].")
    except EpicalError as error:
        yield problem("broker", str(error), _mend(str(error), task.kafka.security_protocol))


def _check_cluster(admin: Any, clients: Clients, task: Task) -> Iterator[Finding]:
    brokers, reached = advertised_addresses(admin), True
    for node, address in sorted(brokers.items()):
        if why := _unreachable(address):
            reached = False
            yield problem(
                "advertised address",
                f"broker {node} sends clients on to {address}, where nothing answers: {why}",
                "Set the broker's advertised.listeners to an address that works from here, or connect to "
                "the listener that is meant for this network.",
            )
        else:
            yield ok("advertised address", f"broker {node} answers at {address}")
    if reached:
        yield from (faults := list(_check_transactions(admin, brokers)))
        yield from _check_release(admin, brokers)
        yield from check_topics(admin, clients, task)
        if not faults and task.topics.state in admin.list_topics():
            yield from check_replicas(admin, clients, task)


def _check_transactions(admin: Any, brokers: dict[int, str]) -> Iterator[Finding]:
    topics, node = admin.list_topics(), str(min(brokers))
    if not (keys := [key for topic, key in INTERNAL_TOPICS.items() if topic not in topics]):
        return
    described = admin.describe_configs([ConfigResource("BROKER", node)], config_filter="all")
    for key, setting in described["broker"][node].items():
        if key in keys and int(setting["value"]) > len(brokers):
            yield problem(
                "transactions",
                f"{key} is {setting['value']}, but the number of brokers is {len(brokers)}",
                f"Set it to {len(brokers)} on the broker, with a minimum ISR no higher, and restart it.",
            )


def _check_release(admin: Any, brokers: dict[int, str]) -> Iterator[Finding]:
    if len(brokers) == 1 and admin.get_broker_version_data(min(brokers)).broker_version >= (4, 3):
        yield warning(
            "transactions",
            "the only broker runs Kafka 4.3 or later, where a restart can leave a transaction hanging",
            "Use Kafka 4.2 or a release that fixes KAFKA-20734, or stop Epical before the broker. "
            "See docs/operations.md.",
        )


def _unreachable(address: str) -> str | None:
    host, _, port = address.rpartition(":")
    if int(port) > 65535:
        return "there is no such port"
    try:
        socket.create_connection((host.strip("[]"), int(port)), TUNING.connect_seconds).close()
    except (OSError, UnicodeError) as error:
        return getattr(error, "strerror", None) or str(error)
    return None


def _mend(error: str, protocol: str) -> str:
    if "sasl_oauth_token_url" in error:
        return "Check that URL, the client id in kafka.sasl_username, and the client secret."
    if "sign in to MSK" in error:
        return "Give the process AWS credentials, as you would the AWS CLI."
    if "certificate" in error:
        return "Set kafka.ssl_ca_file, and use a host name that is on the broker's certificate."
    # The client often reports a refused login as a time-out.
    login = "Check kafka.sasl_mechanism, sasl_username and the password. " * protocol.startswith("SASL")
    return f"{login}Check that this port is Kafka's, and that kafka.security_protocol, now {protocol}, fits."
