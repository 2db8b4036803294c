"""The query budget: a share of events, a rate, and a cap on open queries. Audits keep a reserve of each."""

from dataclasses import dataclass
from math import exp

from service.engine.counts import Counts
from service.task.learner import BudgetSettings

_AUDIT_SHARE = 0.5
_SHARE_RESERVE = 6
_RESERVE_SHARE = 0.1
_HEAD_START = 0.1
"""Of a period's queries. The rest are let out evenly, so that the morning does not spend them all."""
_BACKLOG = 200
_HANDFUL = 10
"""A queue this short is answered too soon for error control to fall behind, even if it is full."""
_PACE_EVENTS = 20_000
_MIN_AUDIT_PROBABILITY = 1e-4


@dataclass(slots=True)
class Spending:
    period_began_at: float = 0.0
    """A time and not a number, so that it keeps its meaning when `per` is changed."""
    queries_before: int = 0
    """The counts when this period began."""
    events_before: int = 0
    events_last_period: int = 0
    recent_events: float = 0.0
    recent_replies: float = 0.0
    contended: bool = False
    """Events wait for the budget, so new ones join them and the most useful go first."""


class Budget:
    def __init__(self, settings: BudgetSettings, counts: Counts, spending: Spending):
        self.spending = spending
        self._settings = settings
        self._counts = counts
        self._period_elapsed = 0.0

    def set_time(self, now: float) -> None:
        if self._settings.rate is None:
            return
        length, spending = self._settings.period_seconds, self.spending
        began_at = float(now // length * length)
        if began_at > spending.period_began_at:
            spending.events_last_period = self._counts.events - spending.events_before
            spending.period_began_at = began_at
            spending.queries_before, spending.events_before = self._counts.queries, self._counts.events
        self._period_elapsed = max(0.0, now - spending.period_began_at) / length

    def queue_room(self, open_queries: int) -> int:
        return max(0, max(1, int((1 - _RESERVE_SHARE) * self._settings.max_open_queries)) - open_queries)

    def room(self, open_queries: int, *, reserved: bool = False) -> int:
        """How many queries may be put now. Audits and other checks may use the reserve."""
        settings, counts = self._settings, self._counts
        share = 1.0 if reserved else 1 - _RESERVE_SHARE
        rooms: list[float] = [
            settings.max_open_queries - open_queries if reserved else self.queue_room(open_queries)
        ]
        if settings.share is not None:
            # As much is kept back as is still open: once those are answered, the model can choose better.
            kept_back = 0 if reserved else _SHARE_RESERVE + open_queries
            rooms.append(settings.share * counts.events - counts.queries - kept_back)
        if settings.rate is not None:
            pace = 1.0 if reserved else min(1.0, self._period_elapsed + _HEAD_START)
            rooms.append(max(1, share * pace * settings.rate) - counts.queries + self.spending.queries_before)
        return max(0, int(min(rooms)))

    def has_spare_audit(self, open_queries: int) -> bool:
        """Whether a waiting event could be audited, and the reserve still be left for new ones."""
        reserve = max(_SHARE_RESERVE, _RESERVE_SHARE * (self._settings.rate or 0))
        return self.room(open_queries) > 0 or self.room(open_queries, reserved=True) > reserve

    def pass_events(self, count: int) -> None:
        kept = exp(-count / _PACE_EVENTS)
        self.spending.recent_events = self.spending.recent_events * kept + count
        self.spending.recent_replies *= kept

    def most_audit_probability(self, backlog: int) -> float:
        """Audits take at most half of what the budget allows, or of what a busy oracle gets through."""
        settings, spending = self._settings, self.spending
        capacities = [settings.share or 1.0]
        if settings.rate is not None:
            events = max(spending.events_last_period, self._counts.events - spending.events_before, 1)
            capacities.append(settings.rate / events)
        if self._is_busy(backlog):
            capacities.append(spending.recent_replies / max(spending.recent_events, 1))
        return max(_MIN_AUDIT_PROBABILITY, _AUDIT_SHARE * min(capacities))

    def falls_behind(self, backlog: int) -> bool:
        """Whether the stream needs more answers than the budget allows, or than the oracle gives."""
        return self.spending.contended or (backlog > _HANDFUL and self._is_busy(backlog))

    def _is_busy(self, backlog: int) -> bool:
        return backlog >= min(_BACKLOG, self._settings.max_open_queries / 2)
