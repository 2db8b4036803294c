"""A process that scores events. It ends when its standard input does, however its parent has ended."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from epical.events.columns import Columns
from epical.events.event import Event
from epical.features.reader import EventReader
from epical.models.boundary import ModelSettings, Parts, Scores
from epical.models.registry import trainer_class

_GREETING = b"epical scores\n"
"""Replies follow it. Whatever Python printed while it started comes before."""


class ScoringProcess:
    """If it cannot start, or has gone as when memory ran short, it gives no scores."""

    def __init__(self, reading: tuple[Any, ...], family: str, settings: ModelSettings):
        """`reading` are the arguments of an `EventReader`."""
        self._process: subprocess.Popen[bytes] | None = None
        self._parts: Parts | None = None
        with suppress(OSError):
            self._process = _launch()
        self._exchange((reading, family, settings))

    def score(self, parts: Parts, payloads: Sequence[bytes]) -> Scores | None:
        is_new, self._parts = parts is not self._parts, parts
        scores: Scores | None = self._exchange((parts if is_new else None, payloads))
        return scores

    def close(self) -> None:
        if process := self._process:
            with suppress(OSError), process:
                process.kill()
        self._process = None

    def _exchange(self, message: object) -> Any:
        if not (self._process and self._process.stdin and self._process.stdout):
            return None
        try:
            _send(message, self._process.stdin)
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.close()
            return None


def _launch() -> subprocess.Popen[bytes]:
    path = os.pathsep.join(each for each in sys.path if isinstance(each, str))  # as imports skip the others
    process = subprocess.Popen(
        [sys.executable or "", "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # the parent scores what is left, and meets any real error itself
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": path},
        start_new_session=True,  # Ctrl-C is for the command, which finishes its batch first
    )
    for line in process.stdout or ():
        if line.endswith(_GREETING):
            break
    return process


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    replies.write(_GREETING)
    replies.flush()
    reading, family, settings = pickle.load(requests)
    reader, load = EventReader(*reading), trainer_class(family).load_predictor
    _send("ready", replies)
    while True:
        parts, payloads = pickle.load(requests)
        if parts:
            predictor = load(settings, parts)
        blank = [""] * len(payloads)
        _send(predictor.score(reader.views(Columns(Event, blank, payloads, blank))), replies)


if __name__ == "__main__":
    gc.set_threshold(100_000)
    own_output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the replies
    with suppress(EOFError):
        _serve(sys.stdin.buffer, own_output)
