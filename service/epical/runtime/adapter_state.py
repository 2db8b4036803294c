"""The durable values of an adapter or of the labelling page, under a key prefix of their own."""

import threading
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import orjson

from epical.state.records import with_prefix

# One value is one Kafka record, which holds 1 MiB.
MAX_VALUE_BYTES = 900_000


class AdapterState(MutableMapping[str, Any]):
    def __init__(self, prefix: str, stored: Mapping[str, bytes]):
        self._prefix = prefix
        self._values = {
            key.removeprefix(self._prefix): orjson.loads(value) for key, value in with_prefix(prefix, stored)
        }
        self._changes: dict[str, bytes | None] = {}
        self._lock = threading.Lock()

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        encoded = orjson.dumps(value)
        if len(encoded) > MAX_VALUE_BYTES:
            raise ValueError(f"the value for {key!r} is over {MAX_VALUE_BYTES} bytes; use several keys")
        with self._lock:
            self._values[key] = value
            self._changes[self._prefix + key] = encoded

    def __delitem__(self, key: str) -> None:
        with self._lock:
            del self._values[key]
            self._changes[self._prefix + key] = None

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._values))

    def __len__(self) -> int:
        return len(self._values)

    @property
    def changed(self) -> bool:
        return bool(self._changes)

    def take_changes(self) -> dict[str, bytes | None]:
        with self._lock:
            changes, self._changes = self._changes, {}
        return changes
