from itertools import islice

from service.demo.stream import demo_task, ticket_messages
from service.features.build import build_reader
from service.runtime.batching import FEWEST_EVENTS, MOST_EVENTS, STEP_SECONDS, BatchSize


def test_batches_grow_by_steps_and_shrink_at_once():
    size, polled = BatchSize(), [build_reader(demo_task().input).read(list(islice(ticket_messages(0), 1000)))]
    size.adapt(polled, 0)
    assert size.events == 2 * FEWEST_EVENTS
    for _ in range(10):
        size.adapt(polled, 0.001)
    size.adapt([], 100)
    assert size.events == MOST_EVENTS
    size.adapt(polled, 2 * STEP_SECONDS)
    assert size.events == 500
    size.adapt(polled, 100)
    assert size.events == FEWEST_EVENTS
