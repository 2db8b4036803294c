"""Stores a model's named parts as records `PREFIX/NAME/PIECE`, each small enough for Kafka."""

from collections import defaultdict

from epical.models.boundary import Parts
from epical.state.codec import Changes, Stored
from epical.state.records import with_prefix

_PIECE_BYTES = 500_000


class PartStore:
    def __init__(self, prefix: str, stored: Stored):
        self._prefix = f"{prefix}/"
        pieces: dict[str, dict[int, bytes]] = defaultdict(dict)
        for key, value in with_prefix(self._prefix, stored):
            name, _, number = key.removeprefix(self._prefix).rpartition("/")
            pieces[name][int(number)] = value
        self.parts: Parts = {
            name: b"".join(map(own.__getitem__, sorted(own))) for name, own in pieces.items()
        }

    def changes(self, parts: Parts) -> Changes:
        changes: Changes = {}
        for name, old in self.parts.items():
            if parts.get(name) != old:
                changes |= dict.fromkeys(self._records(name, old))
        for name, new in parts.items():
            if self.parts.get(name) != new:
                changes |= self._records(name, new)
        self.parts = dict(parts)
        return changes

    def _records(self, name: str, part: bytes) -> dict[str, bytes]:
        starts = enumerate(range(0, len(part) or 1, _PIECE_BYTES))
        return {
            f"{self._prefix}{name}/{number}": part[start : start + _PIECE_BYTES] for number, start in starts
        }
