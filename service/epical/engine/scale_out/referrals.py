"""What scorers tell the learner, in the order of their events. Labels go by name: a task's may change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import orjson

from epical.engine.messages import Erasure
from epical.errors import StateError
from epical.events.event import Event
from epical.features.reader import EventBatch, EventReader

FORMAT = 1

ImputedRow = tuple[str, int, str, float, float]
"""Id, digest, label, reverting weight and sensitivity."""


@dataclass(slots=True)
class Imputed:
    """Events that got their label, and need nothing more."""

    audit_probability: float
    rows: list[ImputedRow] = field(default_factory=list)
    signs: list[tuple[float, float]] = field(default_factory=list)
    """Each row's novelty and suspicion."""
    cutoff: float = 0.0
    sampled: list[tuple[int, float, int]] = field(default_factory=list)
    """Each row whose clock may ring before that cutoff: its place, its unit clock and its event's size."""
    payloads: bytes = b""
    """Those events, one after another."""

    def sample(self) -> dict[int, tuple[float, Event]]:
        """By place: the clock and the event."""
        ends = accumulate(size for _, _, size in self.sampled)
        return {
            row: (clock, Event(self.rows[row][0], self.payloads[end - size : end], self.rows[row][1]))
            for (row, clock, size), end in zip(self.sampled, ends, strict=True)
        }


@dataclass(slots=True)
class Referred:
    """An event that is the learner's from now on."""

    event: Event
    guess: str | None = None
    """The label of its provisional record. None for an id seen before, which the scorer leaves alone."""
    audit: tuple[float, float, float, float] | None = None
    """If it was drawn for audit: the chance of that, and its confidence, reverting weight and sensitivity."""


@dataclass(slots=True)
class Progress:
    """Closes each of a scorer's commits."""

    partition: str
    offset: int
    duplicates: int
    rejections: dict[str, int]


Referral = Imputed | Referred | Progress | Erasure
_KINDS = {"imputed": Imputed, "referred": Referred, "progress": Progress, "erasure": Erasure}


@dataclass(frozen=True, slots=True)
class Referrals(EventBatch):
    """Its events are those of the `Referred` items."""

    items: list[Referral] = field(default_factory=list)
    sent_at: float = 0.0
    """When a scorer committed the first of them."""

    def event_ids(self) -> list[str]:
        imputed = (row[0] for item in self.items if isinstance(item, Imputed) for row in item.rows)
        return [*imputed, *(event.id for event in self.events)]


def pack_referral(referral: Referral) -> bytes:
    """A line of JSON, then any events as they came."""
    payload = b""
    if isinstance(referral, Referred):
        event, payload = referral.event, referral.event.payload
        referral = replace(referral, event=(event.id, event.digest))  # type: ignore[arg-type]
    elif isinstance(referral, Imputed):
        payload, referral = referral.payloads, replace(referral, payloads=None)  # type: ignore[arg-type]
    return orjson.dumps([FORMAT, type(referral).__name__.lower(), referral]) + b"\n" + payload


def read_referrals(records: Sequence[bytes | None], reader: EventReader, sent_at: float = 0.0) -> Referrals:
    items = [unpack_referral(record) for record in records]
    events = [item.event for item in items if isinstance(item, Referred)]
    return Referrals(reader.views(events), items=items, sent_at=sent_at)


def unpack_referral(record: bytes | None) -> Referral:
    header, _, payload = (record or b"").partition(b"\n")
    try:
        version, kind, fields = orjson.loads(header)
        if version != FORMAT:
            raise StateError(
                f"a scorer writes format {version!r:.20}, and this release reads format {FORMAT}"
            )
        if kind == "referred":
            fields["event"] = Event(fields["event"][0], payload, fields["event"][1])
        elif kind == "imputed":
            fields["payloads"] = payload
        referral: Referral = _KINDS[kind](**fields)
    except (ValueError, TypeError, LookupError):
        raise StateError("the referrals topic holds a record that no scorer wrote") from None
    return referral
