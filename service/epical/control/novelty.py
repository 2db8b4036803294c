"""Watches for events that are unlike all that have been answered.

An event is *novel* if it lies further from the answers than nineteen in twenty do. That alone is no reason to
ask: it takes a surge of them, as when a new subject appears, or one that lies far beyond the others.
"""

from dataclasses import dataclass

from epical.arrays import Floats, weibull_quantile
from epical.parameters import NOVELTY

NOTHING_IS_NOVEL = 1e30


@dataclass(slots=True)
class Surge:
    """A cumulative sum test, in whole numbers so that it does not matter how events are batched."""

    level: int = 0

    @property
    def is_alarming(self) -> bool:
        return self.level >= NOVELTY.alarm_level

    def add_novel(self) -> None:
        self.level = min(NOVELTY.max_level, self.level + NOVELTY.rise)

    def add_familiar(self, count: int) -> None:
        self.level = max(0, self.level - count)


@dataclass(slots=True)
class NoveltyControl:
    distance: float = NOTHING_IS_NOVEL
    """From which an event is novel."""
    events: int = 0
    allowance: float = NOVELTY.max_allowance
    """Questions about novel events. Mainly mistakes renew it: a rising date makes all events novel."""

    def add_events(self, distances: Floats) -> None:
        self.allowance = min(
            NOVELTY.max_allowance, self.allowance + len(distances) * NOVELTY.allowance_per_event
        )
        if not distances.any():
            self.distance, self.events = NOTHING_IS_NOVEL, 0
            return
        quantile = weibull_quantile(distances, 1 - NOVELTY.share)
        self.events += len(distances)
        kept = max(0.0, 1 - len(distances) / min(NOVELTY.memory_events, self.events / 3))
        self.distance = kept * self.distance + (1 - kept) * max(quantile, NOVELTY.min_distance)

    def add_answer(self, wrong: bool) -> None:
        change = NOVELTY.allowance_per_mistake if wrong else -1
        self.allowance = min(NOVELTY.max_allowance, max(-NOVELTY.max_allowance, self.allowance + change))
