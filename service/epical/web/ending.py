"""Lets open pages hear that the run has ended, before the server goes."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel, Field

from epical.engine.status import ErrorStatus, Obstacle, PeriodStatus
from epical.errors import EpicalError
from epical.web.table import TableOffer
from oracle_adapters.recent import Recent

PATIENCE_SECONDS = 6
"""An open page asks every second."""
DOWNLOAD_SECONDS = 120
"""How long it waits for a table that a page has begun to fetch."""

log = logging.getLogger(__name__)


class Commands(BaseModel):
    export: str | None = Field(None, description="Exports the labels, once it is told in which form.")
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
    problem: str | None = Field(description="The failure that has ended the command, if one has.")
    table: TableOffer | None = Field(description="For those who decide.")
    awaits_download: bool = Field(description="Whether the server stays until this page has got the table.")


class Run(BaseModel):
    state: Literal["running", "settled", "ended", "stopped"] = Field(
        description="Settled: no question is left, and the page stays open. "
        "Ended: the same, and the page closes. Stopped: it closes before the end of the input."
    )
    result: Result | None = Field(description="Once it is no longer running, for those who may browse.")


class Ending:
    def __init__(self) -> None:
        self.has_come = False
        self.problem: str | None = None
        self._downloads = 0
        self._unaware = Recent[float]()
        """By page: when it last asked."""
        self._changed = threading.Condition()

    def tell(self, page: str, *, will_download: bool = False) -> bool:
        """Whether the end has come. A caller that names no page is not waited for."""
        with self._changed:
            if self.has_come:
                if not will_download:
                    self._unaware.pop(page, None)
                self._changed.notify()
            elif page:
                self._unaware[page] = time.monotonic()
            return self.has_come

    @contextmanager
    def held_up_by(self, page: str) -> Iterator[None]:
        """While this page fetches the table."""
        with self._changed:
            self._downloads += 1
            self._unaware.pop(page, None)
        try:
            yield
        finally:
            with self._changed:
                self._downloads -= 1
                self._changed.notify()

    @contextmanager
    def announcing(self) -> Iterator[None]:
        """Pages hear of the end of this block, and of the cause if it fails."""
        try:
            yield
        except (EpicalError, OSError) as error:
            self.problem = str(error).encode(errors="replace").decode()
            self._announce()
            raise
        self._announce()

    def _announce(self) -> None:
        """Return once each open page has heard, and has got the table if it is offered one."""
        with self._changed:
            self.has_come = True
            closed_before = time.monotonic() - PATIENCE_SECONDS
            self._changed.wait_for(
                lambda: all(at < closed_before for at in self._unaware.values()), PATIENCE_SECONDS
            )
            if self._downloads:
                log.info("Sending the labels to an open page")
            self._changed.wait_for(lambda: not self._downloads, DOWNLOAD_SECONDS)
