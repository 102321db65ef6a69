"""A sample of bounded size, on which the tests for roles are run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.labels import rare_mask
from umccm.roles.columns import Column
from umccm.roles.copies import find_copies
from umccm.roles.patterns import MANY_VALUES, sizes_of

# A sample has as many rows as make `MAX_CELLS` cells, within the two limits on rows.
MAX_ROWS = 20_000
MAX_CELLS = 500_000
MIN_ROWS = 1000
# At most this many other columns are compared with a candidate unit, to save time.
MAX_DESCRIBING = 40


@dataclass(frozen=True)
class Sample:
    """Some rows of the columns in use. Copies are left out: they are no evidence."""

    columns: list[Column]
    rows: Indices  # positions in the table
    cells: Floats  # (rows, columns): numbers, or the categories' codes; NaN if missing
    labels: Indices

    @classmethod
    def of(cls, columns: list[Column], labels: Indices, rows: Indices) -> Self:
        """Take these rows of a table."""
        cells = np.empty((len(rows), len(columns)), order="F")
        for position, column in enumerate(columns):
            cells[:, position] = column.cells(rows)
        _, first = np.unique(find_copies([cells]), return_index=True)
        if len(first) < len(rows):
            rows, cells = rows[first], np.asfortranarray(cells[first])
        return cls(columns, rows, cells, labels[rows])

    def where(self, is_kept: Bits) -> Self:
        """Return some of its rows."""
        if is_kept.all():
            return self
        rows, labels = self.rows[is_kept], self.labels[is_kept]
        return type(self)(self.columns, rows, self.cells[is_kept], labels)

    @cached_property
    def is_rare(self) -> Bits:
        """Whether each row is of another class than the commonest."""
        return rare_mask(self.labels)

    def describing_ranks(self, without: list[Column | None]) -> Points:
        """Return the ranks of the columns that describe a row, (rows, columns)."""
        columns, ranks = self._ranks
        is_kept = [not any(column is each for each in without) for column in columns]
        return np.ascontiguousarray(ranks[:, np.array(is_kept, bool)])

    @cached_property
    def _ranks(self) -> tuple[list[Column], Points]:
        # A category of many values describes nothing: it is an ID too.
        positions = np.flatnonzero(
            [c.numbers is not None or c.codes.max() < MANY_VALUES for c in self.columns]
        )
        # The sine is a cheap hash: the choice must not depend on the columns' order.
        by_content = np.argsort(np.sin(np.nansum(self.cells[:, positions], axis=0)))
        positions = positions[by_content[:MAX_DESCRIBING]]
        ranks = np.empty((len(self.rows), len(positions)), np.float32)
        for k, position in enumerate(positions):
            ranks[:, k] = _n_smaller(self.cells[:, position])
        return [self.columns[position] for position in positions], ranks


def _n_smaller(cells: Floats) -> Indices:
    """Return how many cells are smaller than each. Missing ones count as largest."""
    _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    n_smaller: Indices = (counts.cumsum() - counts)[codes]
    return n_smaller


def random_rows(n_rows: int, max_rows: int) -> Indices:
    """Return the sorted positions of at most `max_rows` random rows."""
    if n_rows <= max_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, max_rows, replace=False))


def rows_by_value(
    codes: Indices, max_rows: int, rows_each: int, rng: Generator
) -> Indices:
    """Return about `max_rows` rows, among which a column's values still repeat.

    Random rows of a large table would seldom share a value. So only as many values are
    taken as can keep `rows_each`, or all of their rows if they have fewer.
    """
    rows = np.flatnonzero(codes >= 0)
    if len(rows) <= max_rows:
        return rows
    mean_size = len(rows) / len(sizes_of(codes))
    share_of_rows = max(min(1, rows_each / mean_size), max_rows / len(rows))
    share_of_values = max_rows / len(rows) / share_of_rows
    is_drawn = rng.random(codes.max() + 1) < share_of_values
    is_kept: Bits = is_drawn[codes[rows]] & (rng.random(len(rows)) < share_of_rows)
    return rows[is_kept]


def sample_size(n_columns: int) -> int:
    """Return the sample size for a table of this many columns."""
    return int(np.clip(MAX_CELLS // max(1, n_columns), MIN_ROWS, MAX_ROWS))
