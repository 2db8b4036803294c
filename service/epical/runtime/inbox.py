"""Carries inputs from other threads to the stream's thread, and the outcome of their commit back."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from epical.engine.messages import Input, Refusal
from oracle_adapters import OracleError

Changes = Mapping[str, bytes | None]


class UnavailableError(OracleError):
    """The service is starting, restoring or stopping. Sending the same input again later is safe."""

    def __init__(self) -> None:
        super().__init__("The service cannot save anything just now. Try again in a moment.")


@dataclass(slots=True)
class Submission:
    inputs: Sequence[Input]
    changes: Changes
    refusals: list[Refusal] = field(default_factory=list)
    durable: Future[None] = field(default_factory=Future)


class Inbox:
    """Bounded by its callers: each waits for the one submission that it has made."""

    def __init__(self) -> None:
        self._arrived = threading.Condition()
        self._waiting: list[Submission] = []
        self._taken: list[Submission] = []
        self._closed = False

    @property
    def has_submissions(self) -> bool:
        return bool(self._waiting)

    def require_open(self) -> None:
        if self._closed:
            raise UnavailableError

    def submit(self, inputs: Sequence[Input], take_changes: Callable[[], Changes] = dict) -> list[Refusal]:
        """Block until the inputs and changes are durable."""
        with self._arrived:
            self.require_open()
            # Taken under the lock, so that two threads' changes to one key are committed in order.
            submission = Submission(inputs, take_changes())
            self._waiting.append(submission)
            self._arrived.notify()
        submission.durable.result()
        return submission.refusals

    def take(self, wait_seconds: float) -> list[Submission]:
        with self._arrived:
            self._arrived.wait_for(lambda: self._waiting, wait_seconds)
            self._taken, self._waiting = self._waiting, []
            return self._taken

    def acknowledge(self) -> None:
        """What was taken last is durable."""
        taken, self._taken = self._taken, []
        for submission in taken:
            submission.durable.set_result(None)

    def close(self) -> None:
        with self._arrived:
            self._closed = True
            for submission in self._taken + self._waiting:
                submission.durable.set_exception(UnavailableError())
            self._taken, self._waiting = [], []
