"""Lets open pages hear that the run has ended, before the server goes."""

import threading
import time
from typing import Literal

from pydantic import BaseModel, Field

from epical.engine.status import ErrorStatus, Obstacle, PeriodStatus
from oracle_adapters.recent import Recent

PATIENCE_SECONDS = 6
"""An open page asks every second."""


class Commands(BaseModel):
    export: str | None = Field(None, description="Writes every label as CSV.")
    review: str | None = Field(None, description="Opens this page again.")


class Result(BaseModel):
    current: dict[str, int] = Field(description="Events by the source of their newest record.")
    error: ErrorStatus
    period: PeriodStatus | None = Field(description="How a stream's proofs stand.")
    unlabelled: int = Field(description="A pool's rows that have no record, or only a guess.")
    timed_out: int = Field(
        description="Queries of this run that timed out, if rows are left with only a guess."
    )
    obstacle: Obstacle | None = Field(description="What has ruled a pool's proof out.")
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
        self._unaware = Recent[float]()
        """By page: when it last asked."""
        self._changed = threading.Condition()

    def tell(self, page: str) -> bool:
        """Whether the end has come. A caller that names no page is not waited for."""
        with self._changed:
            if self.has_come:
                self._unaware.pop(page, None)
                self._changed.notify()
            elif page:
                self._unaware[page] = time.monotonic()
            return self.has_come

    def announce(self) -> None:
        """Return once each open page has heard."""
        with self._changed:
            self.has_come = True
            closed_before = time.monotonic() - PATIENCE_SECONDS
            self._changed.wait_for(
                lambda: all(at < closed_before for at in self._unaware.values()), PATIENCE_SECONDS
            )
