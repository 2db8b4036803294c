"""What a running process knows about itself. The runtime writes it, and any thread may read it."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from epical.engine.status import Status

COMMIT_BUCKETS_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, float("inf"))


@dataclass(slots=True)
class OracleVitals:
    failures: int = 0
    problem: str | None = None
    """Why the last call to the adapter failed, or None if it worked."""
    is_fatal: bool = False
    """Waiting will not mend the problem, and no other oracle can take the queries."""


@dataclass(slots=True)
class Vitals:
    oracles: dict[str, OracleVitals] = field(default_factory=dict)
    status: Status | None = None
    """The core as of its last commit. None while this process is not the active learner."""
    problem: str | None = "starting"
    """Why the stream is not moving."""
    stalled: str | None = None
    """Why events wait although answers are taken: the Schema Registry cannot be used."""
    lag: dict[str, int] = field(default_factory=lambda: {"events": 0, "answers": 0, "referrals": 0})
    standby: bool = False
    """Other processes do all the work, and this one is ready to take over."""
    model_age_seconds: float | None = None
    stale_model: bool = False
    """This and the one above are a scorer's."""
    lost_records: int = 0
    bad_answers: int = 0
    restores: int = 0
    restoring_since: float = 0.0
    restore_seconds: float = 0.0
    state_bytes: int = 0
    commit_failures: int = 0
    commit_seconds: float = 0.0
    commits_by_bucket: list[int] = field(default_factory=lambda: [0] * len(COMMIT_BUCKETS_SECONDS))

    def restored(self) -> None:
        self.restores += 1
        self.restore_seconds = time.monotonic() - self.restoring_since

    @contextmanager
    def committing(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except Exception:
            self.commit_failures += 1
            raise
        seconds = time.monotonic() - started
        self.commit_seconds += seconds
        self.commits_by_bucket[bisect_left(COMMIT_BUCKETS_SECONDS, seconds)] += 1
