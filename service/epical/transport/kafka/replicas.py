"""Who serves a task. Each replica describes itself in the name under which it holds its lease."""

import logging
import os
import re
import socket
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import orjson
from kafka.errors import CoordinatorNotAvailableError
from pydantic import SecretStr
from xxhash import xxh32_hexdigest

import oracle_adapters
from epical.background import in_background
from epical.errors import EpicalError
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients

Role = Literal["single", "learner", "scorer"]
COMMAND = "command"
"""The name of one that takes the lease only to edit the state."""

_UNTOLD = "0.2.0 or earlier"
_MEMBER = re.compile(r"epical-\d+(?:-(single|learner|scorer)-([^-]+)-(\w+)-(\d+)-(.*))?")
_OWN_TABLES = {"kafka", "monitoring", "web"}
"""Each replica may reach the brokers, and be reached, in its own way."""
_AS_STARTED = {"single": "without --role", "learner": "with --role learner", "scorer": "with --role scorer"}

log = logging.getLogger(__name__)


class Replica(NamedTuple):
    role: str
    release: str
    task: str
    process: str
    host: str

    @classmethod
    def here(cls, task: Task, role: Role) -> Self:
        # A container's host name is its id, which says nothing to a reader.
        names = os.environ.get("EPICAL_STACK_SERVICE"), socket.gethostname()
        host = re.sub(r"[^\w.-]", "_", ".".join(filter(None, names)), flags=re.ASCII)
        return cls(role, release(), task_digest(task), str(os.getpid()), host)

    @property
    def lease_name(self) -> str:
        return "-".join(self)

    def __str__(self) -> str:
        return f"{self.host} (process {self.process})" if self.process else f"the replica at {self.host}"


@cache
def release() -> str:
    """With a digest of the source, since a clone's version stays the same over many commits."""
    folders = Path(__file__).parents[2], Path(oracle_adapters.__file__).parent
    digests = sorted(
        xxh32_hexdigest(file.read_bytes().replace(b"\r\n", b"\n"))
        for folder in folders
        for file in folder.rglob("*.py")
    )
    return f"{version('epical')}+{xxh32_hexdigest(''.join(digests).encode())}"


def task_digest(task: Task) -> str:
    """The same on every machine, so it leaves out paths, addresses and secrets."""

    def shared(value: Any) -> Any:
        match value:
            case dict():
                return {key: shared(each) for key, each in value.items() if not str(key).endswith("url")}
            case list() | tuple():
                return list(map(shared, value))
            case set() | frozenset():
                return sorted(value)
            case Path() | SecretStr():
                return None
        return value

    keys = shared(task.model_dump(exclude=_OWN_TABLES))
    for key in ("embeddings", "image_encoder"):  # Either may be a folder.
        keys["input"][key] = Path(keys["input"][key] or "").name
    return xxh32_hexdigest(orjson.dumps(keys, str, orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS))


def read_replicas(clients: Clients, admin: Any, task: Task) -> list[Replica]:
    """The oldest first. A scorer is among them only once it has a model that it can use."""

    def members(topic: str) -> list[Replica]:
        with clients.guarded("list the replicas", group=(group := f"epical.{topic}")):
            try:
                described = admin.describe_groups([group])[group]["members"]
            except CoordinatorNotAvailableError:  # A cluster has none until its first group is used.
                return []
        return [
            Replica(*told.groups()) if told[1] else Replica("", _UNTOLD, "", "", address.lstrip("/"))
            for name, address in sorted((each["client_id"], each["client_host"]) for each in described)
            if (told := _MEMBER.fullmatch(name))
        ]

    found = members(task.topics.state)
    # A task with no scorers needs no ACL for their group.
    return found + members(task.topics.scorers) if any(each.role == "learner" for each in found) else found


def disagreements(replicas: Sequence[Replica]) -> Iterator[str]:
    """A sentence for each replica that differs from most of the others, or in a tie from the oldest."""
    kinds = Counter(map(_kind, replicas))
    for replica in replicas:
        usual = max(replicas, key=lambda each: kinds[_kind(each)])
        if replica.release != usual.release:
            yield f"{replica} runs release {replica.release}, but {usual} runs {usual.release}"
        elif replica.task != usual.task:
            yield f"{replica} runs another task than {usual}"
        elif _kind(replica) != _kind(usual):
            yield f"{replica} runs {_AS_STARTED[replica.role]}, but {usual} {_AS_STARTED[usual.role]}"


def _kind(replica: Replica) -> tuple[str, str, bool]:
    return replica.release, replica.task, replica.role == "single"


@contextmanager
def naming_odd_replicas(task: Task, own: Replica) -> Iterator[None]:
    """Log each disagreement once. The first look comes when a predecessor's lease has ended."""
    clients, has_ended, said = Clients(task.kafka), threading.Event(), set[str]()

    def look(admin: Any) -> None:
        others = read_replicas(clients, admin, task)
        found = set(disagreements(others if own in others else [*others, own]))
        for sentence in sorted(found - said):
            log.warning("Replicas differ: %s. Start them all alike", sentence)
        said.intersection_update(found)
        said.update(found)

    def watch() -> None:
        while not has_ended.wait(task.kafka.lease_seconds):
            # The stream itself reports a broker that is away.
            with suppress(EpicalError), clients.guarded("connect"), clients.admin() as admin:
                look(admin)
                while not has_ended.wait(task.kafka.lease_seconds):
                    look(admin)

    in_background(watch, "replicas")
    try:
        yield
    finally:
        has_ended.set()
