"""A request for a second pass reaches the service as a record of the answers topic."""

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from epical.engine.messages import RelabelRequest
from epical.errors import UsageError
from epical.task.schema import Task
from epical.transport.kafka.clients import Clients, require_delivered
from epical.transport.kafka.topics import count_partitions

HEADER = "epical_request"
"""Replies may have any key, so a header tells the two apart."""


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    since: float | None = Field(None, ge=0, lt=1e11)
    redefined: tuple[str, ...] = ()


def parse_request(payload: bytes) -> RelabelRequest:
    try:
        return RelabelRequest(**dict(_Request.model_validate_json(payload)))
    except ValidationError as error:
        raise ValueError(f"not a request of `epical relabel`: {error.errors()[0]['msg']}") from None


def send_request(task: Task, request: RelabelRequest) -> None:
    clients, topic = Clients(task.kafka), task.topics.answers
    if not count_partitions(clients, topic):
        raise UsageError(f"the topic {topic} does not exist; `epical serve` creates it")
    producer = clients.watched("send the request", clients.producer)
    try:
        with clients.guarded("send the request", "Write"):
            sent = producer.send(topic, orjson.dumps(request), headers=[(HEADER, b"relabel")])
            require_delivered(producer, [sent])
    finally:
        clients.discard(producer)
