"""Workers who come by `/join/ORACLE#invitation=...`.

Each has an invitation of their own. With a shared one, a person could vote twice or shed a bad record.
"""

import hashlib
import logging
import math
import re
import sys
import threading
import time
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

from oracle_adapters.contract import OracleError
from oracle_adapters.crowd.recruiter import Recruiter
from oracle_adapters.desk import DeskError, Empty
from oracle_adapters.text import text_stream

INVITATION = re.compile(r"[A-Za-z0-9_-]{16,}")
SAVING_SECONDS = 5.0
"""An editor may be halfway through writing a file that changed this recently."""

_UNCHECKED = "Your invitation cannot be checked just now."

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
        self._lines: dict[str, str] = {}
        """Each worker's line, by its number and comment."""
        self._reading = threading.Lock()
        self._read()
        self._changed_at = -math.inf

    @property
    def invited(self) -> Mapping[str, str] | None:
        """A missing line ends access at once, but settles no query until the file has come to rest."""
        with self._reading:
            is_at_rest = self._text is not None and time.monotonic() - self._changed_at >= SAVING_SECONDS
            return self._lines if is_at_rest else None

    @property
    def exhausted(self) -> bool:
        return self._max_cost is not None and self._spent_after(1) > self._max_cost

    def admit(self, params: Mapping[str, str]) -> str:
        self._read()
        digest = _digest(params.get("invitation", ""))
        if self._digests.get(_name(digest)) != digest:
            raise DeskError("This invitation is not valid. Check that you copied the whole link.")
        return _name(digest)

    def admits(self, worker: str) -> bool:
        try:
            self._read()
        except OracleError:
            raise OracleError(_UNCHECKED) from None
        return worker in self._digests

    def allowance(self, worker: str) -> int:
        if self._text is None:  # The file may have revoked them.
            raise OracleError(_UNCHECKED)
        return sys.maxsize if worker in self._digests and not self.exhausted else 0

    def count(self, worker: str, *, votes: int = 0, skips: int = 0) -> None:
        if votes and self._vote_cost:
            self._state["spent"] = self._spent_after(votes)

    def turn_away(self, worker: str, *, spammer: bool) -> Empty:
        invited = self.invited
        if spammer or self.exhausted or (invited is not None and worker not in invited):
            return Empty("There is no more work for you. Thank you for taking part.", final=True)
        return Empty("No question needs your vote just now. Some may be waiting for other workers.")

    def recruit(self, votes_wanted: Callable[[], Sequence[int]]) -> None:
        """A line taken out of the file ends that worker's access."""
        self._read()

    def _spent_after(self, votes: int) -> float:
        return round(float(self._state.get("spent", 0.0)) + votes * self._vote_cost, 9)

    def _read(self) -> None:
        with self._reading:
            try:
                with self._path.open("rb") as file:
                    text = text_stream(file, errors="replace").read()
            except OSError as error:
                self._text = None
                raise OracleError(f"cannot read {self._path}: {error.strerror}") from None
            if text != self._text:
                self._digests, self._lines = self._parse(text)
                self._text, self._changed_at = text, time.monotonic()

    def _parse(self, text: str) -> tuple[dict[str, str], dict[str, str]]:
        """A stray word spoils nothing else, or it would keep a deleted line in force."""
        digests, lines = {}, {}
        for number, line in enumerate(text.splitlines(), 1):
            content, _, comment = line.partition("#")
            words = content.split()
            # The comment is shown to others, and may hold an invitation.
            note = "".join(filter(str.isprintable, INVITATION.sub("…", comment))).strip()[:60]
            for digest in map(_digest, filter(INVITATION.fullmatch, words)):
                digests[_name(digest)] = digest
                lines[_name(digest)] = f"line {number} ({note})" if note else f"line {number}"
            if not all(map(INVITATION.fullmatch, words)):
                log.warning(
                    "%s, line %d: a word is ignored, as it is not 16 or more of A-Z a-z 0-9 _ -",
                    self._path,
                    number,
                )
        return digests, lines


def _digest(invitation: str) -> str:
    return hashlib.sha256(invitation.encode(errors="replace")).hexdigest()


def _name(digest: str) -> str:
    return f"invited-{digest[:10]}"
