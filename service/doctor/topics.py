"""Whether a task's topics are fit for use, and its first events can be read."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from difflib import get_close_matches
from itertools import islice
from typing import Any

from kafka.admin import ConfigResource

from service.doctor.finding import Finding, ok, problem, warning
from service.events.absent import absent_fields
from service.events.event import Message
from service.features.reader import EventReader
from service.task.schema import Task
from service.transport.kafka.clients import Clients
from service.transport.kafka.topics import read_topic

SAMPLE_EVENTS = 200


def check_topics(admin: Any, clients: Clients, task: Task, brokers: int) -> Iterator[Finding]:
    topics, existing = task.topics, set(admin.list_topics())
    present = [name for name in topics if name in existing]
    absent = [name for name in topics.of_one_process if name not in existing]
    faults = list(_absent_faults(task, absent, existing, brokers))
    private = [name for name in (topics.state, topics.model, topics.scorers) if name in present]
    if compacted := private + [topics.labels] * (topics.labels in present):
        faults += _policy_faults(admin, task, compacted)
    if ordered := private + [topics.referrals] * (topics.referrals in present):
        faults += _order_faults(admin, ordered)
    if topics.labels in present:
        has_state = topics.state in present and _first(clients, topics.state, 1)
        if not has_state and _first(clients, topics.labels, 1):
            faults.append(
                problem(
                    "topics",
                    f"{topics.labels} holds labels, but {topics.state} holds no state",
                    f"Put back a backup, or start afresh by deleting {topics.labels} or renaming the task.",
                )
            )
    to_come = f"`epical serve` will create {', '.join(absent)}" if absent else "all are there"
    yield from faults or [ok("topics", to_come)]
    if topics.events in present:
        yield from _check_events(task, _first(clients, topics.events, SAMPLE_EVENTS))


def _absent_faults(task: Task, absent: list[str], existing: set[str], brokers: int) -> Iterator[Finding]:
    if absent and (task.kafka.replication_factor or 1) > brokers:
        yield problem(
            "topics",
            f"kafka.replication_factor is {task.kafka.replication_factor}, "
            f"but the number of brokers is {brokers}",
            "Lower it, or leave it out.",
        )
    if (events := task.kafka.events_topic) and events in absent:
        near = "".join(f" Did you mean {name}?" for name in get_close_matches(events, existing, 1))
        yield warning(
            "topics",
            f"{events} does not exist, so `epical serve` would create it empty",
            f"Check kafka.events_topic.{near}",
        )


def _policy_faults(admin: Any, task: Task, compacted: list[str]) -> Iterator[Finding]:
    resources = [ConfigResource("TOPIC", name) for name in compacted]
    for name, config in admin.describe_configs(resources, config_filter="all")["topic"].items():
        fault = warning if name == task.topics.labels else problem
        if not config:  # how the client reports a refusal
            yield fault(
                "topics", f"the settings of {name} cannot be read", "Ask for DescribeConfigs on that topic."
            )
        elif (policy := config["cleanup.policy"]["value"]) != "compact":
            yield fault(
                "topics",
                f"{name} has cleanup.policy={policy}, so Kafka will delete its older records",
                f"Run: kafka-configs.sh --bootstrap-server {task.kafka.bootstrap_servers.replace(' ', '')} "
                f"--alter --topic {name} --add-config cleanup.policy=compact",
            )


def _order_faults(admin: Any, ordered: list[str]) -> Iterator[Finding]:
    for topic in admin.describe_topics(ordered):
        if (partitions := len(topic["partitions"])) > 1:
            yield problem(
                "topics",
                f"{topic['name']} has {partitions} partitions, but its records must stay in order",
                "If it is empty, delete it, and `epical serve` will create it with one.",
            )


def _first(clients: Clients, topic: str, count: int) -> list[bytes | None]:
    with closing(read_topic(clients, topic)) as records:
        return [value for _, value in islice(records, count)]


def _check_events(task: Task, values: list[bytes | None]) -> Iterator[Finding]:
    messages = [Message(value, str(number)) for number, value in enumerate(values) if value is not None]
    if not messages:
        yield ok("events", f"{task.topics.events} holds none yet; `epical feed` sends some")
        return
    batch = EventReader(task.input, task.hidden_fields).read(messages)
    if batch.events:
        yield ok("events", f"{len(batch.events)} of the first {len(messages)} can be read")
    details = {rejection.reason: rejection.detail for rejection in batch.rejections}
    for reason, count in Counter(rejection.reason for rejection in batch.rejections).items():
        yield (warning if batch.events else problem)(
            "events",
            f"{count} of the first {len(messages)} would be rejected as {reason}: {details[reason]}",
            "Send each event as one JSON object in UTF-8, within the limits under [input].",
        )
    for sentence in absent_fields(task.input, batch.events, task.oracles):
        yield warning("events", sentence, "Correct that key, unless later events have the field.")
