"""Follows the demo's status: two curves over the whole run, and its turning points in words."""

from itertools import pairwise
from typing import NamedTuple

from epical.engine.status import Status

MAX_POINTS = 2000
_LABELS = "It starts to label the tickets that it is sure of."


class Point(NamedTuple):
    events: int
    asked_events: int
    b_t: float


class Story:
    def __init__(self) -> None:
        self.status: Status | None = None
        self.points = [Point(0, 0, 0.0)]
        self.moments: dict[str, int] = {}
        """What has happened, and at which event."""
        self._highest_b_t = 0.0

    def has_begun_to_label(self) -> bool:
        return _LABELS in self.moments

    def follow(self, status: Status) -> list[str]:
        """Take in a status, and return what is new."""
        self.status = status
        if status.events > self.points[-1].events + status.events // MAX_POINTS:
            self.points.append(Point(status.events, status.asked_events, status.b_t))
            if len(self.points) > MAX_POINTS:
                del self.points[1:-1:2]
        self._highest_b_t = max(self._highest_b_t, status.b_t)
        happened = {
            "The model knows nothing yet, so it asks.": True,
            _LABELS: status.current.get("imputed"),
            'Gift vouchers appear. The oracle says "I don\'t know", and b_t rises.': status.abstentions,
            "Epiphany: the oracle decides who handles gift vouchers.": status.epiphanies,
            "The abstentions have ended, and b_t has halved.": 2 * status.b_t < self._highest_b_t,
            "Proof: a random sample of the model's labels confirms the target.": any(
                proof.verdict == "confirmed" for proof in status.proofs
            ),
        }
        new = [moment for moment, is_so in happened.items() if is_so and moment not in self.moments]
        self.moments |= dict.fromkeys(new, status.events)
        return new

    def curves(self, columns: int) -> tuple[list[float], list[float]]:
        """The share of events asked about, and b_t, in at most this many equal stretches of the run."""
        end = self.points[-1].events
        last_of_stretch = {(point.events * columns - 1) // end: point for point in self.points[1:]}
        edges = [self.points[0], *last_of_stretch.values()]
        asked = [(b.asked_events - a.asked_events) / (b.events - a.events) for a, b in pairwise(edges)]
        return asked, [point.b_t for point in edges[1:]]
