"""What reading a record may need to know of its topic."""

import time
from collections.abc import Generator
from typing import Any

from kafka.admin import ConfigResource

from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.topics import first_records, read_records
from epical.transport.kafka.tuning import TUNING


class EventsTopic:
    """It asks the broker only when it is asked itself, and raises TransportError if that fails."""

    def __init__(self, clients: Clients, name: str):
        self.name, self._clients = name, clients
        self._policy, self._ask_at = "", 0.0

    def is_compacted(self) -> bool:
        if not self._policy or time.monotonic() > self._ask_at:
            self._policy = self._clients.watched(f"describe {self.name}", self._cleanup_policy)
            self._ask_at = time.monotonic() + TUNING.metadata_seconds
        if not self._policy:
            raise TransportError(
                f"cannot tell whether {self.name} is compacted, and so whether a CloudEvent without data "
                "is a tombstone; allow DescribeConfigs on that topic"
            )
        return "compact" in self._policy

    def records(self, partition: int, start: int) -> Generator[Any, None, None]:
        """From that offset, or from the first that is left."""
        return read_records(self._clients, self.name, start=start, only=partition)

    def oldest(self) -> list[Any]:
        return first_records(self._clients, self.name, TUNING.oldest_records)

    def _cleanup_policy(self) -> str:
        """Empty if the broker refuses."""
        with self._clients.admin() as admin:
            described = admin.describe_configs([ConfigResource("TOPIC", self.name)], config_filter="all")
        return str(described["topic"][self.name].get("cleanup.policy", {}).get("value", ""))
