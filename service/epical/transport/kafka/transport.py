"""Commits outputs, state and input offsets in one Kafka transaction."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from epical.engine.messages import Effects, Input
from epical.errors import EpicalError, StateError
from epical.events.event import Rejection
from epical.features.reader import EventReader
from epical.monitoring.vitals import Vitals
from epical.state.table import StateTable
from epical.task.schema import Task
from epical.transport.contract import POSITION_KEY, TransportError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.handover import fence_scorers
from epical.transport.kafka.inputs import Inputs
from epical.transport.kafka.internals import Record
from epical.transport.kafka.lease import Lease
from epical.transport.kafka.outputs import output_records
from epical.transport.kafka.past import KafkaPast, Trail
from epical.transport.kafka.position import MODEL_POSITION_KEY, Position
from epical.transport.kafka.proofs_topic import corrections, proof_record
from epical.transport.kafka.replicas import COMMAND, Replica
from epical.transport.kafka.start import starting_position
from epical.transport.kafka.state_copy import StateCopy
from epical.transport.kafka.topic_setup import prepare_proofs_topic, prepare_topics
from epical.transport.kafka.topics import existing_topics, first_records, ids_of, read_state
from epical.transport.kafka.tuning import TUNING
from epical.transport.kafka.writer import Writer

log = logging.getLogger(__name__)


class KafkaTransport:
    keeps_state = can_reread = True
    finite = False
    exhausted = False
    is_whole = keeps_all_ids = False
    pool_rows = None

    _lease: Lease
    _writer: Writer
    _inputs: Inputs
    _table: StateTable
    _writes_proofs: bool

    def __init__(
        self,
        task: Task,
        reader: EventReader,
        vitals: Vitals,
        stopping: Callable[[], bool] = lambda: False,
        scaled: bool = False,
    ):
        """`stopping` ends a standby's wait. `scaled` is for a learner that has scorers."""
        self._task, self._reader, self._vitals = task, reader, vitals
        self._stopping, self._scaled = stopping, scaled
        self._name = Replica.here(task, "learner" if scaled else "single").lease_name
        self._topics = task.topics
        self._clients = Clients(task.kafka)
        self._copy = StateCopy(self._clients, task.topics.state, task.kafka.state_file)
        self._opened = ExitStack()
        self._outdated: list[tuple[str, str]] = []

    def open(self) -> StateTable:
        clients, topics = self._clients, self._topics
        prepare_topics(clients, topics, topics.of_scale_out if self._scaled else topics.of_one_process)
        self._lease = self._opened.enter_context(closing(state_lease(clients, self._task, self._name)))
        self._await_lease()
        self._writer = self._opened.enter_context(closing(state_writer(clients, self._task)))
        records = self._table = self._copy.read(as_writer=True)
        # Labels without state mean that the state was lost, and that starting afresh would repeat them.
        was_lost = records.is_empty and first_records(clients, topics.labels, 1)
        # If a successor has written meanwhile, compaction may have thinned what was read.
        self._require_lease()
        if was_lost:
            raise StateError(
                f"{topics.state} is empty although {topics.labels} holds labels, so the state was lost. "
                f"Restore a backup, or start afresh by deleting {topics.labels} or renaming the task."
            )
        return records

    def seek(self, position: bytes | None) -> None:
        clients, topics = self._clients, self._topics
        existing = existing_topics(clients, topics)
        self._inputs = Inputs(clients, self._task, self._reader, self._vitals, self._scaled)
        self._opened.callback(self._inputs.close)
        start = Position.parse(position) if position else starting_position(clients, topics.events)
        self._inputs.seek(start, ids_of(existing))
        self._compacted, self._roll_at = [name for name in topics.compacted if name in existing], 0.0
        if not self._scaled and {topics.referrals, topics.model} <= existing.keys():
            fence_scorers(clients, self._task, self._writer, self._inputs.saved)
        self._writes_proofs = prepare_proofs_topic(clients, topics)
        if self._writes_proofs and (changed := list(corrections(clients, topics.proofs, self._table))):
            self._writer.commit(changed, {})
        stream = topics.referrals if self._scaled else topics.events
        log.info("%s %s", "Resuming" if position else "Starting on", stream)

    def adopt(self, task: Task) -> None:
        self._task, clients, topics = task, self._clients, self._topics
        # A record that is not written again could hold an erased event for ever.
        self._outdated = [
            (topic, key)
            for topic in ([topics.model] if self._scaled else set(self._compacted) - {topics.state})
            for key in read_state(clients, topic, as_writer=True)
        ]

    def past(self, task: Task, reader: EventReader, stored: Mapping[str, bytes]) -> KafkaPast:
        past = KafkaPast(self._clients, task, reader, self._inputs.reached, trail := Trail(stored))
        if POSITION_KEY not in stored:
            trail.begin(past.ends())
        return past

    def poll(self, limit: int, wait_seconds: float) -> list[Input]:
        self._require_lease()
        if time.monotonic() >= self._roll_at:
            # Kafka compacts only closed segments, and closes one only when something more is written.
            self._writer.commit([(topic, b"roll", None) for topic in self._compacted], {})
            self._roll_at = time.monotonic() + TUNING.segment_roll_seconds
        return self._inputs.poll(limit, wait_seconds)

    def position(self) -> bytes:
        return self._inputs.position()

    def commit(self, effects: Effects, records: Mapping[str, bytes | None]) -> None:
        self._require_lease()
        self._writer.commit(self._outgoing(effects, records), self._inputs.cursor.offsets)
        self._copy.commit(len(records))
        self._vitals.bad_answers += len(self._inputs.bad_answers)
        self._inputs.bad_answers = []

    def close(self) -> None:
        self._opened.close()

    def _outgoing(self, effects: Effects, records: Mapping[str, bytes | None]) -> Iterator[Record]:
        topics, inputs = self._topics, self._inputs
        refused = [
            Rejection(message.origin, refusal.reason, refusal.detail, message.payload)
            for refusal in effects.refusals
            if (message := inputs.answers.get(id(refusal.input)))
        ]
        yield from output_records(self._task, effects, inputs.bad_answers + refused)
        if self._writes_proofs:
            yield from (proof_record(topics.proofs, proof) for proof in effects.proofs)
        if effects.broadcasts or not self._scaled:
            # Deletions go first, since scorers check the model when they reach the last broadcast.
            written = {MODEL_POSITION_KEY, *dict(effects.broadcasts)} if self._scaled else set()
            yield from ((topic, key.encode(), None) for topic, key in self._outdated if key not in written)
            self._outdated = []
        if effects.broadcasts:
            yield topics.model, MODEL_POSITION_KEY.encode(), inputs.position()
            yield from ((topics.model, key.encode(), value) for key, value in effects.broadcasts)
        yield from ((topics.state, key.encode(), value) for key, value in records.items())

    def _await_lease(self) -> None:
        vitals, follow_at = self._vitals, 0.0
        try:
            while not (held := self._lease.partitions()):
                if self._stopping():
                    raise TransportError("stopped before it had the lease")
                if held is not None and not vitals.standby:
                    log.info("Standing by: another process serves %s", self._task.name)
                    vitals.standby, vitals.problem = True, None
                elif vitals.standby and time.monotonic() >= follow_at:
                    is_ready = self._copy.follow()
                    follow_at = time.monotonic() + (
                        TUNING.follow_seconds if is_ready else TUNING.refollow_seconds
                    )
                time.sleep(0.05)
        finally:
            vitals.standby, vitals.problem = False, vitals.problem or "restoring"
            vitals.restoring_since = time.monotonic()

    def _require_lease(self) -> None:
        if not self._lease.partitions():
            raise TransportError("another process has taken over")


