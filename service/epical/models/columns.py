"""Turns the `table` view into columns of like size, whatever the units, gaps and glitches of its numbers."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import chdtri

from epical.arrays import Floats, Indices, Singles
from epical.features.table import Kind, kinds
from epical.parameters import COLUMNS


class ColumnEncoder(NamedTuple):
    """Its output has a column for each name, one for each name that has gaps, and one for each code."""

    names: Indices
    log_units: Floats
    """Above zero for a column with a long tail, which counts by its logarithm from about here on."""
    centres: Floats
    spreads: Floats
    with_gaps: Indices
    codes: Indices
    expected: Indices
    """The names of the numbers that most events have."""

    @classmethod
    def fit(cls, table: csr_array, labels: Indices) -> Self:
        sample = np.linspace(0, len(labels) - 1, min(len(labels), COLUMNS.sample)).astype(np.intp)
        sampled, labels = table[sample], np.unique(labels[sample], return_inverse=True)[1]
        names = _chosen_names(table, sampled, labels)
        rows, columns, values = _cells(sampled, names)
        cells = np.full((len(names), len(sample)), np.nan)
        cells[columns, rows] = values
        is_sparse = _absent_means_zero(cells, kinds(names))
        log_units, centres, spreads = np.zeros(len(names)), np.zeros(len(names)), np.ones(len(names))
        spreads[is_sparse] = np.fmax(_quantile(np.sort(np.abs(cells[is_sparse])), 0.9), 1e-30)
        is_number, is_present = ~is_sparse & (kinds(names) != Kind.CATEGORY), ~np.isnan(cells)
        is_seen = is_number & is_present.any(axis=1)
        log_units[is_seen], centres[is_seen], spreads[is_seen] = _scales(cells[is_seen])
        codes = [np.empty(0, np.int64)]
        for column in np.flatnonzero(is_seen & ~(cells > np.floor(cells)).any(axis=1)):
            own = is_present[column]
            codes.append(_code_keys(np.int64(column), _codes(cells[column, own], labels[own])))
        return cls(
            names,
            log_units,
            centres,
            spreads,
            np.flatnonzero(is_number & ~is_present.all(axis=1)),
            np.sort(np.hstack(codes)[: COLUMNS.max_columns // 3]),
            names[is_number & (is_present.mean(axis=1) >= COLUMNS.expected_share)],
        )

    @property
    def width(self) -> int:
        return len(self.names) + len(self.with_gaps) + len(self.codes)

    def known_shares(self, table: csr_array) -> Floats:
        """Of each row's cells; NaN if it has none."""
        counts = np.diff(table.indptr)
        return np.asarray(_counts(table, self.names) / np.where(counts, counts, np.nan))

    def has_gaps(self, table: csr_array) -> NDArray[np.bool_]:
        return np.asarray(_counts(table, self.expected) < len(self.expected))

    def encode(self, table: csr_array) -> Singles:
        """A gap counts as the column's centre. Far values are drawn in, so a glitch is only a large value."""
        rows, columns, values = _cells(table, self.names)
        scaled = values
        if self.log_units.any():
            units = self.log_units[columns]
            scaled = np.where(units > 0, np.arcsinh(values / np.maximum(units, 1e-30)), values)
        scaled = ((scaled - self.centres[columns]) / self.spreads[columns]).clip(-1e9, 1e9).astype(np.float32)
        scaled = (COLUMNS.bend * np.arcsinh(scaled / COLUMNS.bend)).clip(-COLUMNS.limit, COLUMNS.limit)
        encoded, first = np.zeros((table.shape[0], self.width), np.float32), len(self.names)
        encoded[rows, columns] = scaled
        if len(self.with_gaps):
            found, places = _look_up(self.with_gaps, columns)
            encoded[rows[found], first + places] = 1
        if len(self.codes):
            found, places = _look_up(self.codes, _code_keys(columns, values))
            encoded[rows[found], first + len(self.with_gaps) + places] = 1
        return encoded


def _look_up(known: Indices, keys: Indices) -> tuple[Indices, Indices]:
    """Which of the keys are in the sorted array `known`, and where."""
    if not len(known):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    places = known.searchsorted(keys)
    found = np.flatnonzero(known.take(places, mode="clip") == keys)
    return found, places[found]


def _cells(table: csr_array, names: Indices) -> tuple[Indices, Indices, Floats]:
    found, columns = _look_up(names, table.indices)
    return np.arange(table.shape[0]).repeat(np.diff(table.indptr))[found], columns, table.data[found]


def _counts(table: csr_array, names: Indices) -> Indices:
    """How many of the names each row has."""
    return np.asarray(np.diff(_look_up(names, table.indices)[0].searchsorted(table.indptr)))


