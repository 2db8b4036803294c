"""An event on its way in: as a message, as an accepted event, or as a rejection."""

from dataclasses import dataclass, field
from typing import NamedTuple

from service.features.vectors import Vectors


class Message(NamedTuple):
    payload: bytes
    """JSON, if all is well."""
    origin: str
    """Topic-partition-offset or the row number: the id of an event that has none."""


class Event(NamedTuple):
    id: str
    payload: bytes
    """The whole JSON object, hidden fields included."""
    digest: int
    """63 bits that are equal for equal content, whatever the id, hidden fields, key order or spacing."""


class Rejection(NamedTuple):
    origin: str
    reason: str
    """One of a fixed few, fit for a metric's label."""
    detail: str
    original: bytes


@dataclass(frozen=True, slots=True)
class EventBatch:
    events: list[Event]
    vectors: Vectors
    """One row for each event."""
    rejections: list[Rejection] = field(default_factory=list)
