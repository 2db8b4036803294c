"""The labels that labellers miss. Each is in the page's state, under `proposals/`, until someone decides."""

from collections.abc import MutableMapping
from dataclasses import asdict, dataclass
from operator import attrgetter
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from epical.errors import UsageError

MAX_PROPOSALS_A_PERSON = 20
_PREFIX = "proposals/"


@dataclass(frozen=True, slots=True)
class Proposal:
    label: str
    reason: str
    by: str
    at: float


class Proposals:
    def __init__(self, state: MutableMapping[str, Any]):
        self._state = state

    def waiting(self) -> list[Proposal]:
        """The oldest first."""
        stored = filter(None, (self._state.get(key) for key in self._state if key.startswith(_PREFIX)))
        return sorted((Proposal(**each) for each in stored), key=attrgetter("at"))

    def add(self, proposal: Proposal) -> None:
        """It replaces the same person's proposal of the same name."""
        others = [each for each in self.waiting() if each.by == proposal.by and _key(each) != _key(proposal)]
        if len(others) >= MAX_PROPOSALS_A_PERSON:
            raise UsageError(
                f"{len(others)} of your proposals are waiting. Ask whoever decides to look at them"
            )
        self._state[_key(proposal)] = asdict(proposal)

    def close(self, label: str) -> None:
        """Everyone's proposal of this name."""
        for each in self.waiting():
            if each.label.casefold() == label.casefold():
                self._state.pop(_key(each), None)


def _key(proposal: Proposal) -> str:
    return _PREFIX + xxh3_64_hexdigest(orjson.dumps([proposal.label.casefold(), proposal.by]))
