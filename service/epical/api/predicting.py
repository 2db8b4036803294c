"""The work behind `Model`."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from epical.api.rows import InputTable
from epical.api.tables import Rows
from epical.cli.export import save_predictor
from epical.events.event import Rejection
from epical.events.settings import InputSettings
from epical.events.table import Row
from epical.features.build import build_reader
from epical.runtime.prediction import ROWS_AT_ONCE, Model
from epical.runtime.predictor_file import pack_predictor, read_predictor, unpack_predictor
from epical.runtime.usual_fields import SAMPLE_EVENTS, unusual
from epical.task.schema import Task
from epical.transport.row_events import by_row, read_rows

log = logging.getLogger(__name__)


class Predicting:
    def __init__(self, model: Model, pack: Callable[[], bytes], columns: set[str] | None = None):
        """Of any rows it reads only the `columns` that it has learned from."""
        self._model, self._pack, self._columns = model, pack, columns
        self.labels = np.array(model.labels.names, object)

    @classmethod
    def of(cls, model: Model, task: Task, columns: set[str]) -> Self:
        def pack() -> bytes:
            """The file names the columns too, so that both give the same labels for any rows."""
            settings = model.reader.settings
            settings = settings.model_copy(update={"fields": settings.fields or sorted(columns)})
            reader = build_reader(settings, task.hidden_fields, task.web.image_origins)
            return pack_predictor(replace(model, reader=reader), task)

        return cls(model, pack, columns)

    @classmethod
    def read(cls, path: Path, image_root: Path | None) -> Self:
        model, content = read_predictor(path, image_root).model, path.read_bytes()
        return cls(model, lambda: content)

    @classmethod
    def unpacked(cls, content: bytes, image_root: Path | None) -> Self:
        return cls(unpack_predictor("the pickled model", content, image_root).model, lambda: content)

    def __reduce__(self) -> tuple[Any, ...]:
        """As its file, which later releases can read. An encoder cannot be pickled."""
        return self.unpacked, (self._pack(), self._model.reader.settings.image_root)

    def save(self, path: Path) -> None:
        save_predictor(self._pack(), path)

    def decisions(self, rows: Rows | Iterable[str]) -> NDArray[Any]:
        predictions = self._model.predict(self._messages(rows))
        return np.fromiter((each["label"] for each in predictions), object, len(predictions))

    def chances(self, rows: Rows | Iterable[str]) -> NDArray[np.float64]:
        messages, model = self._messages(rows), self._model
        chances = np.full((len(messages), len(self.labels)), np.nan)
        for first in range(0, len(messages), ROWS_AT_ONCE):
            batch = read_rows(some := messages[first : first + ROWS_AT_ONCE], model.reader)
            events = enumerate(by_row(some, batch, batch.events), first)
            if places := [place for place, each in events if not isinstance(each, Rejection)]:
                chances[places] = model.predictor.score(batch.views).probabilities
        return chances

    def _messages(self, rows: Rows | Iterable[str]) -> Sequence[Row]:
        reader = self._model.reader
        text, images = reader.settings.text, reader.settings.images
        table = InputTable(rows, strings_as=(text + images)[0] if len(text + images) == 1 else None)
        table.require_named_fields(InputSettings(text=text, images=images))
        messages = table.messages(self._columns or set(table.columns))
        sample = read_rows(messages[:SAMPLE_EVENTS], reader).events
        for sentence in unusual(self._model.usual_fields, reader, sample):
            log.warning("%s", sentence)
        return messages
