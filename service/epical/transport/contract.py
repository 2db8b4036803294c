"""What the runtime needs from files or Kafka."""

from collections.abc import Mapping
from typing import Protocol

from epical.engine.messages import Effects, Input
from epical.engine.pool_rows import PoolRows
from epical.errors import EpicalError
from epical.features.reader import EventReader
from epical.state.table import StateTable
from epical.task.schema import Task
from epical.transport.past import Past

POSITION_KEY = "transport/position"


class TransportError(EpicalError):
    """A failure that may pass. The runtime drops its memory, backs off and restores."""


class Transport(Protocol):
    """Called from one thread: `open`, `seek`, then `poll` and `commit` in turn, then `close`; and again."""

    keeps_state: bool
    finite: bool
    """The input has an end and nothing is urgent, so it waits whenever the oracles' queue is full."""
    exhausted: bool
    is_whole: bool
    """All of the input is at hand, so it can be taken as a pool."""
    keeps_all_ids: bool
    """No id need be forgotten, as the input cannot go on for ever or all its records are stored anyway."""
    can_reread: bool
    """Its `past` has the events and their records, unless some have gone since."""

    @property
    def pool_rows(self) -> PoolRows | None:
        """Once it is open."""

    def open(self) -> StateTable:
        """Become the only writer, and return the committed state. A standby waits here for its lease."""

    def seek(self, position: bytes | None) -> None:
        """Go to what `position` returned for the last commit, or to the start."""

    def adopt(self, task: Task) -> None:
        """A new core begins, with the labels in force: after `seek`, and whenever they change."""

    def past(self, task: Task, reader: EventReader, stored: Mapping[str, bytes]) -> Past | None:
        """For second passes, after `seek`. Without one, they wait."""

    def poll(self, limit: int, wait_seconds: float) -> list[Input]:
        """The next inputs, with at most `limit` events among them."""

    def position(self) -> bytes:
        """Where the input stands after the last poll."""

    def commit(self, effects: Effects, records: Mapping[str, bytes | None]) -> None:
        """Make the effects and the table durable together. `records` are its changes; None deletes one."""

    def close(self) -> None:
        """Let go of everything, even after a failure."""
