"""Workers who come by `/join/ORACLE#invitation=...`.

Each has an invitation of their own. With a shared one, a person could vote twice or shed a bad record.
"""

import hashlib
import re
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

from oracle_adapters.contract import OracleError
from oracle_adapters.credentials import read_secrets
from oracle_adapters.crowd.recruiter import Recruiter
from oracle_adapters.desk import DeskError, Empty

INVITATION = re.compile(r"[A-Za-z0-9_-]{16,}")


class Invitations(Recruiter):
    def __init__(self, path: Path, vote_cost: float, max_cost: float | None, state: MutableMapping[str, Any]):
        self._path = path
        self._vote_cost = vote_cost
        self._max_cost = max_cost
        self._state = state
        self._invited = self._read()

    @property
    def exhausted(self) -> bool:
        return self._max_cost is not None and self._spent_after(1) > self._max_cost

    def admit(self, params: Mapping[str, str]) -> str:
        self._invited = self._read()
        digest = _digest(params.get("invitation", ""))
        if self._invited.get(_name(digest)) != digest:
            raise DeskError("This invitation is not valid. Check that you copied the whole link.")
        return _name(digest)

    def allowance(self, worker: str) -> int:
        return sys.maxsize if worker in self._invited and not self.exhausted else 0

    def count(self, worker: str, *, votes: int = 0, skips: int = 0) -> None:
        if votes and self._vote_cost:
            self._state["spent"] = self._spent_after(votes)

    def turn_away(self, worker: str, *, spammer: bool) -> Empty:
        if spammer or not self.allowance(worker):
            return Empty("There is no more work for you. Thank you for taking part.", final=True)
        return Empty("No question needs your vote just now.")

    def recruit(self, votes_wanted: Callable[[], Sequence[int]]) -> None:
        """A line taken out of the file ends that worker's access."""
        self._invited = self._read()

    def _spent_after(self, votes: int) -> float:
        return round(float(self._state.get("spent", 0.0)) + votes * self._vote_cost, 9)

    def _read(self) -> dict[str, str]:
        """The digest of each worker's invitation."""
        invitations = read_secrets(self._path)
        for number, invitation in enumerate(invitations, 1):
            if not INVITATION.fullmatch(invitation):
                raise OracleError(
                    f"{self._path}: invitation {number} should be 16 or more of A-Z a-z 0-9 _ -"
                )
        return {_name(digest): digest for digest in map(_digest, invitations)}


def _digest(invitation: str) -> str:
    return hashlib.sha256(invitation.encode(errors="replace")).hexdigest()


def _name(digest: str) -> str:
    return f"invited-{digest[:10]}"
