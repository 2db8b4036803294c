"""The query budget: a share of events, a rate, the reference's answers in all, and a cap on open queries.

Audits keep a reserve of each.
"""

from dataclasses import dataclass
from math import exp, inf
from typing import Protocol

from epical.engine.counts import Counts
from epical.engine.messages import Reason
from epical.parameters import BUDGET
from epical.task.learner import BudgetSettings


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


class Queue(Protocol):
    @property
    def open_count(self) -> int: ...

    @property
    def capacity(self) -> int: ...

    @property
    def backlog(self) -> int: ...

    @property
    def asked_of_reference(self) -> int: ...

    @property
    def open_at_others(self) -> int: ...


class Budget:
    def __init__(
        self, settings: BudgetSettings, counts: Counts, spending: Spending, queue: Queue, *, is_pool: bool
    ):
        self.spending, self._is_pool = spending, is_pool
        self._settings, self._counts, self._queue = settings, counts, queue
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

    def pass_events(self, count: int) -> None:
        kept = exp(-count / BUDGET.memory_events)
        self.spending.recent_events = self.spending.recent_events * kept + count
        self.spending.recent_replies *= kept

    def room(self, *, reserved: bool = False, for_votes: bool = False) -> int:
        """How many queries may be put now. Audits and other checks may use the reserve."""
        settings, counts, open_count = self._settings, self._counts, self._queue.open_count
        share = 1.0 if reserved else 1 - BUDGET.reserved_share
        rooms: list[float] = [self._queue.capacity - open_count if reserved else self.queue_room]
        # As much is kept back as is still open: once those are answered, the model can choose better.
        kept_back = 0 if reserved else BUDGET.reserved_queries + open_count
        rooms.append((self.share_left if for_votes else self.left) - kept_back)
        if not self._is_pool:  # A stream's query goes on along the chain, whatever is left by then.
            rooms.append(self.answers_left - self._queue.open_at_others)
        if settings.rate is not None:
            pace = 1.0 if reserved else min(1.0, self._period_elapsed + BUDGET.head_start)
            rooms.append(max(1, share * pace * settings.rate) - counts.queries + self.spending.queries_before)
        return max(0, int(min(rooms)))

    @property
    def shortage(self) -> Reason:
        """Why an event that needs a query must wait."""
        is_capped = self.left < inf or self._settings.rate is not None
        return "over_budget" if is_capped and self.queue_room else "queue_full"

    @property
    def left(self) -> float:
        """The reference's, of the caps that no waiting renews."""
        return min(self.share_left, self.answers_left)

    @property
    def answers_left(self) -> float:
        answers = self._settings.answers
        return inf if answers is None else answers - self._queue.asked_of_reference

    @property
    def share_left(self) -> float:
        share = self._settings.share
        return inf if share is None else share * self._counts.events - self._counts.queries

    @property
    def queue_room(self) -> int:
        size = max(1, int((1 - BUDGET.reserved_share) * self._queue.capacity))
        return max(0, size - self._queue.open_count)

    @property
    def has_spare_audit(self) -> bool:
        """Whether a waiting event could be audited, and the reserve still be left for new ones."""
        reserve = max(BUDGET.reserved_queries, BUDGET.reserved_share * (self._settings.rate or 0))
        return self.room() > 0 or self.room(reserved=True) > reserve

    @property
    def max_audit_probability(self) -> float:
        """Audits take at most half of what the budget allows, or of what a busy oracle gets through."""
        settings, spending = self._settings, self.spending
        capacities = [settings.share or 1.0]
        if settings.rate is not None:
            events = max(spending.events_last_period, self._counts.events - spending.events_before, 1)
            capacities.append(settings.rate / events)
        if self._is_busy:
            capacities.append(spending.recent_replies / max(spending.recent_events, 1))
        return max(BUDGET.min_audit_probability, BUDGET.audit_share * min(capacities))

    @property
    def _is_busy(self) -> bool:
        return self._queue.backlog >= min(BUDGET.busy_backlog, self._queue.capacity / 2)
