"""Scores a long file's events on the other cores, ahead of the core's need.

A predictor never changes, so the scores are the same wherever they are computed. It takes processes, as
most of the work holds Python's lock.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

from epical.background import share_lock_often
from epical.cores import core_count
from epical.engine.scorer import Models
from epical.events.columns import Columns
from epical.events.event import Event
from epical.features.reader import EventReader
from epical.features.views import Views
from epical.models.boundary import Parts, Scores
from epical.runtime.scoring_process import ScoringProcess
from epical.task.schema import Task

_MAX_PROCESSES = 3
"""More would only wait for the core."""
_MIN_ROWS, _MIN_ROWS_OF_MODEL = 50_000, 4000
"""From here on it pays to start a process, and to send it a model."""


class SpareCores:
    def __init__(self, task: Task, reader: EventReader):
        self._task, self._reader = task, reader
        gains = task.learner.rule.model != "linear"  # The linear model changes with every answer.
        self._count = min(_MAX_PROCESSES, core_count() - 1) if gains else 0
        self._idle: SimpleQueue[ScoringProcess] = SimpleQueue()
        self._threads: ThreadPoolExecutor | None = None
        self._rows = self._model_began = 0
        self._model: tuple[Models, int] | None = None
        self._parts: Parts | None = None

    def scores(self, models: Models, blocks: Sequence[Views]) -> Iterator[Scores]:
        if self._model != (models, models.generation):
            self._model, self._model_began, self._parts = (models, models.generation), self._rows, None
        waiting = deque(blocks)
        while waiting and not self._is_worthwhile(waiting):
            self._rows += len(waiting[0])
            yield models.predictor.score(waiting.popleft())
        if waiting:
            yield from self._shared(models, list(waiting))

    def adopt(self, task: Task) -> None:
        """The processes know the labels, so new ones start when they are next needed."""
        self.close()
        self._task = task

    def close(self) -> None:
        threads, self._threads = self._threads, None
        if threads:
            threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().close()

    def _is_worthwhile(self, blocks: Sequence[Views]) -> bool:
        has_lasted = self._rows >= max(_MIN_ROWS, self._model_began + _MIN_ROWS_OF_MODEL)
        # An encoder has threads of its own.
        return has_lasted and self._count > 0 and len(blocks) > 1 and not self._reader.embed

    def _shared(self, models: Models, blocks: list[Views]) -> Iterator[Scores]:
        """The processes work from the front. Whenever this one would wait, it takes a block from the back."""
        threads = self._threads = self._threads or self._start()
        parts = self._parts = self._parts or models.predictor.parts()
        futures = [Future[Scores | None]()] + [threads.submit(self._send, parts, each) for each in blocks[1:]]
        own: dict[int, Scores] = {}

        def score_here(number: int) -> Scores:
            return models.predictor.score(self._reader.views(blocks[number].events))

        try:
            for number, future in enumerate(futures):
                if future.cancel():
                    yield own.pop(number) if number in own else score_here(number)
                    continue
                for later in range(len(blocks) - 1, number, -1):
                    if not future.done() and later not in own and futures[later].cancel():
                        own[later] = score_here(later)
                yield future.result() or score_here(number)
        finally:
            for future in futures:
                future.cancel()

    def _start(self) -> ThreadPoolExecutor:
        """A thread for each process. Until that has started, all blocks are taken from it."""
        share_lock_often()
        task, threads = self._task, ThreadPoolExecutor(self._count, "spare core")
        setup = (task.input, task.hidden_fields), task.learner.rule.model, task.model_settings(0)
        for _ in range(self._count):
            threads.submit(lambda: self._idle.put(ScoringProcess(*setup)))
        return threads

    def _send(self, parts: Parts, block: Views) -> Scores | None:
        process = self._idle.get()
        try:
            return process.score(parts, Columns.of(Event, block.events).fields[1])
        finally:
            self._idle.put(process)
