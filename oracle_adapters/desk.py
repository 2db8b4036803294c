"""How the labelling page reaches an adapter that people answer in person."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oracle_adapters.contract import Oracle
from oracle_adapters.questions import Label


@dataclass(frozen=True, slots=True)
class Item:
    """What a person is shown. Nothing in it may tell an audit or a gold question from the rest."""

    id: str
    """The desk's own name for it, of at most 200 characters."""
    fields: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Empty:
    """Why a person has nothing to label, in words for them."""

    message: str
    link: str | None = None
    """An http(s) address to go on to, such as one that carries a completion code."""
    final: bool = False
    """Nothing more will come for this person, so the page stops asking."""


class DeskError(Exception):
    """The desk refuses, and nothing changed. The message is shown to the person."""


class Desk(Oracle):
    """An oracle whose answers come from the labelling page.

    The page calls the methods below from many threads at once, beside the adapter's own thread.
    Each may raise DeskError, or OracleError if a commit or the back end failed. The page has checked
    that the label fits the task's `Form`, and that the item was once dealt to this person.

    A `seat` names one of the person's open pages. A desk may deal each seat its own items.
    """

    @abstractmethod
    def lease(self, person: str, count: int, seat: str = "") -> Sequence[Item] | Empty:
        """Return up to `count` items that `person` now holds, and at least one.

        Those held already come first, in the same order, so a reloaded page loses nothing.
        """

    @abstractmethod
    def answer(self, person: str, item_id: str, label: Label | None) -> None:
        """Take a label, or None for "I don't know", even if the lease or the query has ended.

        Return only after `context.commit` has. The same answer sent twice counts once.
        """

    @abstractmethod
    def skip(self, person: str, item_id: str) -> None:
        """Leave the item to others. It is no answer. Unknown ids are ignored."""

    @abstractmethod
    def undo(self, person: str, item_id: str, seat: str = "") -> Item | None:
        """Take back this person's answer or skip, durably.

        Return the item to show them again, leased to them, or None if it is theirs but has yet to come.
        Refuse if it has gone to someone else.
        """

    @abstractmethod
    def release(self, person: str, seat: str | None = None) -> None:
        """Pass on at once what this person holds at this seat, or at every seat."""

    def may_undo(self, person: str, item_id: str) -> bool:
        """False if `undo` is sure to refuse. The page asks this for workers, and turns their button off."""
        return True

    def admit(self, params: Mapping[str, str]) -> str | None:
        """Name the worker who came by `/join/ORACLE?params#params`, or raise DeskError with the reason.

        The page gives them a session that can label at this desk and do nothing else. None says
        that the desk takes no workers: it is for the task's named labellers.
        """
        return None

    def admits(self, worker: str) -> bool:
        """Whether a worker whom `admit` has named may still come in. The page asks at each request."""
        return True

    def holders(self) -> Collection[str]:
        """Those who hold items, also from before a restart. The page releases any who have lost access."""
        return ()

    def waiting_for(self) -> str | None:
        """What keeps open queries from being answered, in a sentence for the person who runs the task."""
        return None
