"""The demo's tickets as messages, and the task that labels them."""

from collections.abc import Iterator

import orjson

from service.demo import tickets
from service.features.events import Message
from service.task import Task


def ticket_messages(seed: int, id_suffix: str = "") -> Iterator[Message]:
    for number, ticket in enumerate(tickets.tickets(seed), 1):
        yield Message(orjson.dumps(ticket | {"id": ticket["id"] + id_suffix}), str(number))


def demo_task() -> Task:
    oracle = {"kind": "simulated", "region": "group", "unknown": [tickets.AMBIGUOUS_GROUP], "beta": 0.01}
    return Task.model_validate(
        {
            "name": "demo",
            "question": tickets.QUESTION,
            "labels": tickets.LABELS,
            "input": {"text": tickets.TEXT_FIELDS},
            "oracles": [oracle],
        }
    )
