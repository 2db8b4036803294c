"""Seals state records, so that a damaged, missing or outdated one is noticed.

Each record begins with a checksum of its key and value. A manifest, rewritten in every commit, holds the
format version, the number of records and the XOR of their checksums.
"""

from collections.abc import Mapping

import orjson
from xxhash import xxh3_64_intdigest

from service.errors import StateError
from service.state.migrations import migrate
from service.state.schemas import FORMAT
from service.task.schema import Task

MANIFEST_KEY = "transport/manifest"
RUNTIME_PREFIXES = ("transport/", "adapter/")

_CHECKSUM_BYTES = 8
_WAY_FORWARD = "Restore a backup, or start afresh as docs/operations.md describes."


class Checksums:
    def __init__(self) -> None:
        self.total_bytes = 0
        self._entries: dict[str, tuple[int, int]] = {}
        """The checksum and size of each record."""
        self._combined = 0
        self._migrated: dict[str, bytes | None] = {}

    def open(self, records: Mapping[str, bytes], task: Task | None = None) -> dict[str, bytes]:
        """Verify all the records of a store, and return their values.

        Given the task, values of an older format are migrated. The store changes only with the next `seal`,
        in one commit, so a crash leaves it whole in one format or the other.
        """
        if not records:
            return {}
        if MANIFEST_KEY not in records:
            raise StateError(f"the state has lost its manifest. {_WAY_FORWARD}")
        manifest = orjson.loads(_unseal(MANIFEST_KEY, records[MANIFEST_KEY])[1])
        if manifest["format"] > FORMAT:
            raise StateError(
                f"the state has format {manifest['format']}, and this release reads format {FORMAT}. "
                "Run the release that wrote it, or a newer one."
            )
        values = {}
        for key, record in records.items():
            if key != MANIFEST_KEY:
                checksum, values[key] = _unseal(key, record)
                self._enter(key, checksum, len(record))
        if manifest | {"format": FORMAT} != self._manifest():
            raise StateError(
                f"the state is not as it was committed: of {manifest['records']} records, "
                f"{len(values)} were found, and some are missing or out of date. {_WAY_FORWARD}"
            )
        if task is None or manifest["format"] == FORMAT:
            return values
        migrated = migrate(values, manifest["format"], task)
        self._migrated = dict.fromkeys(values) | migrated
        return migrated

    def seal(self, changes: Mapping[str, bytes | None]) -> dict[str, bytes | None]:
        """The records to write for these changes, the manifest last."""
        records: dict[str, bytes | None] = {}
        changes, self._migrated = self._migrated | dict(changes), {}
        for key, value in changes.items():
            if value is None:
                if self._strike(key):
                    records[key] = None
                continue
            checksum, record = _seal(key, value)
            if self._entries.get(key) != (checksum, len(record)):
                self._strike(key)
                self._enter(key, checksum, len(record))
                records[key] = record
        if records:
            records[MANIFEST_KEY] = _seal(MANIFEST_KEY, orjson.dumps(self._manifest()))[1]
        return records

    def _enter(self, key: str, checksum: int, size: int) -> None:
        self._entries[key] = checksum, size
        self._combined ^= checksum
        self.total_bytes += size

    def _strike(self, key: str) -> bool:
        checksum, size = self._entries.pop(key, (0, 0))
        self._combined ^= checksum
        self.total_bytes -= size
        return size > 0

    def _manifest(self) -> dict[str, int]:
        return {"format": FORMAT, "records": len(self._entries), "checksum": self._combined}


def core_state(values: Mapping[str, bytes]) -> dict[str, bytes]:
    return {key: value for key, value in values.items() if not key.startswith(RUNTIME_PREFIXES)}


def _seal(key: str, value: bytes) -> tuple[int, bytes]:
    checksum = xxh3_64_intdigest(value, seed=xxh3_64_intdigest(key.encode()))
    return checksum, checksum.to_bytes(_CHECKSUM_BYTES) + value


def _unseal(key: str, record: bytes) -> tuple[int, bytes]:
    value = record[_CHECKSUM_BYTES:]
    checksum, expected = _seal(key, value)
    if record != expected:
        raise StateError(f"the state record {key[:100]!r} is damaged. {_WAY_FORWARD}")
    return checksum, value
