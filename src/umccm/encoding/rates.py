"""A column of many categories becomes each one's class rates, and its frequency.

A row's own label must not reach its rate, or noise would look like signal. So training
rows get rates that are cross-fitted: taken from the other folds of an inner split.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Matrix, Points
from umccm.core.graph import Tensor, where
from umccm.core.parts import Part, require, require_array
from umccm.core.rows import Rows

N_INNER_FOLDS = 3  # With many, trees work a row's label out from how its fold differs.
PRIOR_ROWS = 2.0  # of a class, that every category is taken to have seen already
RATE_SCALE, COUNT_SCALE = 4.0, 0.25  # bring the columns' spread near that of the others
# More classes get rates while memory allows.
LEAST_RATED_CLASSES, MOST_CELLS = 16, 10**7


def pair_codes(codes: Indices, values: Points, borders: Points) -> Indices:
    """Number each category with each level of another column; unknown ones stay < 0."""
    paired = codes * (len(borders) + 1) + borders.searchsorted(values)
    return np.asarray(np.maximum(paired, -1))


@dataclass(frozen=True)
class ClassRates(Part):
    """What stands for each category of one column: rates, then its frequency.

    With `borders`, each category has a row for each level of an encoded column.
    """

    tag = "class-rates"
    column: int  # among the category columns
    table: Points  # the last row is for unknown categories
    other: int
    borders: Points

    def __call__(self, codes: Indices, X: Matrix) -> Points:
        own = codes[:, self.column]
        if len(self.borders):
            own = pair_codes(own, X[:, self.other], self.borders)
        return self.table[own]

    def export(self, codes: list[Tensor], X: Tensor) -> Tensor:
        """Return the same values in an ONNX graph."""
        own = codes[self.column]
        if len(self.borders):
            is_above = X.take([self.other]).apply("Greater", self.borders, dtype=bool)
            level = is_above.astype(np.int64).reduce("Sum")
            own = where(own < 0, own, own * (len(self.borders) + 1) + level)
        return own.rows_of(self.table).reshape(self.table.shape[1])

    def check(self, sizes: list[int], n_dense: int) -> None:
        require(type(self.column) is type(self.other) is int, "position")
        require(
            self.column >= 0
            and (self.other in range(n_dense) or not len(self.borders)),
            "position",
        )
        require_array(self.borders, np.float32, len(self.borders))
        n_rows = sizes[self.column] * (len(self.borders) + 1) + 1
        require_array(self.table, np.float32, n_rows, self.table.shape[1])


@dataclass(frozen=True)
class RatedColumn:
    """A training column's codes, from which rates are fitted."""

    codes: Any  # -1 for a value that was seen only once
    n_categories: int
    rows: Rows
    least_rows: int = 2  # of a known category

    @cached_property
    def classes(self) -> Indices:
        """Those that get a rate. That of the commonest follows from the others."""
        order = np.argsort(-self.rows.counts, kind="stable")
        most = MOST_CELLS // max(len(self.codes), self.n_categories)
        return np.sort(order[1:][: max(most, LEAST_RATED_CLASSES)])

    def by(self, values: Points, borders: Points) -> "RatedColumn":
        """Return the column, with its categories split by another column's levels."""
        size = self.n_categories * (len(borders) + 1)
        return RatedColumn(pair_codes(self.codes, values, borders), size, self.rows, 1)

    def table(self) -> Points:
        """Return the table for new rows, from all of the training rows."""
        return self._looked_up(self._all_sums, np.arange(self.n_categories + 1))

    def cross_fitted(self, keys: Indices, is_held_out: Bits, rng: Generator) -> Points:
        """Return each row's values, from rows that do not share its key.

        A training row gets them from the other inner folds, so never from a held-out
        row. A held-out row gets them from all other rows, as a new one would.
        """
        fold_of_key = rng.permutation(keys.max() + 1) % N_INNER_FOLDS
        folds = np.where(is_held_out, N_INNER_FOLDS, fold_of_key[keys]).astype(np.uint8)
        ends = np.bincount(folds, minlength=N_INNER_FOLDS + 1).cumsum()
        *inner, held_out = np.split(folds.argsort(kind="stable"), ends[:-1])
        sums = self._sums(np.flatnonzero(~is_held_out))
        out = np.empty((len(keys), len(self.classes) + 1), np.float32)
        out[held_out] = self._left_out(keys[held_out], held_out)
        for fold in inner:
            others = (sums - self._sums(fold)).clip(0)
            out[fold] = self._looked_up(others, self.codes[fold])
        return out

    def _left_out(self, keys: Indices, some: Indices) -> Points:
        """Return the values that `table` would have without each row's key."""
        codes, sums = self.codes[some], self._all_sums
        cells = pd.factorize(keys * (self.n_categories + 1) + codes + 1)[0]
        found = (sums[codes] - self._sums_by(cells, some)[cells]).clip(0)
        sizes = self._sizes[codes] - np.bincount(cells)[cells]
        is_known = (codes >= 0) & (sizes >= self.least_rows)
        totals = sums.sum(axis=0) - self._sums_by(keys, some)[keys]
        return _values(found * is_known[:, None], sizes, totals)

    def _looked_up(self, sums: Floats, codes: Indices) -> Points:
        is_known = codes % len(sums) < self.n_categories
        found = sums[codes] * is_known[:, None]
        return _values(found, self._sizes[codes], sums.sum(axis=0))

    @cached_property
    def _all_sums(self) -> Floats:
        return self._sums(np.arange(len(self.codes)))

    def _sums(self, some: Indices) -> Floats:
        size = self.n_categories + 1
        return self._sums_by(self.codes[some] % size, some, size)

    def _sums_by(self, bins: Indices, some: Indices, n_bins: int = 0) -> Floats:
        """Return each bin's weight in each rated class, and then in all."""
        width, n_bins = len(self.classes) + 1, n_bins or bins.max(initial=0) + 1
        places = np.full(self.rows.n_classes, width - 1)
        places[self.classes] = np.arange(width - 1)
        cells = bins * width + places[self.rows.labels[some]]
        sums = np.bincount(cells, self._weights[some], n_bins * width).reshape(
            -1, width
        )
        sums[:, -1] = sums.sum(axis=1)
        return sums.astype(float, copy=False)

    @cached_property
    def _weights(self) -> Floats:
        """Row weights that add up to the number of rows that they are worth."""
        weights = self.rows.weights
        return weights * float(weights.sum() / (weights @ weights))

    @cached_property
    def _sizes(self) -> Any:
        """Each category's rows, held out or not. Their weights may tell labels."""
        size = self.n_categories + 1
        return np.bincount(self.codes % size, minlength=size)


def _values(found: Floats, sizes: Indices, totals: Floats) -> Points:
    """Return the log of each smoothed rate over its class's, and the frequency.

    `found` and `totals` have a weight for each rated class, and then for all. A
    category of no weight gets zeros.
    """
    priors, counts = (totals[..., :-1] + 0.5) / (totals[..., -1:] + 1), found[:, -1:]
    rates = np.log((found[:, :-1] + PRIOR_ROWS) / (counts * priors + PRIOR_ROWS))
    frequency = np.log1p(sizes[:, None] * (counts > 0))
    return np.hstack([RATE_SCALE * rates, COUNT_SCALE * frequency], dtype=np.float32)
