"""Keys for numbered records that come and go.

A new record takes the key of one that has gone. With a key of its own, each would leave a tombstone in a
compacted topic, and a restore would have to read them all.
"""

from collections.abc import Mapping
from heapq import heappop, heappush

from service.state.codec import Changes


class Slots:
    def __init__(self, prefix: str, slot_of: dict[int, int]):
        """`slot_of` gives each stored record's slot, counted from 1, by the record's number."""
        self._prefix, self._slot_of = prefix, slot_of
        taken = set(slot_of.values())
        self._free = [slot for slot in range(1, max(taken, default=0)) if slot not in taken]

    def __contains__(self, number: int) -> bool:
        return number in self._slot_of

    def changes(self, records: Mapping[int, bytes | None]) -> Changes:
        """By key, from changes by number."""
        changes: Changes = {}
        for number in (number for number, record in records.items() if record is None and number in self):
            heappush(self._free, slot := self._slot_of.pop(number))
            changes[f"{self._prefix}{slot}"] = None
        for number, record in records.items():
            if record is not None:
                if number not in self._slot_of:
                    self._slot_of[number] = heappop(self._free) if self._free else len(self._slot_of) + 1
                changes[f"{self._prefix}{self._slot_of[number]}"] = record
        return changes
