"""Which invited workers are about, and which of the others the open queries wait for."""

import time
from collections.abc import Callable, Mapping

from oracle_adapters.crowd.ballots import Ballots

MAX_NAMED_WORKERS = 5


class Attendance:
    """The caller holds the lock."""

    def __init__(
        self,
        ballots: Ballots,
        min_votes: int,
        absent_seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ):
        self._ballots = ballots
        self._min_votes = min_votes
        self._absent_seconds = absent_seconds
        self._clock = clock
        self._present_until: dict[str, float] = {}

    def note(self, worker: str) -> None:
        self._present_until[worker] = self._clock() + self._absent_seconds

    def not_come(self, invited: Mapping[str, str]) -> list[str]:
        """Where the invitations are of those who have never voted, and have not been here since the start."""
        ballots = self._ballots
        absent = (worker for worker in invited if worker not in self._present_until)
        return [
            invited[one] for one in absent if not (ballots.voted_on_by(one) or ballots.workers.has_voted(one))
        ]

    def waiting_for(self, invited: Mapping[str, str]) -> str | None:
        """`invited` says, by worker, where their invitation is."""
        voters = self._ballots.voters(invited)
        if len(voters) < self._min_votes:
            spammers = f", apart from {len(invited) - len(voters)} who count as spammers"
            return (
                f"a question needs {self._min_votes} workers (min_votes), and the invitations file has "
                f"{len(voters)}{spammers if len(invited) > len(voters) else ''}. "
                "The questions wait until you invite more."
            )
        now = self._clock()
        present = {worker for worker in voters if self._present_until.get(worker, now) > now}
        voted = {worker: self._ballots.voted_on_by(worker) for worker in voters}
        stuck = set[str]().union(*voted.values()).intersection(*(voted[worker] for worker in present))
        if not (awaited := [invited[worker] for worker in voters if stuck - voted[worker]]):
            return None
        more = f" and {len(awaited) - MAX_NAMED_WORKERS} more" * (len(awaited) > MAX_NAMED_WORKERS)
        return (
            "questions wait for the votes of invited workers who are not here: "
            f"{', '.join(awaited[:MAX_NAMED_WORKERS])}{more} of the invitations file. "
            "Remind them or invite others. If you delete a line, the votes so far decide."
        )
