"""Runs a call on a thread that does not hold up the end of the process, as an executor's would."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")

_SWITCH_SECONDS = 0.0005


def share_lock_often() -> None:
    """Each numpy call or read lets go of Python's lock, and by default waits 5 ms to get it back."""
    sys.setswitchinterval(_SWITCH_SECONDS)


def in_background(call: Callable[[], Result], name: str) -> Future[Result]:
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return outcome
