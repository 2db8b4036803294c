"""A process that scores events. It ends when its standard input does, however its parent has ended."""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from service.events.columns import Columns
from service.events.event import Event
from service.features.reader import EventReader
from service.models.boundary import ModelSettings, Parts, Scores
from service.models.registry import trainer_class


class ScoringProcess:
    """If it cannot start, or has gone as when memory ran short, it gives no scores."""

    def __init__(self, reading: tuple[Any, ...], family: str, settings: ModelSettings):
        """`reading` are the arguments of an `EventReader`."""
        self._process: subprocess.Popen[bytes] | None = None
        self._parts: Parts | None = None
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the command, which finishes its batch first
            )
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


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve(requests: IO[bytes], replies: IO[bytes]) -> None:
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
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        _serve(sys.stdin.buffer, sys.stdout.buffer)
    os._exit(0)  # or Python would try the broken pipe again, and complain
