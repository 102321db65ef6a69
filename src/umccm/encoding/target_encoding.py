"""Target encoding: how much more often than expected each category has each class.

A row's own label must not reach its rate, or noise would look like signal. So training
rows get rates that are out-of-fold: taken from the other folds of an inner split.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.rows import Rows

N_INNER_FOLDS = 3  # With many, trees work a row's label out from how its fold differs.
PRIOR_ROWS = 2.0  # Rates are smoothed by adding this many rows, observed and expected.
# These bring the outputs' spread near that of the other encoded columns.
RATE_SCALE = 4.0
COUNT_SCALE = 0.25
# This many classes always get rates, and more do while they fit into this many cells.
MIN_RATED_CLASSES = 16
MAX_RATE_CELLS = 10**7


def inner_folds(keys: Indices, is_held_out: Bits, rng: Generator) -> Indices:
    """Deal the training rows to the inner folds by their keys; held-out rows get -1."""
    fold_of_key = rng.permutation(keys.max() + 1) % N_INNER_FOLDS
    return np.where(is_held_out, -1, fold_of_key[keys])


@dataclass(frozen=True)
class RatedColumn:
    """A training column's codes, from which rates are fitted.

    Its *sums* have a row for each category and a last one for the unknown. Their
    columns are the weight of each rated class, and then that of all classes.
    """

    codes: Any  # -1 for a value that was seen only once
    n_categories: int
    rows: Rows
    min_rows: int = 2  # A category with fewer rows counts as unknown.
    prior_rows: float = PRIOR_ROWS

    @cached_property
    def classes(self) -> Indices:
        """The classes that get a rate. The commonest's follows from the others'."""
        by_size = np.argsort(-self.rows.counts, kind="stable")
        n_affordable = MAX_RATE_CELLS // max(len(self.codes), self.n_categories)
        return np.sort(by_size[1:][: max(n_affordable, MIN_RATED_CLASSES)])

    def table(self) -> Points:
        """Return each code's outputs for new rows, from all of the training rows."""
        every_code = np.r_[np.arange(self.n_categories), -1]
        return self._looked_up(self._all_sums, every_code)

    def cross_fitted(self, keys: Indices, is_held_out: Bits, rng: Generator) -> Points:
        """Return each row's outputs, from rows that do not share its key.

        A training row gets them from the other inner folds, so never from a held-out
        row. A held-out row gets them from all other rows, as a new one would.
        """
        out = np.empty((len(keys), len(self.classes) + 1), np.float32)
        held_out = np.flatnonzero(is_held_out)
        out[held_out] = self._without_own_key(keys[held_out], held_out)

        folds = inner_folds(keys, is_held_out, rng)
        training_sums = self._sums(np.flatnonzero(~is_held_out))
        for fold in range(N_INNER_FOLDS):
            fold_rows = np.flatnonzero(folds == fold)
            # Rounding may leave a difference just below zero.
            other_folds = (training_sums - self._sums(fold_rows)).clip(0)
            out[fold_rows] = self._looked_up(other_folds, self.codes[fold_rows])
        return out

    def _without_own_key(self, keys: Indices, positions: Indices) -> Points:
        """Return the outputs that `table` would have without each row's key.

        `positions` must hold all the rows of each of its `keys`.
        """
        codes, sums = self.codes[positions], self._all_sums
        # A cell is the rows that share both a key and a category.
        cells = pd.factorize(keys * (self.n_categories + 1) + codes + 1)[0]
        observed = (sums[codes] - self._sums_by(cells, positions)[cells]).clip(0)
        sizes = self._sizes[codes] - np.bincount(cells)[cells]
        is_known = (codes >= 0) & (sizes >= self.min_rows)
        totals = _totals(sums) - self._sums_by(keys, positions)[keys]
        return _outputs(observed * is_known[:, None], sizes, totals, self.prior_rows)

    def _looked_up(self, sums: Floats, codes: Indices) -> Points:
        observed = sums[codes] * (codes >= 0)[:, None]
        return _outputs(observed, self._sizes[codes], _totals(sums), self.prior_rows)

    @cached_property
    def _all_sums(self) -> Floats:
        return self._sums(np.arange(len(self.codes)))

    def _sums(self, positions: Indices) -> Floats:
        """Return the sums of some rows."""
        return self._sums_by(self._bins[positions], positions, self.n_categories + 1)

    def _sums_by(self, bins: Indices, positions: Indices, n_bins: int = 0) -> Floats:
        """Return the sums of some rows, with a row for each of their `bins`."""
        n_bins = n_bins or bins.max(initial=0) + 1
        width = len(self.classes) + 1
        column_of_class = np.full(self.rows.n_classes, width - 1)
        column_of_class[self.classes] = np.arange(width - 1)
        cells = bins * width + column_of_class[self.rows.labels[positions]]
        flat = np.bincount(cells, self._weights[positions], n_bins * width)
        sums = flat.reshape(n_bins, width).astype(float, copy=False)
        # So far the last column had only the classes without a rate.
        sums[:, -1] = np.einsum("ij->i", sums)
        return sums

    @cached_property
    def _bins(self) -> Indices:
        """Each row's row of the sums."""
        return np.where(self.codes < 0, self.n_categories, self.codes)

    @cached_property
    def _weights(self) -> Floats:
        return self.rows.effective_weights()

    @cached_property
    def _sizes(self) -> Indices:
        """Each category's rows, held out or not. Weights could leak the labels."""
        return np.bincount(self._bins, minlength=self.n_categories + 1)


def _totals(sums: Floats) -> Floats:
    """Add up the categories' sums. On so few columns, `sum` takes thrice as long."""
    totals: Floats = np.einsum("ij->j", sums)
    return totals


def _outputs(observed: Floats, sizes: Indices, totals: Floats, prior: float) -> Points:
    """Return each class's log(rows observed ÷ expected), and then log(rows).

    `observed` has the sums of each row's category, and `totals` those of all of them.
    A category of no weight gets zeros.
    """
    # Half a row keeps a class that is absent from a fold above zero.
    class_shares = (totals[..., :-1] + 0.5) / (totals[..., -1:] + 1)
    weight = observed[:, -1:]
    expected = weight * class_shares
    rates = np.log((observed[:, :-1] + prior) / (expected + prior))
    frequency = np.log1p(sizes[:, None] * (weight > 0))
    return np.hstack([RATE_SCALE * rates, COUNT_SCALE * frequency], dtype=np.float32)
