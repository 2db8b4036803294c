"""Shows on standard error how a long run is going."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from service.engine.status import Status

SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Callable[[Status], None]]:
    """One line that is redrawn on a terminal. In a log, or among the labels, a line now and then."""
    if sys.stderr.isatty() and not sys.stdout.isatty():
        from rich.console import Console

        with Console(stderr=True).status("Starting") as line:
            yield lambda status: line.update(_in_words(status))
        return

    due = time.monotonic() + SECONDS_BETWEEN_LINES

    def print_if_due(status: Status) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + SECONDS_BETWEEN_LINES
            print(_in_words(status), file=sys.stderr)

    yield print_if_due


def _in_words(status: Status) -> str:
    return (
        f"{status.events:,} events, {status.current.get('imputed', 0):,} imputed, "
        f"{status.asked_events:,} asked about, {status.open_queries:,} awaiting an answer"
    )