def _chosen_names(table: csr_array, sampled: csr_array, labels: Indices) -> Indices:
    """The commonest. Where there are too many, one that tells labels apart is never left out for them."""
    names, counts = np.unique(table.indices, return_counts=True)
    names = names[np.argsort(-counts, kind="stable")[: (counts > 1).sum()]]
    if len(names) > COLUMNS.max_columns:
        names = names[np.argsort(~_tells_labels_apart(sampled, names, labels), kind="stable")]
    return np.sort(names[: COLUMNS.max_columns])


def _tells_labels_apart(table: csr_array, names: Indices, labels: Indices) -> NDArray[np.bool_]:
    """Mood's median test, at the level that about one of the names passes by chance.

    A column is high above its median and at its maximum, so a category is high wherever it is present.
    """
    by_name = np.argsort(names)
    rows, columns, values = _cells(table, names[by_name])
    bits = values.astype(np.float32).view(np.int32)
    keys = (columns << 32) + np.where(bits < 0, -(bits & 2**31 - 1), bits)  # far quicker than `lexsort`
    ordered, counts = np.sort(keys), np.bincount(columns, minlength=len(names))
    last = (counts.cumsum() - 1)[columns]
    is_high = (keys > ordered[last - counts[columns] // 2]) | (keys == ordered[last])
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    places = by_name[columns[is_high]] * len(sizes) + labels[rows[is_high]]
    highs = np.bincount(places, minlength=len(names) * len(sizes)).reshape(len(names), -1)
    shares = highs.sum(axis=1) / len(labels)
    between = np.square(highs / sizes - shares[:, None]) @ sizes
    return np.asarray(between > shares * (1 - shares) * chdtri(len(sizes) - 1, 1 / len(names)))


def _quantile(ordered: Floats, share: float) -> Floats:
    """Of each sorted row, without its gaps. Numpy's `nanquantile` would loop over the rows."""
    places = (share * (~np.isnan(ordered)).sum(axis=1)).astype(np.intp)
    return np.asarray(ordered[np.arange(len(ordered)), places])


def _median(ordered: Floats) -> Floats:
    rows, counts = np.arange(len(ordered)), (~np.isnan(ordered)).sum(axis=1)
    return np.asarray((ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2)


def _absent_means_zero(cells: Floats, column_kinds: Indices) -> NDArray[np.bool_]:
    """So it does in objects that list a few of their many members and never a zero, such as word counts."""
    is_present = ~np.isnan(cells)
    members = (column_kinds == Kind.MEMBER) & is_present.any(axis=1) & ~(cells == 0).any(axis=1)
    is_sparse = members.sum() >= COLUMNS.min_sparse_members and is_present[members].mean() < 0.5
    return np.asarray(members & is_sparse)


def _scales(cells: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's log unit, centre and spread. A minority of wild values moves none of them far."""
    cells = np.sort(cells)
    is_positive, counts = cells > 0, (~np.isnan(cells)).sum(axis=1)
    positive = np.sort(np.where(is_positive, cells, np.nan))
    low, middle, high = (_quantile(positive, share) for share in (0.1, 0.5, 0.85))
    is_long = (is_positive.sum(axis=1) >= 10) & ((cells < 0).sum(axis=1) / counts < 0.05)
    is_long &= (high > COLUMNS.long_tail * middle) & (middle > COLUMNS.long_tail * low)
    cells[is_long] = np.arcsinh(cells[is_long] / low[is_long, None])
    centres = _median(cells)
    distances = np.abs(cells - centres[:, None])
    distances[distances == 0] = np.nan
    distances.sort()
    varied = (distances > 0).sum(axis=1)
    means = np.nansum(np.minimum(distances, 3 * _median(distances)[:, None]), axis=1) / varied.clip(1)
    spreads = np.where(varied, means.clip(1e-30), np.where(centres, np.abs(centres), 1.0))
    return np.where(is_long, low, 0.0), centres, spreads


def _codes(values: Floats, labels: Indices) -> Floats:
    """A column's whole numbers if they are codes, which tell labels apart and are in no useful order.

    The test is that the label shares of neighbouring numbers differ by twice what chance explains.
    """
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) < 4 or len(distinct) > len(values) / 3:
        return np.empty(0)
    shares = np.zeros((len(distinct), labels.max() + 1))
    np.add.at(shares, (places, labels), 1 / counts[places])
    overall = counts @ shares / len(values)
    chance = 1 - overall @ overall
    neighbours = np.mean(np.square(np.diff(shares, axis=0)).sum(axis=1) / (1 / counts[1:] + 1 / counts[:-1]))
    return distinct[counts > 1][: COLUMNS.max_codes] if neighbours > 2 * chance else np.empty(0)


def _code_keys(columns: Any, values: Floats) -> Indices:
    return np.asarray(columns << 48 | values.clip(-1e18, 1e18).astype(np.int64) & 2**48 - 1)
