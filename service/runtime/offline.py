"""Changes the labelling page's state while the task is not running."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from service.errors import EpicalError
from service.runtime.adapter_state import AdapterState
from service.runtime.session import PAGE_PREFIX
from service.state.checksums import Checksums
from service.task.schema import Task
from service.transport.kafka.clients import Clients
from service.transport.kafka.topics import count_partitions, read_state
from service.transport.kafka.transport import state_lease, state_writer
from service.transport.sqlite_store import Output, SqliteStore


def edit_page_state(task: Task, folder: Path | None, edit: Callable[[AdapterState], None]) -> None:
    """In the state folder, or else on Kafka. It holds the lock that a running task would."""

    def edited(records: Mapping[str, bytes]) -> dict[str, bytes | None]:
        checksums = Checksums()
        edit(state := AdapterState(PAGE_PREFIX, checksums.open(records, task)))
        return checksums.seal(state.take_changes())

    if folder:
        SqliteStore(folder, task.name, writing=False).close()  # A mistyped folder is refused, not made.
        with closing(SqliteStore(folder, task.name, writing=True)) as store:
            store.commit(edited(store.read_state()), Output(b"", b""))
        return
    clients, topic = Clients(task.kafka), task.topics.state
    count_partitions(clients, topic)  # Likewise a topic that does not exist.
    with closing(state_lease(clients, task)) as lease:
        while (held := lease.partitions()) is None:
            time.sleep(0.05)
        if not held:
            raise EpicalError(f"{task.name} is being served; stop it, and every standby, first")
        with closing(state_writer(clients, task)) as writer:
            records = edited(read_state(clients, topic, as_writer=True))
            writer.commit(((topic, key.encode(), value) for key, value in records.items()), {})
