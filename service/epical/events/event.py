"""An event on its way in: as a message, as an accepted event, or as a rejection."""

from typing import NamedTuple

REJECTION_REASONS = (
    "bad_change",
    "bad_encoding",
    "bad_id",
    "bad_image",
    "bad_json",
    "bad_row",
    "empty",
    "no_registry",
    "not_an_object",
    "not_data",
    "too_deep",
    "too_large",
    "too_many_features",
    "undecodable",
)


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
    """One of REJECTION_REASONS, fit for a metric's label."""
    detail: str
    original: bytes
