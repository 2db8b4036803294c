"""Seals state records, so that a damaged, missing or outdated one is noticed.

Each record begins with a checksum of its key and value. A manifest, rewritten in every commit, holds the
format version, the number of records and the XOR of their checksums.
"""

from collections.abc import Iterator, Mapping

import orjson
from xxhash import xxh3_64_digest, xxh3_64_intdigest

from epical.errors import StateError
from epical.state.migrations import migrate
from epical.state.records import Records, with_prefix
from epical.state.schemas import FORMAT
from epical.task.schema import Task

MANIFEST_KEY = "transport/manifest"

Entry = tuple[int, int]
"""A record's checksum and size."""

_CHECKSUM_BYTES = 8
_WAY_FORWARD = "Restore a backup, or start afresh as docs/operations.md describes."


class Checksums:
    def __init__(self, committed: Mapping[str, bytes] | None = None):
        """Given the store's records as each commit leaves them, it keeps nothing in memory for a record."""
        self.total_bytes = 0
        self._committed = committed
        self._entries: dict[str, Entry] = {}
        self._count = self._combined = 0
        self._migrated: dict[str, bytes | None] = {}

    def open(self, records: Mapping[str, bytes], task: Task | None = None) -> Mapping[str, bytes]:
        """Verify all the records of a store, and return their values.

        Given the task, values of an older format are migrated. The store changes only with the next `seal`,
        in one commit, so a crash leaves it whole in one format or the other.
        """
        if not records:
            return {}
        if MANIFEST_KEY not in records:
            raise StateError(f"the state has lost its manifest. {_WAY_FORWARD}")
        _verify(MANIFEST_KEY, records[MANIFEST_KEY])
        manifest = orjson.loads(records[MANIFEST_KEY][_CHECKSUM_BYTES:])
        if manifest["format"] > FORMAT:
            raise StateError(
                f"the state has format {manifest['format']}, and this release reads format {FORMAT}. "
                "Run the release that wrote it, or a newer one."
            )
        for key, record in with_prefix("", records):
            if key != MANIFEST_KEY:
                self._enter(key, _verify(key, record))
        if manifest | {"format": FORMAT} != self._manifest():
            raise StateError(
                f"the state is not as it was committed: of {manifest['records']} records, "
                f"{self._count} were found, and some are missing or out of date. {_WAY_FORWARD}"
            )
        if task is None or manifest["format"] == FORMAT:
            return _Values(records)
        values = dict(_Values(records).with_prefix(""))
        migrated = migrate(values, manifest["format"], task)
        self._migrated = dict.fromkeys(values) | migrated
        return migrated

    def seal(self, changes: Mapping[str, bytes | None]) -> dict[str, bytes | None]:
        """The records to write for these changes, the manifest last."""
        records: dict[str, bytes | None] = {}
        changes, self._migrated = self._migrated | dict(changes), {}
        for key, value in changes.items():
            record = None if value is None else _seal(key, value)
            before, after = self._entry(key), _entry_of(record) if record else None
            if before != after:
                records[key] = record
                if before:
                    self._strike(key, before)
                if after:
                    self._enter(key, after)
        if records:
            records[MANIFEST_KEY] = _seal(MANIFEST_KEY, orjson.dumps(self._manifest()))
        return records

    def _entry(self, key: str) -> Entry | None:
        if self._committed is None:
            return self._entries.get(key)
        record = self._committed.get(key)
        return _entry_of(record) if record else None

    def _enter(self, key: str, entry: Entry) -> None:
        if self._committed is None:
            self._entries[key] = entry
        self._combined ^= entry[0]
        self.total_bytes += entry[1]
        self._count += 1

    def _strike(self, key: str, entry: Entry) -> None:
        self._entries.pop(key, None)
        self._combined ^= entry[0]
        self.total_bytes -= entry[1]
        self._count -= 1

    def _manifest(self) -> dict[str, int]:
        return {"format": FORMAT, "records": self._count, "checksum": self._combined}


class _Values(Records):
    """Of records that have been verified."""

    def __init__(self, records: Mapping[str, bytes]):
        self._records = records

    def __getitem__(self, key: str) -> bytes:
        return self._records[key][_CHECKSUM_BYTES:]

    def with_prefix(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        records = with_prefix(prefix, self._records)
        return ((key, record[_CHECKSUM_BYTES:]) for key, record in records if key != MANIFEST_KEY)


def core_state(values: Mapping[str, bytes]) -> Mapping[str, bytes]:
    """None of them while only the runtime has stored anything."""
    return values if any(with_prefix("core/", values)) else {}


def _seal(key: str, value: bytes) -> bytes:
    return xxh3_64_digest(value, seed=xxh3_64_intdigest(key.encode())) + value


def _entry_of(record: bytes) -> Entry:
    return int.from_bytes(record[:_CHECKSUM_BYTES]), len(record)


def _verify(key: str, record: bytes) -> Entry:
    if record != _seal(key, record[_CHECKSUM_BYTES:]):
        raise StateError(f"the state record {key[:100]!r} is damaged. {_WAY_FORWARD}")
    return _entry_of(record)
