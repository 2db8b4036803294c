"""How far a task has read its input topics."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import orjson

MODEL_POSITION_KEY = "position"
"""In the model topic, this key tells scorers the learner's position."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Position:
    offsets: dict[str, int] = field(default_factory=dict)
    """By `name`. For the events topic, a learner notes how far its scorers' referrals have come."""
    lost: int = 0
    topic_ids: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    """A recreated topic goes by a new name, so it shares no offset and no event id with the old one."""

    @classmethod
    def parse(cls, packed: bytes | None) -> Self:
        return cls(**orjson.loads(packed or b"{}"))

    def name(self, topic: str, partition: int = 0) -> str:
        return f"{self.aliases.get(topic, topic)}-{partition}"

    def adopt(self, topic_ids: Mapping[str, str]) -> None:
        """Take these as the present topics. One whose id was not known keeps its offsets."""
        for topic, topic_id in topic_ids.items():
            if self.topic_ids.get(topic, topic_id) != topic_id:
                self.aliases[topic] = f"{topic}@{topic_id[:8]}"
                log.warning("%s was deleted and created again, so it is read from its beginning", topic)
            self.topic_ids[topic] = topic_id
