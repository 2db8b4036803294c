"""Shows on standard error how a long run is going."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from epical.cli.summary import (
    best_case_in_words,
    confusions_in_words,
    failure_in_words,
    halving_advice,
    proof_wait_in_words,
    range_in_words,
    rounded,
)
from epical.cli.terminal import printable
from epical.engine.status import Status

SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Callable[[Status], None]]:
    """One line that is redrawn on a terminal. In a log, or among the labels, a line now and then."""
    if sys.stderr.isatty() and not sys.stdout.isatty():
        from rich.console import Console

        with Console(stderr=True).status("Starting") as line:
            yield _advising(lambda status: line.update(_in_words(status)))
        return

    due = time.monotonic() + SECONDS_BETWEEN_LINES

    def print_if_due(status: Status) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + SECONDS_BETWEEN_LINES
            print(_in_words(status), file=sys.stderr)

    yield _advising(print_if_due)


def _advising(show: Callable[[Status], None]) -> Callable[[Status], None]:
    """Also gives each kind of advice once."""
    given: set[str] = set()

    def advise_and_show(status: Status) -> None:
        for kind, words in _advice(status):
            if kind not in given:
                given.add(kind)
                print(printable(words), file=sys.stderr)
        show(status)

    return advise_and_show


def _advice(status: Status) -> Iterator[tuple[str, str]]:
    if status.pool and (best := status.pool.best_case):
        yield "size", best_case_in_words(best)
    if status.halving_target:
        yield "halving", halving_advice(status.halving_target)
    if period := status.period:
        if period.obstacle:
            yield period.obstacle, proof_wait_in_words(period.obstacle)
        if status.proofs and (newest := status.proofs[-1]).verdict != "confirmed":
            yield f"proof {newest.number}", failure_in_words(newest)
    if status.target_out_of_reach:
        disagrees = f"Oracle {status.reference_oracle} disagrees with itself too often to confirm the target."
        yield "disagreement", " ".join([disagrees, *confusions_in_words(status.slips)])


def _in_words(status: Status) -> str:
    period = status.period
    phase = f", {period.phase} a period" if period and period.phase != "open" else ""
    left = status.answers_to_confirm if status.pool or phase else None
    proved = f", {period.proved:,} proved" if period and period.proved else ""
    return (
        f"{status.events:,} events, {status.current.get('imputed', 0):,} imputed, "
        f"{status.asked_events:,} asked about, {status.open_queries:,} awaiting an answer{proved}{phase}"
    ) + (f", about {rounded(left):,} answers to go{range_in_words(status)}" if left else "")
