"""Sizes batches by time. An event that is asked about costs the core a hundred times one that is imputed,
and while the core steps, answers and the labelling page wait."""

from collections.abc import Iterable

from service.engine.messages import Input
from service.features.events import EventBatch

STEP_SECONDS = 0.25
FEWEST_EVENTS = 128
MOST_EVENTS = 8192


class BatchSize:
    def __init__(self) -> None:
        self.events = FEWEST_EVENTS

    def adapt(self, stepped: Iterable[Input], seconds: float) -> None:
        if events := sum(len(each.events) for each in stepped if isinstance(each, EventBatch)):
            fitting = int(events * STEP_SECONDS / max(seconds, 1e-6))
            self.events = max(FEWEST_EVENTS, min(fitting, 2 * self.events, MOST_EVENTS))
