"""The demo's tickets as messages, and the task that labels them."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from epical.compact_json import pack
from epical.demo import tickets
from epical.events.event import Message
from epical.events.table import Row
from epical.task.schema import Task
from epical.transport.rows import Rows

STEP_EVENTS = 50
PROVE_AFTER = 4000
"""Far sooner than usual, so that a visitor sees a proof."""


def ticket_messages(seed: int, id_suffix: str = "") -> Iterator[Message]:
    for number, ticket in enumerate(tickets.tickets(seed), 1):
        yield Message(pack(ticket | {"id": ticket["id"] + id_suffix}), str(number))


def visitor_messages(seed: int, has_begun_to_label: Callable[[], bool]) -> Iterator[Message]:
    """Gift vouchers come as soon as the model labels. Before that, they would take half of the questions."""
    voucher = tickets.AMBIGUOUS_GROUP.encode()
    for message in islice(ticket_messages(seed), tickets.AMBIGUOUS_AFTER_EVENTS, None):
        if voucher not in message.payload or has_begun_to_label():
            yield message


def demo_task(human: bool = False) -> Task:
    # It decides only after a screenful, so that b_t always has time to rise.
    doubts = {"unknown": [tickets.AMBIGUOUS_GROUP], "beta": 0, "screenful_beta": 0.03}
    oracle = {"kind": "simulated", "region": "group", **doubts}
    return Task.model_validate(
        {
            "name": "demo",
            "question": tickets.QUESTION,
            "guidelines": tickets.GUIDELINES,
            "labels": tickets.LABELS,
            "input": {"text": tickets.TEXT_FIELDS, "ignore": ["truth", "group"]},
            "learner": {"prove_after": PROVE_AFTER},
            "oracles": [{"kind": "human"} if human else oracle],
        }
    )


class PacedRows(Rows):
    """A few rows at a time, and slowly enough to watch if there is a rate."""

    def __init__(self, rows: Iterator[Message], events_per_second: float | None):
        super().__init__(rows)
        self._seconds_a_step = STEP_EVENTS / events_per_second if events_per_second else 0
        self._due = 0.0

    def take(self, limit: int, wait_seconds: float) -> Sequence[Row]:
        time.sleep(min(max(self._due - time.monotonic(), 0), wait_seconds))
        if time.monotonic() < self._due:
            return []
        self._due = time.monotonic() + self._seconds_a_step
        return super().take(min(limit, STEP_EVENTS), wait_seconds)
