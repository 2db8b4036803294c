"""The labels in force, which the page may have changed, and whether the task file still fits them."""

from collections.abc import Generator

from epical.doctor.finding import Finding, ok, problem
from epical.errors import EpicalError, UsageError
from epical.runtime.stored import open_stored
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.topics import existing_topics, first_records


def check_labels(task: Task) -> Generator[Finding, None, Task]:
    """Return the task with those labels, as its oracles will get it."""
    clients, topic = Clients(task.kafka), task.topics.state
    try:
        if not (existing_topics(clients, [topic]) and first_records(clients, topic, 1)):
            return task
        with open_stored(task, None) as stored:
            in_force = stored.task
    except EpicalError as error:
        mend = "Correct the task file." if isinstance(error, UsageError) else "See docs/runbook.md."
        yield problem("state", str(error), f"`epical serve` would stop at this too. {mend}")
        return task
    if in_force.labels != task.labels:
        yield ok("state", f"the page has changed the labels, and {len(in_force.labels):,} are in force")
    return in_force
