"""The ways in which a model may look at events. Each view is computed when it is first asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from service.events.event import Event
from service.events.sizes import chunks
from service.features import static_embedding
from service.features.flatten import FlatEvents
from service.features.hashing import hashed
from service.features.ngrams import ngrams
from service.features.row_cache import RowCache
from service.features.table import table
from service.parameters import MEMORY

Matrix = Any
"""A numpy array or a `csr_array`, with a row for each event."""
View = Callable[[FlatEvents], Matrix]
"""An event's row may depend on that event alone. The function itself is the key under which it is cached."""
Rows = slice | NDArray[np.intp]

_ROW_CACHE = RowCache(MEMORY.cached_view_bytes)


class Featurizer(Protocol):
    embed: View | None

    def flatten(self, events: Sequence[Event]) -> list[FlatEvents]: ...


@dataclass(slots=True, eq=False, weakref_slot=True)
class KeptEvent:
    """An event that outlives its batch, with its row of each view that has been computed."""

    event: Event
    featurizer: Featurizer
    rows: dict[View, Any] = field(default_factory=dict)

    def size(self) -> int:
        """The bytes of its JSON."""
        return len(self.event.payload)

    def is_large(self) -> bool:
        return len(self.event.payload) > MEMORY.large_event_bytes

    def keep_rows(self, rows: dict[View, Any]) -> "KeptEvent":
        """A large event may lose them at any time."""
        self.rows |= rows
        if self.is_large():
            _ROW_CACHE.note(self, rows.values())
        return self

    def copy(self) -> "KeptEvent":
        return KeptEvent(self.event, self.featurizer).keep_rows(dict(self.rows))


class Views:
    """The views of a batch of events."""

    def __init__(self, events: Sequence[Event], featurizer: Featurizer, compute: Callable[[View], Matrix]):
        self.events = events
        self._featurizer, self._compute = featurizer, compute
        self._computed: dict[View, Matrix] = {}

    @classmethod
    def of(cls, events: Sequence[Event], featurizer: Featurizer, flats: Sequence[FlatEvents]) -> "Views":
        return cls(events, featurizer, lambda view: _joined(list(map(view, flats))))

    @classmethod
    def stack(cls, kept: Sequence[KeptEvent]) -> "Views":
        """Of one kept event or more. They keep the rows that are computed for them."""
        featurizer = kept[0].featurizer

        def compute(view: View) -> Matrix:
            rows = [each.rows.get(view) for each in kept]
            missing = [place for place, row in enumerate(rows) if row is None]
            for some in chunks(missing, lambda place: kept[place].size(), len(missing)):
                matrix = _joined(list(map(view, featurizer.flatten([kept[at].event for at in some]))))
                for number, place in enumerate(some):
                    rows[place] = _row(matrix, number)
                    kept[place].keep_rows({view: rows[place]})
            return _stacked(rows)

        return cls([each.event for each in kept], featurizer, compute)

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, rows: Rows) -> "Views":
        events = self.events[rows] if isinstance(rows, slice) else [self.events[at] for at in rows.tolist()]
        return Views(events, self._featurizer, lambda view: _taken(self.get(view), rows))

    def renamed(self, events: Sequence[Event]) -> "Views":
        """For the same events under other ids."""
        return Views(events, self._featurizer, self.get)

    def keep(self, row: int) -> KeptEvent:
        rows = {view: _row(matrix, row) for view, matrix in self._computed.items()}
        return KeptEvent(self.events[row], self._featurizer).keep_rows(rows)

    def get(self, view: View) -> Matrix:
        """Any view, such as one that a model defines for itself."""
        if view not in self._computed:
            self._computed[view] = self._compute(view)
        return self._computed[view]

    def sparse(self, bits: int) -> Matrix:
        """Words, word pairs, categories and numbers, hashed to as many bits as the model wants."""
        return self.get(hashed(bits))

    @property
    def text(self) -> NDArray[np.object_]:
        return np.asarray(self.get(joined_texts))

    @property
    def ngrams(self) -> Matrix:
        return self.get(ngrams)

    @property
    def table(self) -> Matrix:
        return self.get(table)

    @property
    def static(self) -> NDArray[np.float32]:
        """The static embedding of the text, which every task has."""
        return np.asarray(self.get(_static))

    @property
    def dense(self) -> NDArray[np.float32]:
        """The embedding of the text. It has no columns unless the task names an encoder."""
        embed = self._featurizer.embed
        return np.asarray(self.get(embed)) if embed else np.empty((len(self), 0), np.float32)


def joined_texts(flat: FlatEvents) -> NDArray[np.object_]:
    """Shortest first: the order of an event's keys must not matter, and a subject should outlast a cut."""
    texts: list[list[str]] = [[] for _ in range(flat.rows)]
    for row, text in zip(flat.text_rows, flat.texts, strict=True):
        texts[row].append(text.strip().replace("\r\n", "\n"))
    return np.array(["\n".join(sorted(parts, key=lambda text: (len(text), text))) for parts in texts], object)


def _static(flat: FlatEvents) -> NDArray[np.float32]:
    return static_embedding.embed(joined_texts(flat).tolist())


def _joined(parts: list[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else sparse.vstack(parts, "csr")


def _taken(matrix: Matrix, rows: Rows) -> Matrix:
    """Scipy's own slice would look at every entry twice."""
    if isinstance(matrix, np.ndarray) or not isinstance(rows, slice):
        return matrix[rows]
    offsets = matrix.indptr[rows.start : None if rows.stop is None else rows.stop + 1]
    entries = slice(offsets[0], offsets[-1])
    parts = matrix.data[entries], matrix.indices[entries], offsets - offsets[0]
    return sparse.csr_array(parts, (len(offsets) - 1, matrix.shape[1]))


def _row(matrix: Matrix, row: int) -> Any:
    """A copy, which does not keep the batch alive. A `csr_array` for each row would be slow and large."""
    if isinstance(matrix, np.ndarray):
        return matrix[row : row + 1].copy()
    entries = slice(*matrix.indptr[row : row + 2].tolist())
    return matrix.data[entries].copy(), matrix.indices[entries].copy(), matrix.shape[1]


def _stacked(rows: list[Any]) -> Matrix:
    if isinstance(rows[0], np.ndarray):
        return np.concatenate(rows)
    values, indices, widths = zip(*rows, strict=True)
    offsets = np.fromiter(accumulate(map(len, values), initial=0), indices[0].dtype)
    return sparse.csr_array(
        (np.concatenate(values), np.concatenate(indices), offsets), (len(rows), widths[0])
    )
