"""Workers who come by `/join/ORACLE#invitation=...`.

Each has an invitation of their own. With a shared one, a person could vote twice or shed a bad record.
"""

import hashlib
import logging
import re
import sys
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

from oracle_adapters.contract import OracleError
from oracle_adapters.crowd.recruiter import Recruiter
from oracle_adapters.desk import DeskError, Empty
from oracle_adapters.text import text_stream

INVITATION = re.compile(r"[A-Za-z0-9_-]{16,}")

log = logging.getLogger(__name__)


class Invitations(Recruiter):
    def __init__(self, path: Path, vote_cost: float, max_cost: float | None, state: MutableMapping[str, Any]):
        self._path = path
        self._vote_cost = vote_cost
        self._max_cost = max_cost
        self._state = state
        self._text: str | None = None
        """The file as it was last read, or None if it could not be."""
        self._digests: dict[str, str] = {}
        """Of each worker's invitation."""
        self._read()

    @property
    def invited(self) -> Collection[str]:
        return self._digests.keys()

    @property
    def exhausted(self) -> bool:
        return self._max_cost is not None and self._spent_after(1) > self._max_cost

    def admit(self, params: Mapping[str, str]) -> str:
        self._read()
        digest = _digest(params.get("invitation", ""))
        if self._digests.get(_name(digest)) != digest:
            raise DeskError("This invitation is not valid. Check that you copied the whole link.")
        return _name(digest)

    def allowance(self, worker: str) -> int:
        if self._text is None:  # The file may have revoked them.
            raise OracleError("Your invitation cannot be checked just now.")
        return sys.maxsize if worker in self._digests and not self.exhausted else 0

    def count(self, worker: str, *, votes: int = 0, skips: int = 0) -> None:
        if votes and self._vote_cost:
            self._state["spent"] = self._spent_after(votes)

    def turn_away(self, worker: str, *, spammer: bool) -> Empty:
        if spammer or not self.allowance(worker):
            return Empty("There is no more work for you. Thank you for taking part.", final=True)
        return Empty("No question needs your vote just now.")

    def recruit(self, votes_wanted: Callable[[], Sequence[int]]) -> None:
        """A line taken out of the file ends that worker's access."""
        self._read()

    def _spent_after(self, votes: int) -> float:
        return round(float(self._state.get("spent", 0.0)) + votes * self._vote_cost, 9)

    def _read(self) -> None:
        """A stray word spoils nothing else, or it would keep a deleted line in force."""
        try:
            with self._path.open("rb") as file:
                text = text_stream(file, errors="replace").read()
        except OSError as error:
            self._text = None
            raise OracleError(f"cannot read {self._path}: {error.strerror}") from None
        if text == self._text:
            return
        digests = []
        for number, line in enumerate(text.splitlines(), 1):
            words = line.partition("#")[0].split()
            digests += [_digest(word) for word in words if INVITATION.fullmatch(word)]
            if not all(map(INVITATION.fullmatch, words)):
                log.warning(
                    "%s, line %d: a word is ignored, as it is not 16 or more of A-Z a-z 0-9 _ -",
                    self._path,
                    number,
                )
        if not digests:
            log.warning("%s holds no invitation, so the crowd's queries wait", self._path)
        self._digests, self._text = {_name(digest): digest for digest in digests}, text


def _digest(invitation: str) -> str:
    return hashlib.sha256(invitation.encode(errors="replace")).hexdigest()


def _name(digest: str) -> str:
    return f"invited-{digest[:10]}"
