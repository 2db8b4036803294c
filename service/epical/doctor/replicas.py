"""Whether the processes that serve a task agree with each other, and with its file."""

from collections.abc import Iterator
from typing import Any

from epical.doctor.finding import Finding, ok, problem, warning
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.replicas import disagreements, read_replicas, release, task_digest

_RESTART = (
    "Start every replica with the same release, task and shape. In the Compose stack, put EPICAL_STANDBY and "
    "EPICAL_SCORERS in .env, and run `docker compose up -d`."
)


def check_replicas(admin: Any, clients: Clients, task: Task) -> Iterator[Finding]:
    if not (replicas := read_replicas(clients, admin, task)):
        return
    if sentences := list(disagreements(replicas)):
        yield from (problem("replicas", sentence, _RESTART) for sentence in sentences)
        return
    first, names = replicas[0], ", ".join(map(str, replicas))
    # Another release may have other keys, and so another digest of the same file.
    if first.release == release() and first.task != task_digest(task):
        yield warning(
            "replicas",
            f"{names}: not running the task as it is here",
            "After an edit, restart them, or run `docker compose up -d`. Variables that set keys count too.",
        )
    else:
        yield ok("replicas", f"{names}: release {first.release}")
