"""Copies a task's state out of Kafka, and back. A backup has a line of JSON for each sealed record."""

import time
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing

import orjson

from service.errors import EpicalError, StateError, UsageError
from service.state.checksums import Checksums
from service.task.schema import Task
from service.transport.contract import POSITION_KEY
from service.transport.kafka.clients import Clients
from service.transport.kafka.position import Position
from service.transport.kafka.topic_setup import prepare_topics
from service.transport.kafka.topics import existing_topics, ids_of, read_state
from service.transport.kafka.transport import state_lease, state_writer


def backup_lines(records: Mapping[str, bytes]) -> Iterator[bytes]:
    for key, value in records.items():
        yield orjson.dumps({"key": key, "base64": b64encode(value).decode()}) + b"\n"


def read_backup(lines: Iterable[str | bytes]) -> dict[str, bytes]:
    records = {}
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                fields = orjson.loads(line)
                records[str(fields["key"])] = b64decode(fields["base64"], validate=True)
            except (ValueError, TypeError, LookupError):
                raise UsageError(f"line {number} is not from `epical export --format state`") from None
    try:
        if not Checksums().open(records):
            raise UsageError("the backup is empty")
    except StateError as error:
        raise UsageError(f"this backup cannot be used: {str(error).split('. ')[0]}") from None
    return records


def restore_state(
    task: Task, records: Mapping[str, bytes], *, replace: bool, keep_offsets: bool | None
) -> None:
    """In one transaction, and under the lease, so that no `serve` starts on half a state."""
    clients, topic = Clients(task.kafka), task.topics.state
    checksums = Checksums()
    position = Position.parse(checksums.open(records, task).get(POSITION_KEY))
    if keep_offsets:
        position.topic_ids = {}
    for name, topic_id in ids_of(existing_topics(clients, task.topics.inputs)).items():
        if keep_offsets is None and position.topic_ids.get(name, topic_id) != topic_id:
            raise UsageError(
                f"{name} is another topic than when the backup was made. If it is a copy with the same "
                "offsets, add --keep-offsets. To read it from its beginning, add --reset-offsets."
            )
    prepare_topics(clients, task.topics, [topic])
    with closing(state_lease(clients, task)) as lease:
        while (held := lease.partitions()) is None:
            time.sleep(0.05)
        if not held:
            raise EpicalError(f"{task.name} is being served; stop it, and every standby, before restoring")
        with closing(state_writer(clients, task)) as writer:
            present = read_state(clients, topic, as_writer=True)
            if present and not replace:
                raise UsageError(f"{topic} holds state. To lose what is newer than the backup, add --replace")
            changes = dict.fromkeys(present) | dict(records)
            if keep_offsets:
                changes |= checksums.seal({POSITION_KEY: orjson.dumps(position)})
            writer.commit(((topic, key.encode(), value) for key, value in changes.items()), {})
