"""The labels that the page offers first for an event. They come sorted by name, so no guess stands out."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from epical.arrays import Floats
from epical.compact_json import pack
from epical.engine.engine import Engine
from epical.events.content import IMAGE_DIGESTS
from epical.events.event import Event
from epical.models.boundary import Predictor
from epical.runtime.runtime import Runtime
from oracle_adapters import Form, Question, images_in

DIGIT_KEYS = 10
"""A question with no more labels has a key for each, and needs no shortlist."""
PATIENCE_SECONDS = 0.01

Shortlist = list[list[str]]
"""Some labels of each question."""


class _Model(NamedTuple):
    form: Form
    predictor: Predictor | None


class Shortlists:
    def __init__(self) -> None:
        self._looker = ThreadPoolExecutor(1, "shortlist")
        self._lock = threading.Lock()
        self._looking: Future[None] | None = None
        self._model: _Model | None = None

    def of(self, runtime: Runtime, contents: Sequence[Mapping[str, Any]]) -> list[Shortlist]:
        """From the fields that the person sees, so an audit or a gold question gets one like any other."""
        form, length = runtime.task.form, runtime.task.web.shortlist
        is_wanted = contents and length and any(len(each.labels) > DIGIT_KEYS for each in form.questions)
        if not (is_wanted and (predictor := self._predictor(runtime, form))):
            return [[[] for _ in form.questions] for _ in contents]
        views = runtime.reader.views(list(map(_event, contents)))
        return [shortlist(form, row, length) for row in predictor.score(views).probabilities]

    def _predictor(self, runtime: Runtime, form: Form) -> Predictor | None:
        """Rather than wait for a commit to end, it takes the model that it saw last."""
        with self._lock:
            if not self._looking or self._looking.done():
                self._looking = self._looker.submit(runtime.inspect, self._look)
            looking = self._looking
        wait([looking], PATIENCE_SECONDS if self._model and self._model.form is form else None)
        model = self._model
        return model.predictor if model and model.form is form else None

    def _look(self, engine: Engine) -> None:
        self._model = _Model(engine.task.form, engine.learner.predictor if engine.learner.can_guess else None)


def _event(fields: Mapping[str, Any]) -> Event:
    """With the digests of its images, so that none is fetched again."""
    digests = {str(image): image.digest for image in images_in(fields)}
    return Event("", pack({**fields, IMAGE_DIGESTS: digests} if digests else fields), 0)


def shortlist(form: Form, chances: Floats, length: int) -> Shortlist:
    """`chances` has one for each of the form's flat names."""
    ends = list(accumulate(len(each.labels) for each in form.questions))
    return [
        _likeliest(*each, length) for each in zip(form.questions, np.split(chances, ends[:-1]), strict=True)
    ]


def _likeliest(question: Question, chances: Floats, length: int) -> list[str]:
    if len(question.labels) <= DIGIT_KEYS or not np.ptp(chances):
        return []
    return sorted((question.labels[place] for place in np.argsort(-chances)[:length]), key=str.casefold)
