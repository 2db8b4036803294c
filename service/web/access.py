"""Who a token belongs to, and what they may do."""

import base64
import hashlib
import hmac
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import orjson

from service.web.labellers import Labeller, new_token, read_labellers, token_hash

OWNER = "owner"
WORKER_SESSION_SECONDS = 12 * 3600

Role = Literal["worker", "labeller", "decider"]


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    role: Role
    oracles: tuple[str, ...]
    """The desks at which they may label."""


class Access:
    """Named labellers, or else one owner whose token lasts until one is named; and workers."""

    def __init__(
        self,
        labellers_file: Path | None,
        human_oracles: Sequence[str],
        clock: Callable[[], float] = time.time,
    ):
        self._file = labellers_file
        self._human_oracles = tuple(human_oracles)
        self._clock = clock
        self._signing_key = secrets.token_bytes(32)
        self._file_stamp: tuple[int, int, int] | None = None
        self._by_hash: dict[str, Person] = {}
        self.owner_token: str | None = None
        self._follow_file()
        if not self._by_hash:
            self.owner_token = new_token()
            self._by_hash[token_hash(self.owner_token)] = Person(OWNER, "decider", self._human_oracles)

    def identify(self, token: str) -> Person | None:
        """Raises UsageError while the file is damaged: guessing might let a revoked token back in."""
        if "." in token:
            return self._worker(token)
        self._follow_file()
        return self._by_hash.get(token_hash(token))

    def worker_token(self, oracle: str, name: str) -> str:
        """Signed, not stored, so no number of visitors fills the memory."""
        claims = orjson.dumps([oracle, name, self._clock() + WORKER_SESSION_SECONDS])
        body = base64.urlsafe_b64encode(claims).decode()
        return f"{body}.{self._sign(body)}"

    def _worker(self, token: str) -> Person | None:
        body, _, signature = token.partition(".")
        if not hmac.compare_digest(signature.encode(), self._sign(body).encode()):
            return None
        oracle, name, expires_at = orjson.loads(base64.urlsafe_b64decode(body))
        return Person(name, "worker", (oracle,)) if self._clock() < expires_at else None

    def _sign(self, body: str) -> str:
        return hmac.new(self._signing_key, body.encode(), hashlib.sha256).hexdigest()

    def _follow_file(self) -> None:
        if self._file is None:
            return
        try:
            status = self._file.stat()
            stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
        except OSError:
            stamp = None
        if stamp and stamp == self._file_stamp:
            return
        named = {
            one.token_sha256: self._person(name, one) for name, one in read_labellers(self._file).items()
        }
        if named:
            self.owner_token = None
        if not self.owner_token:
            self._by_hash = named
        self._file_stamp = stamp

    def _person(self, name: str, labeller: Labeller) -> Person:
        allowed = self._human_oracles if labeller.oracles is None else labeller.oracles
        oracles = tuple(oracle for oracle in self._human_oracles if oracle in allowed)
        return Person(name, "decider" if labeller.decides else "labeller", oracles)
