"""How each column was distributed in training, in a few bins: what drift is from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.parts import Part, require, require_array, require_positions
from umccm.encoding.dates import DatePart
from umccm.parsing.dates import DAY
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

N_EDGES = 11  # the least value, the deciles and the greatest
OTHER, MISSING, N_BINS = 10, 11, 12  # The bins before them go by the edges, or codes.
LEAST_SHARE, LEAST_ROWS = 0.02, 10  # of a category that has a bin of its own
_NO_CODE = -2


def watched_columns(schema: Schema) -> Indices:
    """Return the columns in use, but for those that must change: time and groups."""
    is_watched = np.isin(schema.kinds, ["number", "date", "category"])
    columns = np.flatnonzero(is_watched)
    return np.asarray(columns[columns != schema.grouped_by])


def is_span(schema: Schema, j: int) -> bool:
    """Whether a column is watched as days from the rows' time, as it moves with it."""
    return schema.kinds[j] == "date" and "time" in schema.kinds and schema.time_is_date


def watched_numbers(schema: Schema, values: Values, columns: Indices) -> Floats:
    """Return these measured columns of what a schema has read, (columns, rows)."""
    numbers = values.select(columns).T.astype(float)
    for position, column in enumerate(columns.tolist()):
        if is_span(schema, column):
            numbers[position] = DatePart.span(schema, column)(values) / DAY
    return np.asarray(numbers)


def number_bins(numbers: Floats, edges: Floats) -> Indices:
    """Return each number's bin. A bin includes its upper edge."""
    return np.where(np.isnan(numbers), MISSING, edges[:-1].searchsorted(numbers))


def category_bins(codes: Indices, common: Indices, is_missing: object) -> Indices:
    """Return each code's bin."""
    bins = np.full(codes.max() + 2, OTHER)  # The last is for unknown codes.
    is_there = (common >= 0) & (common <= codes.max())
    bins[common[is_there]] = np.flatnonzero(is_there)
    return np.where(np.asarray(is_missing), MISSING, bins[codes])


@dataclass(frozen=True)
class Distributions(Part):
    """The share of a sample of the training rows in each bin of each watched column."""

    tag = "distributions"
    measured: Indices  # positions among the user's columns
    edges: Floats  # (measured, N_EDGES)
    categorical: Indices
    common: Indices  # (categorical, OTHER): the codes that have bins
    shares: Floats  # (measured and then categorical, N_BINS)
    n_sampled: float  # effective rows
    n_rows: int  # in training

    @classmethod
    def learn(
        cls, schema: Schema, sample: Values, n_sampled: float, n_rows: int
    ) -> Self:
        """Bin the watched columns of a sample."""
        columns = watched_columns(schema)
        is_category = np.isin(columns, schema.categorical)
        measured, categorical = columns[~is_category], columns[is_category]
        edges, of_numbers = _count_numbers(watched_numbers(schema, sample, measured))
        common, of_categories = _count_categories(schema, sample, categorical)
        shares = np.r_[of_numbers, of_categories] / len(sample.codes)
        return cls(measured, edges, categorical, common, shares, n_sampled, n_rows)

    def check(self, schema: Schema) -> None:
        n_measured = require_positions(self.measured, len(schema.kinds))
        n_categorical = require_positions(self.categorical, len(schema.kinds))
        require(np.isin(self.measured, schema.measured).all(), "distributions")
        require_array(self.edges, float, n_measured, N_EDGES)
        require_array(self.common, np.intp, n_categorical, OTHER)
        require_array(self.shares, float, n_measured + n_categorical, N_BINS)
        for j, codes in zip(self.categorical, self.common, strict=True):
            require(schema.kinds[j] == "category", "distributions")
            require(codes.max() < len(schema.categories[j]), "distributions")
        require(((self.shares >= 0) & (self.shares <= 1)).all(), "distributions")
        require(0 < self.n_sampled < 1e15 and 0 < self.n_rows < 1e15, "distributions")


def _count_categories(
    schema: Schema, sample: Values, columns: Indices
) -> tuple[Indices, Floats]:
    """Return each column's common codes, and the rows in each of its bins."""
    common = np.full((len(columns), OTHER), _NO_CODE, np.intp)
    counts, n_rows = np.zeros((len(columns), N_BINS)), len(sample.codes)
    for i, k in enumerate(schema.categorical.searchsorted(columns)):
        found = np.bincount(sample.codes[:, k] + 1, minlength=2)[1:]  # Unknown is -1.
        if schema.known[k].missing_code == 0:
            counts[i, MISSING], found[0] = found[0], 0
        codes = np.flatnonzero(found >= max(LEAST_ROWS, LEAST_SHARE * n_rows))
        codes = codes[np.argsort(-found[codes], kind="stable")[:OTHER]]
        common[i, : len(codes)], counts[i, : len(codes)] = codes, found[codes]
    counts[:, OTHER] = n_rows - counts.sum(axis=1)
    return common, counts


def _count_numbers(numbers: Floats) -> tuple[Floats, Floats]:
    """Return each column's edges, and the rows in each of its bins."""
    rising = np.sort(numbers, axis=1)
    n_present = np.count_nonzero(~np.isnan(rising), axis=1, keepdims=True)
    places = np.arange(N_EDGES) * (n_present - 1).clip(0) // (N_EDGES - 1)
    edges = np.nan_to_num(np.take_along_axis(rising, places, axis=1))
    below = np.empty((len(edges), N_EDGES - 1))
    for column, own, out in zip(rising, edges, below, strict=True):
        out[:] = column.searchsorted(own[:-1], "right")
    ends = np.c_[below, n_present, np.full(len(edges), numbers.shape[1])]
    return edges, np.diff(ends, prepend=0)
