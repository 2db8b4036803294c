"""Whether a task's topics are fit for use, and its first events can be read."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from service.doctor.finding import Finding, ok, problem, warning
from service.errors import UsageError
from service.events.absent import absent_fields
from service.events.event import Message
from service.features.reader import EventReader
from service.task.schema import Task
from service.transport.kafka.clients import Clients
from service.transport.kafka.topic_setup import MAX_LAG, MAX_LAG_MS, TopicSetup
from service.transport.kafka.topics import describe, first_values

SAMPLE_EVENTS = 200


def check_topics(admin: Any, clients: Clients, task: Task) -> Iterator[Finding]:
    describe(admin, task.topics, required=task.topics.of_one_process)
    topics, present, setup = task.topics, set(admin.list_topics()), TopicSetup(clients, admin, task.topics)
    absent = [name for name in topics.of_one_process if name not in present]
    faults = list(_absent_faults(setup, task, absent, present))
    faults += [(problem if fatal else warning)("topics", seen, mend) for fatal, seen, mend in setup.faults()]
    has_state = topics.state in present and first_values(clients, topics.state, 1)
    if not has_state and topics.labels in present and first_values(clients, topics.labels, 1):
        seen = f"{topics.labels} holds labels, but {topics.state} holds no state"
        mend = f"Put back a backup, or start afresh by deleting {topics.labels} or renaming the task."
        faults.append(problem("topics", seen, mend))
    to_come = f"`epical serve` will create {', '.join(absent)}" if absent else "all are there"
    yield from faults or [ok("topics", to_come)]
    if topics.events in present:
        yield from _check_events(task, first_values(clients, topics.events, SAMPLE_EVENTS))


def _absent_faults(setup: TopicSetup, task: Task, absent: list[str], existing: set[str]) -> Iterator[Finding]:
    try:
        for name in absent:
            accepted = setup.create(name, validate_only=True)
            if name == task.topics.state and accepted.get(MAX_LAG) != MAX_LAG_MS:
                seen = f"the cluster refuses {MAX_LAG}={MAX_LAG_MS}, so {name} will keep erased events longer"
                yield warning("topics", seen, "If that matters, ask the cluster's owner to allow it.")
    except UsageError as error:
        yield problem("topics", str(error), "Correct kafka.partitions or replication_factor, or create it.")
    if (events := task.kafka.events_topic) and events in absent:
        near = "".join(f" Did you mean {name}?" for name in get_close_matches(events, existing, 1))
        yield warning(
            "topics",
            f"{events} does not exist, so `epical serve` would create it empty",
            f"Check kafka.events_topic.{near}",
        )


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
