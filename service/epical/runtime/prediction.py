"""What the current model says of rows. It asks nothing and changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NotRequired, Self, TypedDict

from epical.engine.engine import Engine
from epical.errors import EpicalError
from epical.events.event import Rejection
from epical.events.table import Row
from epical.features.reader import EventBatch, EventReader
from epical.label_space import LabelSpace, label_of
from epical.models.boundary import Predictor
from epical.runtime.usual_fields import FieldKind
from epical.transport.row_events import by_row, read_rows
from oracle_adapters import Label

ROWS_AT_ONCE = 1000


class Prediction(TypedDict):
    id: str | None
    label: Label | None
    confidence: float | None
    reason: NotRequired[str]
    """Why the row was rejected."""


class NoModelError(EpicalError):
    pass


@dataclass(frozen=True, slots=True)
class Model:
    """A predictor never changes, so this may be used on any thread while the engine goes on."""

    labels: LabelSpace
    reader: EventReader
    predictor: Predictor
    usual_fields: dict[str, FieldKind] = field(default_factory=dict)

    @classmethod
    def of(cls, engine: Engine) -> Self:
        if not engine.learner.log:
            raise NoModelError("there is no model yet: no question has been answered")
        return cls(engine.task.label_space, engine.reader, engine.learner.predictor)

    def predict(self, rows: Sequence[Row]) -> list[Prediction]:
        """One for each row, in their order."""
        predictions: list[Prediction] = []
        for first in range(0, len(rows), ROWS_AT_ONCE):
            batch = read_rows(some := rows[first : first + ROWS_AT_ONCE], self.reader)
            predictions += [
                {"id": None, "label": None, "confidence": None, "reason": each.detail}
                if isinstance(each, Rejection)
                else each
                for each in by_row(some, batch, self._score(batch))
            ]
        return predictions

    def _score(self, batch: EventBatch) -> list[Prediction]:
        if not batch.events:
            return []
        labels, confidences = self.labels.coding.decide(self.predictor.score(batch.views).probabilities)
        return [
            {"id": event.id, "label": label_of(self.labels[label]), "confidence": confidence}
            for event, label, confidence in zip(
                batch.events, labels.tolist(), confidences.tolist(), strict=True
            )
        ]
