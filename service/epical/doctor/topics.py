"""Whether a task's topics are fit for use, and its first events can be read."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any

from epical.doctor.finding import Finding, ok, problem, warning
from epical.doctor.registry import check_registry
from epical.errors import UsageError
from epical.events.absent import absent_fields
from epical.events.event import Event, Rejection
from epical.features.reader import EventBatch, EventReader
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.event_records import EventRecords
from epical.transport.kafka.events_topic import EventsTopic
from epical.transport.kafka.topic_setup import MAX_LAG, MAX_LAG_MS, TopicSetup
from epical.transport.kafka.topics import describe, first_records

SAMPLE_EVENTS = 200


def check_topics(admin: Any, clients: Clients, task: Task) -> Iterator[Finding]:
    describe(admin, task.topics, required=task.topics.of_one_process)
    topics, present, setup = task.topics, set(admin.list_topics()), TopicSetup(clients, admin, task.topics)
    absent = [name for name in topics.of_one_process if name not in present]
    faults = list(_absent_faults(setup, task, absent, present))
    faults += [(problem if fatal else warning)("topics", seen, mend) for fatal, seen, mend in setup.faults()]
    is_stopped = any(each.level == "problem" for each in faults)  # the cause may well be the same
    if not is_stopped and (fault := setup.provide_proofs(validate_only=True)):
        faults.append(warning("topics", fault.seen, fault.mend))
    has_state = topics.state in present and first_records(clients, topics.state, 1)
    if not has_state and topics.labels in present and first_records(clients, topics.labels, 1):
        seen = f"{topics.labels} holds labels, but {topics.state} holds no state"
        mend = f"Put back a backup, or start afresh by deleting {topics.labels} or renaming the task."
        faults.append(problem("topics", seen, mend))
    absent += [topics.proofs] * (topics.proofs not in present)
    to_come = f"`epical serve` will create {', '.join(absent)}" if absent else "all are there"
    yield from faults or [ok("topics", to_come)]
    yield from (registry := list(check_registry(task.kafka)))
    if topics.events in present and all(finding.level == "ok" for finding in registry):
        yield from _check_events(task, clients)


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


def _check_events(task: Task, clients: Clients) -> Iterator[Finding]:
    if not (records := first_records(clients, task.topics.events, SAMPLE_EVENTS)):
        yield ok("events", f"{task.topics.events} holds none yet; `epical feed` sends some")
        return
    topic = EventsTopic(clients, task.topics.events)
    reader = EventRecords(
        task, EventReader(task.input, task.hidden_fields, origins=task.web.image_origins), topic
    )
    events: list[Event] = []
    rejections: list[Rejection] = []
    for number, run in groupby(records, attrgetter("partition")):
        read = partial(reader.read, f"{topic.name}-{number}", list(run))
        inputs, stall = read()
        while stall and not stall.seconds:
            inputs, stall = read()
        if stall:
            yield problem("events", stall.problem, "Events wait until that is mended.")
            return
        for batch in inputs:
            if isinstance(batch, EventBatch):
                events += batch.events
                rejections += batch.rejections
    if readable := len(records) - len(rejections):
        yield ok("events", f"{readable} of the first {len(records)} can be read")
    details = {rejection.reason: rejection.detail for rejection in rejections}
    for reason, count in Counter(rejection.reason for rejection in rejections).items():
        yield (warning if events else problem)(
            "events",
            f"{count} of the first {len(records)} would be rejected as {reason}: {details[reason]}",
            "Send each event as one object, within the limits under [input]. See docs/topics.md.",
        )
    for sentence in absent_fields(task.input, events, task.oracles):
        yield warning("events", sentence, "Correct that key, unless later events have the field.")
