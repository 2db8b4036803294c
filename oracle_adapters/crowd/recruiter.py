"""Where a crowd's workers come from, and how they are paid."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from oracle_adapters.desk import Empty


class Recruiter(ABC):
    """It keeps what has been spent in `state["spent"]`. Its methods are called from many threads."""

    @property
    def invited(self) -> Mapping[str, str] | None:
        """Every worker, with words by which the task's owner knows them. None if they are not known."""
        return None

    @property
    @abstractmethod
    def exhausted(self) -> bool:
        """No more votes can be had."""

    @abstractmethod
    def admit(self, params: Mapping[str, str]) -> str:
        """The name of the worker who followed a link, or DeskError."""

    def admits(self, worker: str) -> bool:
        """Whether a worker who was admitted still is. It does not reach the back end."""
        return True

    @abstractmethod
    def allowance(self, worker: str) -> int:
        """How many more items they may answer. It does not reach the back end."""

    @abstractmethod
    def count(self, worker: str, *, votes: int = 0, skips: int = 0) -> None:
        """Note their work. A negative count takes it back."""

    @abstractmethod
    def turn_away(self, worker: str, *, spammer: bool) -> Empty:
        """What to tell a worker who gets no item."""

    def recruit(self, votes_wanted: Callable[[], Sequence[int]]) -> None:  # noqa: B027 - invited workers come by themselves
        """Find enough workers, given the fewest further votes that each open query needs."""

    def close(self) -> None:  # noqa: B027 - there may be nothing to release
        """Stop recruiting."""
