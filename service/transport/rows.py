"""Takes rows in batches, from a source that is always ready or from one that may stall."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from service.features.events import Message, Rejection
from service.task import Task
from service.transport.files import read_messages
from service.transport.lines import STANDARD_INPUT

Row = Message | Rejection

_MOST_ROWS_AHEAD = 20_000


class Rows:
    def __init__(self, rows: Iterator[Row]):
        self._rows = rows
        self.ended = False

    def take(self, most: int, wait_seconds: float) -> list[Row]:
        taken = list(islice(self._rows, most))
        self.ended = len(taken) < most
        return taken


class PipedRows(Rows):
    """Reads ahead on a thread, so that a quiet pipe holds up neither answers nor the rows it has sent."""

    def __init__(self, rows: Iterator[Row]):
        super().__init__(rows)
        self._ahead: deque[Row] = deque()
        self._failure: Exception | None = None
        self._reader = threading.Thread(target=self._read_ahead, name="rows", daemon=True)
        self._reader.start()

    def take(self, most: int, wait_seconds: float) -> list[Row]:
        if len(self._ahead) < most:
            self._reader.join(wait_seconds)
        done = not self._reader.is_alive()
        taken = [self._ahead.popleft() for _ in range(min(most, len(self._ahead)))]
        if done and not taken:
            if self._failure:
                raise self._failure
            self.ended = True
        return taken

    def _read_ahead(self) -> None:
        try:
            for row in self._rows:
                self._ahead.append(row)
                while len(self._ahead) >= _MOST_ROWS_AHEAD:
                    time.sleep(0.005)
        except Exception as error:
            self._failure = error


def open_rows(path: Path, task: Task) -> Rows:
    rows = read_messages(path, task.input, task.hidden_fields)
    if str(path) == STANDARD_INPUT or path.is_fifo() or path.is_char_device():
        return PipedRows(rows)
    # The first row is read at once, so that a wrong file is named before anything else is touched.
    return Rows(chain(list(islice(rows, 1)), rows))
