"""Who a token belongs to, and what they may do.

The page's part of the task's state holds no token, so a backup lets nobody in:

- `owner`: the hash of the owner's token
- `worker/HASH`: the oracle, name and expiry of a crowd worker's sign-in
- `item_key`: signs the ids of the items that are dealt
"""

import hmac
import threading
import time
from collections import deque
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from epical.events.images.seen import SeenImages
from epical.runtime.inbox import UnavailableError
from epical.web.labellers import Labeller, has_owner, new_token, read_labellers, token_hash
from oracle_adapters import images_in
from oracle_adapters.desk import DeskError, Item

OWNER = "owner"
WORKER_SESSION_SECONDS = 12 * 3600
MAX_SESSIONS_PER_WORKER = 5

Role = Literal["worker", "labeller", "decider"]


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    role: Role
    oracles: tuple[str, ...]
    """The desks at which they may label."""

    @property
    def decides(self) -> bool:
        return self.role == "decider"


class Access:
    """Named labellers; an owner, whose token lasts until one of them may decide; and workers."""

    def __init__(
        self,
        labellers_file: Path | None,
        human_oracles: Sequence[str],
        clock: Callable[[], float] = time.time,
    ):
        self._file = labellers_file
        self._human_oracles = tuple(human_oracles)
        self._clock = clock
        self._file_stamp: tuple[int, int, int] | None = None
        self._named_by_hash: dict[str, Person] = {}
        self._has_owner = True
        self._lent_hash: str | None = None
        self._state: MutableMapping[str, Any] = {}
        self._signing_in = threading.Lock()
        self.signed_out: deque[str] = deque()
        """The names of those whose token has ended, until their items have been passed on."""
        self.dealt_images = SeenImages()
        """By the name of the person who was dealt their item."""
        self._follow_file()

    def restore(self, state: MutableMapping[str, Any]) -> str | None:
        """Take up the stored sign-ins. If nobody could decide, make the owner a token and return it."""
        state.setdefault("item_key", new_token())
        self._state = state
        if not self._has_owner:
            state.pop(OWNER, None)
        elif OWNER not in state:
            state[OWNER] = token_hash(token := new_token())
            return token
        return None

    def lend_owners_token(self, token: str) -> None:
        """A second one, which lasts as long as this page does."""
        self._lent_hash = token_hash(token)

    def identify(self, token: str) -> Person | None:
        """Raises UsageError while the file is damaged: guessing might let a revoked token back in."""
        hashed = token_hash(token)
        if session := self._state.get(f"worker/{hashed}"):
            oracle, name, expires_at = session
            return Person(name, "worker", (oracle,)) if self._clock() < expires_at else None
        self._follow_file()
        if OWNER in self._state and hashed in (self._state.get(OWNER), self._lent_hash):
            return Person(OWNER, "decider", self._human_oracles)
        if not self._state and hashed not in self._named_by_hash:
            raise UnavailableError  # Until the state has been read, no token is known to be wrong.
        return self._named_by_hash.get(hashed)

    def labellers_of(self, oracle: str) -> set[str]:
        named = {one.name for one in self._named_by_hash.values() if oracle in one.oracles}
        return named | {OWNER} if OWNER in self._state else named

    def sign_in_worker(self, oracle: str, name: str) -> str:
        """Return a new token. Expired ones and this worker's oldest are dropped, to bound the state."""
        now, state, token = self._clock(), self._state, new_token()
        with self._signing_in:
            sessions = sorted((state[key], key) for key in state if key.startswith("worker/"))
            own = [key for session, key in sessions if session[:2] == [oracle, name]]
            expired = [key for (*_, expires_at), key in sessions if expires_at <= now]
            for key in {*expired, *own[: 1 - MAX_SESSIONS_PER_WORKER]}:
                del state[key]
            state[f"worker/{token_hash(token)}"] = [oracle, name, now + WORKER_SESSION_SECONDS]
        return token

    def sign(self, person: Person, oracle: str, item: Item) -> Item:
        """Give it an id that proves, however much later, that it was dealt to this person."""
        self.dealt_images.add(images_in(item.fields), person.name)
        claim = f"{oracle}\n{person.name}\n{item.id}".encode()
        signature = hmac.digest(self._state["item_key"].encode(), claim, "sha256")[:8].hex()
        return Item(f"{item.id}.{signature}", item.fields)

    def verify(self, person: Person, oracle: str, signed_id: str) -> str:
        """Return the desk's own id."""
        item = Item(signed_id.rpartition(".")[0], {})
        if not hmac.compare_digest(signed_id.encode(), self.sign(person, oracle, item).id.encode()):
            raise DeskError("That item was never given to you.")
        return item.id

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
        labellers = read_labellers(self._file)
        named = {one.token_sha256: self._person(name, one) for name, one in labellers.items()}
        self.signed_out += (one.name for hashed, one in self._named_by_hash.items() if hashed not in named)
        self._named_by_hash, self._file_stamp = named, stamp
        self._has_owner = has_owner(labellers)
        if not self._has_owner:
            self._state.pop(OWNER, None)

    def _person(self, name: str, labeller: Labeller) -> Person:
        allowed = self._human_oracles if labeller.oracles is None else labeller.oracles
        oracles = tuple(oracle for oracle in self._human_oracles if oracle in allowed)
        return Person(name, "decider" if labeller.decides else "labeller", oracles)
