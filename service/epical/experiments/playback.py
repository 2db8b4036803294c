"""Plays events that were read once through an engine, in any order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epical.engine.engine import Engine
from epical.engine.messages import Effects, EndOfInput
from epical.features.reader import EventBatch

Rows = NDArray[np.intp]
Track = Callable[[Iterable[Any], int], Iterable[Any]]
"""Passes on so many items, and shows the progress."""

EVENTS_AT_ONCE = 250


def take_events(batch: EventBatch, rows: Rows) -> EventBatch:
    return EventBatch(batch.views[rows])


def play(engine: Engine, events: EventBatch, order: Rows) -> Iterator[Effects]:
    for first in range(0, len(order), EVENTS_AT_ONCE):
        yield engine.step([take_events(events, order[first : first + EVENTS_AT_ONCE])], 0.0)
    yield (effects := engine.step([EndOfInput()], 0.0))
    while engine.router.open_count or effects.has_more:
        yield (effects := engine.step([EndOfInput()], 0.0))


def shuffled(events: Sequence[object], seed: int) -> Rows:
    return np.random.default_rng(seed).permutation(len(events))
