"""What the learner tells scorers: the parts of its predictors that changed, and then a `ModelUpdate`."""

from dataclasses import dataclass

import orjson
from xxhash import xxh3_64_intdigest

from epical.control.policy import Policy
from epical.engine.scorer import Models
from epical.errors import StateError
from epical.features.encoders import EncoderChoice
from epical.label_space import LabelSpace
from epical.models.boundary import ModelSettings, Parts, Predictor
from epical.models.guard import Guard
from epical.models.registry import trainer_class
from epical.state import schemas
from epical.state.codec import Changes, decode, encode
from epical.state.parts import PartStore
from oracle_adapters import Form

UPDATE_KEY = "bulletin"
"""Every release looks here for the format, so that a scorer that is too old stops."""

_PREFIXES = ("model", "guard")


@dataclass(slots=True)
class ModelUpdate:
    labels: list[str]
    features: str
    family: str
    at: float
    events: int
    version: int
    policy: Policy
    encoder: EncoderChoice
    questions: dict[str, bool]
    checksum: int = 0
    """Of all the parts."""
    format: int = schemas.FORMAT


class Broadcaster:
    def __init__(self, models: Models):
        self._models, self._generation, self._checksum = models, -1, 0
        self._stores = [PartStore(prefix, {}) for prefix in _PREFIXES]

    def records(self, update: ModelUpdate) -> list[tuple[str, bytes | None]]:
        models = self._models
        changes: Changes = {}
        if self._generation != models.generation:
            parts = [predictor.parts() if predictor else {} for predictor in (models.predictor, models.guard)]
            changes = self._stores[0].changes(parts[0]) | self._stores[1].changes(parts[1])
            self._generation, self._checksum = models.generation, _checksum(parts)
        update.checksum = self._checksum
        return [*changes.items(), (UPDATE_KEY, encode(schemas.ModelUpdate, update))]


class Mirror:
    """A scorer's copy of the learner's models. It is always as some commit left it."""

    predictor: Predictor
    guard: Predictor | None

    def __init__(self) -> None:
        self.update: ModelUpdate | None = None
        self.generation = 0
        self._records: dict[str, bytes] = {}
        self._committed: tuple[bytes | None, dict[str, bytes]] | None = None

    @property
    def version(self) -> int:
        return self.update.version if self.update else 0

    def take(self, key: str, value: bytes | None) -> None:
        if key == UPDATE_KEY:
            self._committed = value, dict(self._records)
        elif value is None:
            self._records.pop(key, None)
        else:
            self._records[key] = value

    def refresh(self) -> None:
        """Follow the newest update that has been taken. A learner of an older release is waited for."""
        if not self._committed:
            return
        (packed, records), self._committed = self._committed, None
        found = orjson.loads(packed)["format"] if packed else 0
        if found > schemas.FORMAT:
            raise StateError(f"the model topic has format {found}: run the learner's release of Epical")
        if not packed or found < schemas.FORMAT:
            self.update = None
            return
        update = decode(schemas.ModelUpdate, ModelUpdate, packed)
        if not self.update or (self.update.checksum, self.update.labels) != (update.checksum, update.labels):
            model, guard = (PartStore(prefix, records).parts for prefix in _PREFIXES)
            if _checksum([model, guard]) != update.checksum:
                return  # compaction has taken a part, so a newer update follows
            self.predictor = trainer_class(update.family).load_predictor(
                ModelSettings(LabelSpace(Form.of(update.labels, update.questions)).coding), model
            )
            self.guard = Guard.load_predictor(guard) if guard else None
            self.generation += 1
        self.update = update


def _checksum(models: list[Parts]) -> int:
    return xxh3_64_intdigest(
        orjson.dumps(
            [sorted((name, xxh3_64_intdigest(part)) for name, part in each.items()) for each in models]
        )
    )
