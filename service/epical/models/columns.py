"""Turns the `table` view into columns of like size, whatever the units, gaps and glitches of its numbers."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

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
        names, counts = np.unique(table.indices, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[: COLUMNS.max_columns]
        names = np.sort(names[commonest[counts[commonest] > 1]])
        sample = np.linspace(0, len(labels) - 1, min(len(labels), COLUMNS.sample)).astype(np.intp)
        rows, columns, values = _cells(table[sample], names)
        cells = np.full((len(names), len(sample)), np.nan)
        cells[columns, rows] = values
        is_sparse = _absent_means_zero(cells, kinds(names))
        log_units, centres, spreads = np.zeros(len(names)), np.zeros(len(names)), np.ones(len(names))
        spreads[is_sparse] = np.fmax(_quantile(np.abs(cells[is_sparse]), 0.9), 1e-30)
        with_gaps, expected, codes = [], [], [np.empty(0, np.int64)]
        for column in np.flatnonzero(~is_sparse & (kinds(names) != Kind.CATEGORY)).tolist():
            is_present = ~np.isnan(cells[column])
            if not is_present.all():
                with_gaps.append(column)
            if is_present.mean() >= COLUMNS.expected_share:
                expected.append(column)
            if len(present := cells[column, is_present]):
                log_units[column], centres[column], spreads[column] = _scale(present)
                codes.append(_code_keys(np.int64(column), _codes(present, labels[sample][is_present])))
        return cls(
            names,
            log_units,
            centres,
            spreads,
            np.array(with_gaps, np.intp),
            np.sort(np.hstack(codes)[: COLUMNS.max_columns // 3]),
            names[expected],
        )

    @property
    def width(self) -> int:
        return len(self.names) + len(self.with_gaps) + len(self.codes)

    def has_gaps(self, table: csr_array) -> NDArray[np.bool_]:
        rows, _, _ = _cells(table, self.expected)
        return np.asarray(np.bincount(rows, minlength=table.shape[0]) < len(self.expected))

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


def _quantile(cells: Floats, share: float) -> Floats:
    """Of each row, without its gaps. Numpy's `nanquantile` would loop over the rows."""
    places = (share * (~np.isnan(cells)).sum(axis=1)).astype(np.intp)
    return np.asarray(np.sort(cells, axis=1)[np.arange(len(cells)), places])


def _absent_means_zero(cells: Floats, column_kinds: Indices) -> NDArray[np.bool_]:
    """So it does in objects that list a few of their many members and never a zero, such as word counts."""
    is_present = ~np.isnan(cells)
    members = (column_kinds == Kind.MEMBER) & is_present.any(axis=1) & ~(cells == 0).any(axis=1)
    is_sparse = members.sum() >= COLUMNS.min_sparse_members and is_present[members].mean() < 0.5
    return np.asarray(members & is_sparse)


def _scale(values: Floats) -> tuple[float, float, float]:
    """The log unit, the centre and the spread. A minority of wild values moves none of them far."""
    log_unit, positive = 0.0, np.sort(values[values > 0])
    if len(positive) >= 10 and (values < 0).mean() < 0.05:
        low, middle, high = positive[(len(positive) * np.array([0.1, 0.5, 0.85])).astype(np.intp)]
        if high > COLUMNS.long_tail * middle and middle > COLUMNS.long_tail * low:
            log_unit, values = float(low), np.arcsinh(values / low)
    centre = float(np.median(values))
    distances = np.abs(values - centre)
    if not len(distances := distances[distances > 0]):
        return log_unit, centre, abs(centre) or 1.0
    return log_unit, centre, max(1e-30, float(np.minimum(distances, 3 * np.median(distances)).mean()))


def _codes(values: Floats, labels: Indices) -> Floats:
    """The column's values if they are codes: whole numbers that tell labels apart, in no useful order.

    Von Neumann's test: the label shares of neighbouring codes differ as much as those of any two.
    """
    if (values != values.round()).any():
        return np.empty(0)
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) < 4 or len(distinct) > len(values) / 3:
        return np.empty(0)
    shares = np.zeros((len(distinct), labels.max() + 1))
    np.add.at(shares, (places, labels), 1 / counts[places])
    overall = counts @ shares / len(values)
    chance = 1 - overall @ overall
    anywhere = counts @ np.square(shares - overall).sum(axis=1) / (len(distinct) - 1)
    neighbours = np.mean(np.square(np.diff(shares, axis=0)).sum(axis=1) / (1 / counts[1:] + 1 / counts[:-1]))
    is_code = neighbours > 2 * chance and neighbours - chance > COLUMNS.code_roughness * (anywhere - chance)
    return distinct[counts > 1][: COLUMNS.max_codes] if is_code else np.empty(0)


def _code_keys(columns: Any, values: Floats) -> Indices:
    return np.asarray(columns << 48 | values.clip(-1e18, 1e18).astype(np.int64) & 2**48 - 1)