def state_lease(clients: Clients, task: Task, name: str = COMMAND) -> Lease:
    return Lease(clients, f"epical.{task.topics.state}", task.topics.state, name)


def state_writer(clients: Clients, task: Task) -> Writer:
    return Writer(clients, task.topics.state, f"epical.{task.name}")


@contextmanager
def copied_state(clients: Clients, topic: str, *, as_writer: bool) -> Iterator[StateTable]:
    """`read_state` for a topic that may not fit in memory."""
    with closing(StateCopy(clients, topic)) as copy:
        yield copy.read(as_writer=as_writer)


def edit_state(
    clients: Clients, task: Task, edit: Callable[[StateTable], Mapping[str, bytes | None]]
) -> None:
    """Commit `edit(records)` in one transaction and under the lease, so no `serve` starts on half a state."""
    with closing(state_lease(clients, task)) as lease:
        while (held := lease.partitions()) is None:
            time.sleep(0.05)
        if not held:
            raise EpicalError(f"{task.name} is being served; stop it, and every standby, first")
        with (
            closing(state_writer(clients, task)) as writer,
            copied_state(clients, task.topics.state, as_writer=True) as records,
        ):
            changes = edit(records)
            writer.commit(((task.topics.state, key.encode(), value) for key, value in changes.items()), {})
