"""Takes the threads and the clock out of the runtime. All the rest of it runs as it does in a service."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from math import inf
from unittest.mock import patch

from epical.engine.messages import FitJob, Input, Refusal
from epical.models.boundary import Trainer
from epical.runtime.inbox import Changes, Inbox, Submission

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
        self.now = _JUST_AFTER_FORMAT_1_STATE
        """For the simulation itself, whose looks take no time."""

    def time(self) -> float:
        self.now += _SECONDS_A_READING
        return self.now

    monotonic = time

    def sleep(self, seconds: float) -> None:
        self.now += seconds


class SlowFits:
    """Stands in for the fit's thread. `duration` gives each fit's length, in the unit that `step` takes."""

    def __init__(self, duration: Callable[[], float]):
        self.running: tuple[FitJob, Future[Trainer]] | None = None
        self._duration, self._left = duration, 0.0

    def start(self, job: FitJob, name: str) -> Future[Trainer]:
        self.running, self._left = (job, Future()), self._duration()
        return self.running[1]

    def step(self, elapsed: float = 1) -> bool:
        """Return whether a fit has ended."""
        self._left -= elapsed
        if not self.running or self._left >= 0:
            return False
        (job, outcome), self.running = self.running, None
        outcome.set_result(job())
        return True


class ThreadlessWorker:
    """Stands in for an adapter's thread. A subclass says what becomes of the queries."""

    def is_alive(self) -> bool:
        return False

    def start(self, *_: float) -> None:
        pass

    stop = join = start


@contextmanager
def without_threads(
    clock: Clock,
    fits: SlowFits,
    step: Callable[[float], Iterable[Submission]],
    others: Mapping[str, object],
) -> Iterator[None]:
    """`step` is called at each turn of the stream's loop, with the seconds for which that would wait. It
    returns what other threads would have sent. `others` are more stand-ins, by their path in `epical`."""

    class SteppedInbox(Inbox):
        def submit(
            self, inputs: Sequence[Input], take_changes: Callable[[], Changes] = dict
        ) -> list[Refusal]:
            """It cannot wait for the commit, which follows in the same turn."""
            self._waiting.append(Submission(inputs, take_changes()))
            return []

        def take(self, wait_seconds: float) -> list[Submission]:
            sent = step(wait_seconds)
            self._waiting += sent
            return super().take(0)

    stand_ins = {f"{module}.time": clock for module in _READERS_OF_THE_CLOCK} | {
        "runtime.fitting.in_background": fits.start,
        "runtime.fitting.wait": lambda _: fits.step(inf),
        "runtime.session.Inbox": SteppedInbox,
        **others,
    }
    with ExitStack() as patches:
        for name, stand_in in stand_ins.items():
            patches.enter_context(patch(f"epical.{name}", stand_in))
        yield
