"""The ways in which a model may look at events. Each view is computed when it is first asked for."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from epical.arrays import sparse_rows
from epical.events.event import Event
from epical.events.sizes import chunks
from epical.features import static_embedding
from epical.features.flatten import FlatEvents
from epical.features.hashing import hashed
from epical.features.ngrams import ngrams, no_ngrams, words
from epical.features.postponing import UnencodedError
from epical.features.row_cache import RowCache
from epical.features.table import table
from epical.parameters import MEMORY

Matrix = Any
"""A numpy array or a `csr_array`, with a row for each event."""
View = Callable[[FlatEvents], Matrix]
"""An event's row may depend on that event alone. The function itself is the key under which it is cached."""
Rows = slice | NDArray[np.intp]

_ROW_CACHE = RowCache(MEMORY.cached_view_bytes)


class Featurizer(Protocol):
    reads_text: bool

    @property
    def image_width(self) -> int: ...

    @property
    def embed(self) -> View | None: ...

    def flatten(self, events: Sequence[Event]) -> list[FlatEvents]: ...

    def redigested(self, events: Sequence[Event]) -> Sequence[Event]: ...

    def unreadable_rows(self, events: Sequence[Event]) -> list[int]: ...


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

    def __init__(
        self,
        events: Sequence[Event],
        featurizer: Featurizer,
        compute: Callable[[View], Matrix],
        kept_at: Callable[[int], KeptEvent],
    ):
        """`kept_at` holds the views that are computed for some rows alone."""
        self.events = events
        self._featurizer, self._compute, self._kept_at = featurizer, compute, kept_at
        self._computed: dict[View, Matrix] = {}

    @classmethod
    def of(
        cls, events: Sequence[Event], featurizer: Featurizer, flats: Callable[[], Sequence[FlatEvents]]
    ) -> "Views":
        kept_at = cache(lambda row: KeptEvent(events[row], featurizer))
        return cls(events, featurizer, lambda view: _joined(list(map(view, flats()))), kept_at)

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

        return cls([each.event for each in kept], featurizer, compute, kept.__getitem__)

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, rows: Rows) -> "Views":
        """A view of these is computed for all the rows, since the others will need it too."""
        places = range(len(self))[rows] if isinstance(rows, slice) else rows.tolist()
        events = self.events[rows] if isinstance(rows, slice) else [self.events[at] for at in places]
        return Views(
            events,
            self._featurizer,
            lambda view: _taken(self.get(view), rows),
            lambda row: self._kept_at(places[row]),
        )

    def only(self, rows: NDArray[np.intp]) -> "Views":
        """For one row or more, whose views the others will not need."""
        alone = Views.stack(list(map(self._kept_at, rows.tolist())))
        return Views(
            alone.events,
            self._featurizer,
            lambda view: self._computed[view][rows] if view in self._computed else alone.get(view),
            alone._kept_at,
        )

    def then(self, later: "Views") -> "Views":
        """These events, and the later ones."""
        return Views(
            [*self.events, *later.events],
            self._featurizer,
            lambda view: _joined([self.get(view), later.get(view)]),
            lambda row: self._kept_at(row) if row < len(self) else later._kept_at(row - len(self)),
        )

    def renamed(self, events: Sequence[Event]) -> "Views":
        """For the same events under other ids."""
        return Views(self._featurizer.redigested(events), self._featurizer, self.get, self._kept_at)

    def keep(self, row: int) -> KeptEvent:
        rows = {view: _row(matrix, row) for view, matrix in self._computed.items()}
        return KeptEvent(self.events[row], self._featurizer).keep_rows(self._kept_at(row).rows | rows)

    def get(self, view: View) -> Matrix:
        """Any view, such as one that a model defines for itself."""
        if view not in self._computed:
            self._computed[view] = self._compute(view)
        return self._computed[view]

    def sparse(self, bits: int) -> Matrix:
        """Words, word pairs, categories and numbers, hashed to as many bits as the model wants."""
        return self.get(hashed(bits))

    @property
    def unreadable_rows(self) -> list[int]:
        """Those in which the model sees nothing, although a labeller does."""
        return self._featurizer.unreadable_rows(self.events)

    @property
    def text(self) -> NDArray[np.object_]:
        return np.asarray(self.get(joined_texts))

    @property
    def ngrams(self) -> Matrix:
        return self.get(ngrams) if self._featurizer.reads_text else no_ngrams(len(self))

    @property
    def words(self) -> Matrix:
        return self.get(words)

    @property
    def table(self) -> Matrix:
        return self.get(table)

    @property
    def static(self) -> NDArray[np.float32]:
        """The static embedding of the text, which every task has."""
        return np.asarray(self.get(_static))

    @property
    def dense(self) -> NDArray[np.float32]:
        """The vectors of the task's encoders, side by side. Without an encoder it has no columns."""
        return self.encode()

    @property
    def has_images(self) -> bool:
        """Whether the task has, although these events may lack them."""
        return bool(self._featurizer.image_width)

    @property
    def sentence_vectors(self) -> NDArray[np.float32]:
        """The first columns of `dense`."""
        return self.dense[:, : -self._featurizer.image_width or None]

    @property
    def image_vectors(self) -> NDArray[np.float32]:
        """Its other columns."""
        return self.dense[:, self.sentence_vectors.shape[1] :]

    def encode(self) -> NDArray[np.float32]:
        """`dense`, for a caller that wants it computed now."""
        embed = self._featurizer.embed
        try:
            return np.asarray(self.get(embed)) if embed else np.empty((len(self), 0), np.float32)
        except UnencodedError as stop:
            stop.events = self.events
            raise


def joined_texts(flat: FlatEvents, fields: Set[str] | None = None) -> NDArray[np.object_]:
    """Of all text fields, or of these.

    Shortest first: the order of an event's keys must not matter, and a subject should outlast a cut.
    """
    texts, rows = [text.strip().replace("\r\n", "\n") for text in flat.texts], flat.text_rows.tolist()
    if fields is not None:
        is_read = [path in fields for path in flat.text_paths]
        texts, rows = list(compress(texts, is_read)), list(compress(rows, is_read))
    if rows != list(range(flat.rows)):
        by_row: list[list[str]] = [[] for _ in range(flat.rows)]
        for row, text in zip(rows, texts, strict=True):
            by_row[row].append(text)
        texts = ["\n".join(sorted(parts, key=lambda text: (len(text), text))) for parts in by_row]
    return np.array(texts, object)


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
    return sparse_rows(matrix.data[entries], matrix.indices[entries], offsets - offsets[0], matrix.shape[1])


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
    offsets = np.array([0, *map(len, values)]).cumsum(dtype=indices[0].dtype)
    return sparse_rows(np.concatenate(values), np.concatenate(indices), offsets, widths[0])
