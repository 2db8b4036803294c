"""Takes the threads and the clock out of the runtime. All the rest of it runs as it does in a service."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from random import Random
from unittest.mock import patch

from epical.engine.messages import FitJob
from epical.models.boundary import Trainer
from epical.runtime.inbox import Inbox, Submission
from epical.runtime.session import Session
from oracle_adapters import Query

HandOver = Callable[[list[Query], list[str]], None]

_READERS_OF_THE_CLOCK = (
    "runtime.runtime",
    "runtime.session",
    "runtime.rereading",
    "runtime.backoff",
    "history.keeper",
)
_SECONDS_A_READING = 0.004
_JUST_AFTER_FORMAT_1_STATE = 1_798_585_200.0


class Clock:
    """Stands in for the module `time`. Each reading takes a moment, so that a slice of work ends."""

    def __init__(self) -> None:
        self._now = _JUST_AFTER_FORMAT_1_STATE

    def time(self) -> float:
        self._now += _SECONDS_A_READING
        return self._now

    monotonic = time

    def sleep(self, seconds: float) -> None:
        self._now += seconds


class SlowFits:
    """Stands in for the fit's thread."""

    def __init__(self, random: Random):
        self.running: tuple[FitJob, Future[Trainer]] | None = None
        self._random, self._steps_left = random, 0

    def start(self, job: FitJob, name: str) -> Future[Trainer]:
        self.running, self._steps_left = (job, Future()), self._random.randrange(8)
        return self.running[1]

    def step(self) -> bool:
        """Return whether a fit has ended."""
        self._steps_left -= 1
        if not self.running or self._steps_left >= 0:
            return False
        (job, outcome), self.running = self.running, None
        outcome.set_result(job())
        return True


class _IdleWorker:
    """Stands in for an adapter and its thread."""

    def __init__(self, hand_over: HandOver):
        self._hand_over = hand_over

    def hand_over(self, queries: list[Query], withdrawn: list[str], priorities: Mapping[str, float]) -> None:
        self._hand_over(queries, withdrawn)

    def is_alive(self) -> bool:
        return False

    def start(self, *_: float) -> None:
        pass

    stop = join = start


@contextmanager
def without_threads(
    session: type[Session],
    clock: Clock,
    fits: SlowFits,
    random: Random,
    hand_over: HandOver,
    step: Callable[[], Iterable[Submission]],
) -> Iterator[None]:
    """`step` is called at each turn of the stream's loop, and returns what other threads would have sent."""

    class SteppedInbox(Inbox):
        def take(self, wait_seconds: float) -> list[Submission]:
            self._waiting += step()
            return super().take(0)

    stand_ins = {f"{module}.time": clock for module in _READERS_OF_THE_CLOCK} | {
        "runtime.backoff.random": random,
        "runtime.fitting.in_background": fits.start,
        "runtime.runtime.Session": session,
        "runtime.session.Inbox": SteppedInbox,
        "runtime.session.Session._build_worker": lambda *_: _IdleWorker(hand_over),
    }
    with ExitStack() as patches:
        for name, stand_in in stand_ins.items():
            patches.enter_context(patch(f"epical.{name}", stand_in))
        yield
