"""Where a stream's periods stand.

Each unchecked label belongs to the period that was open when it was published. One period is open, and takes
the new labels. The one before it is closed, and is being proved or has been. Earlier ones are only a sum.
"""

from dataclasses import dataclass, field
from math import ceil, exp, sqrt

import numpy as np

from epical.arrays import Floats
from epical.control.proof import CLOCK_RATES
from epical.control.risk import BINS
from epical.engine.messages import Moment
from epical.engine.pool_progress import Question
from epical.engine.status import Obstacle, Proof
from epical.parameters import PERIOD
from epical.randomness import RandomStream

EVERY_CLOCK = 1e30


@dataclass(slots=True)
class Period:
    era: int
    """That of its labels, in the event table."""
    first_era: int
    """Labels from this era to its own are *strays*: it has them, but its sample does not speak for them."""
    since: Moment
    opened_at: float
    events_before: int
    rows: Floats = field(default_factory=lambda: np.zeros(BINS))
    """The labels that it has taken, by their strength."""
    taught: float = 0.0
    """For each of those, the answers that the model had had."""
    cutoff: float = EVERY_CLOCK
    """Its sample has every label whose clock rings before this."""
    departures: float = 0.0
    """About how many of its labels have left since their ids were forgotten, going by its sample."""
    departures_variance: float = 0.0
    mends: int = 0
    has_lost_events: bool = False
    attempt: int = 0
    spent: int = 0
    """The draws of its earlier attempts."""
    closed_at: float | None = None
    before_version: int = 0
    """Once it is closed: its labels are those of earlier model versions."""
    elapsed: float = 0.0
    """The clock of its last draw."""
    draws: list[Question] = field(default_factory=list)
    answers_at_draw: int = 0
    """The reference's, when it last drew."""
    retry_at: float = 0.0
    """If none comes, one more draw then tries whether it is back."""
    answers_to_confirm: int | None = None
    obstacle: Obstacle | None = None
    wrong: int | None = None
    """Once its proof has ended: the most wrong labels that it may hold,"""
    estimate: float = 0.0
    """and about how many it does."""

    @property
    def max_departures(self) -> int:
        return ceil(self.departures + 2 * sqrt(self.departures_variance))

    def note_departure(self, rate: float) -> None:
        """Of a label in the sample. It stands for those like it that are not."""
        chance = max(1e-12, exp(-rate * self.elapsed) - exp(-rate * self.cutoff))
        self.departures += 1 / chance
        self.departures_variance += (1 - chance) / chance**2

    @property
    def sure_rate(self) -> float:
        """The clocks of the surer half of its labels run no faster than this."""
        return float(CLOCK_RATES[np.searchsorted(self.rows.cumsum(), self.rows.sum() / 2)])


@dataclass(slots=True)
class Periods:
    random: RandomStream
    open: Period | None = None
    """None in a pool, and without a target."""
    closed: Period | None = None
    earlier_wrong: int = 0
    earlier_estimate: float = 0.0
    earlier_departures: int = 0
    ended_at_event: int = -1
    """The count of events when the input last ended."""
    proofs: list[Proof] = field(default_factory=list)
    """The newest that have ended, with those of pools."""

    @property
    def unproved(self) -> list[Period]:
        return [each for each in (self.closed, self.open) if each and each.wrong is None]

    @property
    def wrong(self) -> int:
        """The most that all the ended proofs allow."""
        return self.earlier_wrong + ((self.closed.wrong or 0) if self.closed else 0)

    @property
    def next_number(self) -> int:
        return self.proofs[-1].number + 1 if self.proofs else 1

    def add(self, proof: Proof) -> None:
        self.proofs = [*self.proofs, proof][-PERIOD.listed_proofs :]

    def reach_back(self, came: Moment) -> None:
        """An event that came then gets a label now, so a pass over the open period must read it."""
        if self.open and came.at < self.open.since.at:
            self.open.since = self.open.since._replace(at=came.at)

    def adopt(self, since: Moment) -> None:
        """A record from that time joins the open period as it is, so a pass must read the record too."""
        if self.open:
            self.open.since = self.open.since.earliest(since)
