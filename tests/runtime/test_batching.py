from epical.events.event import Message
from epical.events.settings import InputSettings
from epical.features.reader import EventReader
from epical.runtime.batching import MAX_BYTES, MAX_EVENTS, MIN_EVENTS, STEP_SECONDS, BatchSize


def events_with(size, count=1000):
    """Each of `size` bytes."""
    return [EventReader(InputSettings()).read([Message(b"{}".ljust(size), "1")] * count)]


def test_batches_grow_by_steps_and_shrink_at_once():
    size, polled = BatchSize(), events_with(10)
    size.adapt(polled, 0)
    assert size.events == 2 * MIN_EVENTS
    for _ in range(10):
        size.adapt(polled, 0.001)
    size.adapt([], 100)
    assert size.events == MAX_EVENTS
    size.adapt(polled, 2 * STEP_SECONDS)
    assert size.events == 500
    size.adapt(polled, 100)
    assert size.events == MIN_EVENTS


def test_large_events_come_fewer_at_a_time():
    size, polled = BatchSize(), events_with(1000)
    for _ in range(10):
        size.adapt(polled, 0.001)
    assert size.events == MAX_BYTES / 1000
    size.adapt(events_with(100_000, 1), 100)
    assert size.events == MAX_BYTES / 100_000 < MIN_EVENTS
