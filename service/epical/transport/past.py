"""What a second pass needs from files or Kafka: the label records, and the events that were read before."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from epical.engine.messages import Moment, Places
from epical.features.reader import EventBatch
from epical.state.codec import Changes

Size = Callable[[], int]
"""How many items the next chunk may have."""


class Chunk(NamedTuple):
    part: str
    """A partition or a file."""
    reached: int
    batches: list[EventBatch]
    """One at most, so that a single commit takes its events together with the place."""


class Past(Protocol):
    """Its iterators never wait long. While nothing has come, they yield empty chunks."""

    has_records: bool

    def ends(self) -> Places:
        """How far the input has been read."""

    def starts(self, since: Moment) -> Places:
        """Places that were read before that moment."""

    def records(self, since: Moment, size: Size) -> Iterator[list[bytes | str]]:
        """Every label record from then until now. An erasure is the bare id."""

    def events(self, start: Places, end: Places | None, size: Size) -> Iterator[Chunk]:
        """Without an end, to the last event that there is."""

    def has_lost(self, start: Places) -> bool:
        """Whether any events from there on are gone."""

    def may_be_outdated(self, part: str) -> bool:
        """Whether an input that is gone may have edited its events."""

    def changes(self, now: float) -> Changes:
        """State records of its own, for the next commit."""

    def close(self) -> None:
        """Let go of what a pass has opened. It can be used again."""
