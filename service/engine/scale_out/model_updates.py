"""What the learner tells scorers: numbered parts with the weights that changed, then a bulletin.

An edition begins with all the weights. A new one overwrites the parts of the last, so a compacted topic
stays about as large as the model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO

import numpy as np

from service.compact_json import pack
from service.engine.core import Core
from service.engine.scorer import Policy
from service.errors import StateError
from service.models.linear.weights import Weights
from service.state.codec import unpack

FORMAT = 1
BULLETIN_KEY = "bulletin"
HEARD_KEY = "position"
"""The transport adds the learner's input offsets, which say how far it has heard of each partition."""

_PART_BYTES = 500_000
_MIN_JOURNAL_BYTES = 1_000_000
_MAX_PARTS = 1000


@dataclass(slots=True)
class Bulletin:
    format: int
    labels: list[str]
    features: str
    at: float
    events: int
    model_version: int
    policy: Policy
    edition: str
    parts: int
    sums: list[tuple[float, float]]
    """T and S of the model, then of the guard if there is one."""


class Broadcaster:
    def __init__(self, core: Core):
        self._core = core
        self._sent: list[Weights] = []
        self._sent_when: tuple[int, int] | None = None
        self._edition, self._parts, self._room = "", 0, 0

    def records(self, now: float) -> list[tuple[str, bytes]]:
        core, scorer = self._core, self._core.scorer
        models = [scorer.weights, *([scorer.guard] if scorer.guard else [])]
        parts: list[bytes] = []
        if self._room <= 0 or self._parts >= _MAX_PARTS:
            self._edition, self._parts = f"{now!r}/{core.counts.serial}", 0
            self._sent = _blank(len(core.task.labels))
            parts = list(self._changed_parts(models))
            self._room = max(_MIN_JOURNAL_BYTES, sum(map(len, parts)))
        elif self._sent_when != (scorer.model_version, core.counts.serial):  # the guard has no version
            parts = list(self._changed_parts(models))
            self._room -= sum(map(len, parts))
        self._sent_when = scorer.model_version, core.counts.serial
        records = [(f"part/{number}", part) for number, part in enumerate(parts, self._parts)]
        self._parts += len(parts)
        bulletin = Bulletin(
            FORMAT,
            core.task.labels,
            core.reader.fingerprint,
            now,
            core.counts.events,
            scorer.model_version,
            scorer.policy,
            self._edition,
            self._parts,
            [(model.total_weight, model.norm_sum) for model in models],
        )
        return [*records, (BULLETIN_KEY, pack(bulletin))]

    def _changed_parts(self, models: list[Weights]) -> Iterator[bytes]:
        for which, (model, sent) in enumerate(zip(models, self._sent, strict=False)):
            moved = ((model.values != sent.values) | (model.gradients != sent.gradients)).any(axis=1)
            changed = np.flatnonzero(moved | (model.scales != sent.scales)).astype(np.int32)
            at_once = _PART_BYTES // (8 + 8 * model.columns)
            for first in range(0, len(changed), at_once):
                rows, file = changed[first : first + at_once], BytesIO()
                for array in (which, rows, model.values[rows], model.gradients[rows], model.scales[rows]):
                    np.save(file, array, allow_pickle=False)
                _apply(file.getvalue(), self._sent)
                yield self._edition.encode() + b"\n" + file.getvalue()


class Mirror:
    """A scorer's copy. It changes only with a bulletin, so it is always as some commit left it."""

    def __init__(self) -> None:
        self.bulletin: Bulletin | None = None
        self._models: list[Weights] = []
        self._waiting: dict[str, bytes] = {}

    @property
    def weights(self) -> Weights:
        return self._models[0]

    @property
    def guard(self) -> Weights | None:
        return self._models[1] if self.bulletin and len(self.bulletin.sums) > 1 else None

    def take(self, key: str, value: bytes | None) -> None:
        if key != BULLETIN_KEY:
            self._waiting[key] = value or b""
        elif value is None:
            self.bulletin = None
        else:
            self._follow(_unpack_bulletin(value))

    def _follow(self, bulletin: Bulletin) -> None:
        last = self.bulletin
        applied = last.parts if last and last.edition == bulletin.edition else 0
        keys = [f"part/{number}" for number in range(applied, bulletin.parts)]
        prefix = bulletin.edition.encode() + b"\n"
        if not all(self._waiting.get(key, b"").startswith(prefix) for key in keys):
            return  # compaction has taken a part, so a newer edition follows
        if not last or last.edition != bulletin.edition:
            self._models = _blank(len(bulletin.labels))
        for key in keys:
            _apply(self._waiting.pop(key).removeprefix(prefix), self._models)
        for model, sums in zip(self._models, bulletin.sums, strict=False):
            model.total_weight, model.norm_sum = sums
        self.bulletin = bulletin


def _blank(label_count: int) -> list[Weights]:
    return [Weights(label_count), Weights(2)]


def _apply(part: bytes, models: list[Weights]) -> None:
    file = BytesIO(part)
    model, rows = models[int(np.load(file))], np.load(file)
    model.values[rows], model.gradients[rows], model.scales[rows] = (np.load(file) for _ in range(3))


def _unpack_bulletin(packed: bytes) -> Bulletin:
    if not packed.startswith(b'{"format":%d,' % FORMAT):
        raise StateError(f"the model topic is not in format {FORMAT}: run the learner's release of Epical")
    return unpack(Bulletin, packed)
