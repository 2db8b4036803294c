"""Runs a slow fit beside the stream."""

from concurrent.futures import Future, wait

from epical.background import in_background, share_lock_often
from epical.engine.messages import FitJob, FittedModel
from epical.models.boundary import Trainer


class Fitter:
    """A fit is not stored. If the process ends first, the next one asks for it again."""

    def __init__(self) -> None:
        self._running: Future[Trainer] | None = None

    @property
    def is_done(self) -> bool:
        return self._running is not None and self._running.done()

    def start(self, job: FitJob) -> None:
        share_lock_often()
        self._running = in_background(job, "fit")

    def wait(self) -> None:
        if self._running:
            wait([self._running])

    def take(self) -> list[FittedModel]:
        """The result, once there is one. A fit that failed raises here."""
        if not (self._running and self.is_done):
            return []
        done, self._running = self._running, None
        return [FittedModel(done.result())]
