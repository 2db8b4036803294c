"""Lets open pages hear that the run has ended, before the server goes."""

import time
from typing import Literal

from pydantic import BaseModel, Field

from service.engine.status import ErrorStatus

POLL_SECONDS = 1
"""How often an open page asks."""
LINGER_SECONDS = 2.5 * POLL_SECONDS


class Commands(BaseModel):
    export: str | None = Field(None, description="Writes every label as CSV.")
    review: str | None = Field(None, description="Opens this page again.")


class Result(BaseModel):
    current: dict[str, int] = Field(description="Events by the source of their newest record.")
    error: ErrorStatus
    unsettled: int = Field(description="A pool's rows that have no label yet.")
    commands: Commands


class Run(BaseModel):
    state: Literal["running", "settled", "ended", "stopped"] = Field(
        description="Settled: no question is left, and the page stays open. "
        "Ended: the same, and the page closes. Stopped: it closes before the end of the input."
    )
    result: Result | None = Field(description="Once it is no longer running, for those who may browse.")


class Ending:
    def __init__(self) -> None:
        self.has_come = False
        self._asked_at = float("-inf")

    def note_listener(self) -> None:
        self._asked_at = time.monotonic()

    def announce(self) -> None:
        """With no page open, it returns at once."""
        self.has_come = True
        if time.monotonic() - self._asked_at < 2 * LINGER_SECONDS:
            time.sleep(LINGER_SECONDS)
