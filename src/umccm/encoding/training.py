"""Learn a table's encoding, and encode it so that no label leaks."""

import warnings
from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Matrix, Points, Table
from umccm.core.rows import Rows
from umccm.encoding.curves import learn_curves
from umccm.encoding.dates import learn_dates
from umccm.encoding.pairs import find_pairs
from umccm.encoding.rates import ClassRates, RatedColumn
from umccm.encoding.sparse import Scaling
from umccm.encoding.table import Encoding, joined
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.assignment import learn_schema
from umccm.roles.splits import Splits, burst_notes, find_splits

# A column gets class rates if it has many categories, or some with few rare rows each.
FEW_CATEGORIES, MANY_CATEGORIES, FEW_RARE_ROWS = 10, 100, 50
LEAST_SHARE = 0.1  # of its rows, for a category of such a column to keep its indicator
MOST_INDICATORS = 1000  # of a column, where there are no labels to take rates from
MOST_DENSE_COLUMNS, MOST_DENSE_CELLS = 500, 5e7  # of indicators
RETURNING_SHARE = 0.5


@dataclass(frozen=True)
class EncodedTable:
    """A training table. Its rates depend on which rows are held out."""

    X: Matrix  # all but the rates
    rows: Rows
    splits: Splits
    # Each with whether the groups were found in it: then a value may be new, or return.
    rated: list[tuple[RatedColumn, bool]] = field(default_factory=list)

    def matrices(self, is_held_out: Bits, rng: Generator) -> list[Matrix]:
        """Return the matrix; no held-out label has reached a training row's rates.

        If values may return, half of the training rows are taken for returning, and a
        second matrix takes the held-out rows for returning too.
        """
        if not self.rated:
            return [self.X]
        new: list[Points] = []
        returning: list[Points] = []
        keys, copies = self.splits.keys, self.splits.copies
        for column, may_return in self.rated:
            values = known = column.cross_fitted(keys, is_held_out, rng)
            if may_return:
                known = column.cross_fitted(copies, is_held_out, rng)
                returns = ~is_held_out & (rng.random(len(known)) < RETURNING_SHARE)
                values[returns] = known[returns]
            new.append(values)
            returning.append(known)
        if is_held_out.any() and any(may_return for _, may_return in self.rated):
            return [joined(self.X, new), joined(self.X, returning)]
        return [joined(self.X, new)]

    def matrix(self, rng: Generator) -> Matrix:
        """Return the matrix for a learner that is fitted on all of the rows."""
        return self.matrices(np.zeros(len(self.rows), bool), rng)[0]


def encode_for_training(
    table: Table, rows: Rows | None, column_kinds: Any, n_jobs: int | None = 1
) -> tuple[Encoding | Scaling, Any]:
    """Return the encoding, and an `EncodedTable`; or without `rows`, a plain matrix."""
    labels = None if rows is None else rows.labels
    as_given = rows is None or rows.is_grouped  # Then no groups are looked for.
    learnt = learn_schema(table, labels, column_kinds, as_given)
    schema, values, groups, notes, _ = learnt
    if rows is not None and "time" in schema.kinds:
        notes += burst_notes(values.numbers[:, schema.time_place], rows)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    splits = None
    if rows is not None:
        splits = find_splits(rows, schema, table if values is None else values, groups)
        rows = replace(rows, groups=splits.groups)
    if values is None:
        scaling = Scaling.learn(table, schema)
        X = scaling(table)
        return scaling, EncodedTable(X, rows, splits) if rows and splits else X
    rated = {} if rows is None else _rated_columns(schema, values, rows)
    encoding = _learn(schema, values, rows, rated)
    X = encoding.without_rates(values, n_jobs)
    if rows is None or splits is None:
        return encoding, X

    rates, columns = [], []
    alone = [(j, 0, np.empty(0, np.float32)) for j in rated]
    pairs = [] if encoding.makes_sparse else find_pairs(rated, X, splits.keys)
    for j, other, borders in alone + pairs:
        column = rated[j].by(X[:, other], borders) if len(borders) else rated[j]
        rates.append(ClassRates(j, column.table(), other, borders))
        columns.append((column, schema.categorical[j] == schema.grouped_by))
    return replace(encoding, rates=rates), EncodedTable(X, rows, splits, columns)


def _rated_columns(
    schema: Schema, values: Values, rows: Rows
) -> dict[int, RatedColumn]:
    n_rare = len(rows) - rows.counts.max()
    most = np.clip(n_rare / FEW_RARE_ROWS, FEW_CATEGORIES, MANY_CATEGORIES)
    return {
        j: RatedColumn(values.codes[:, j], len(known), rows)
        for j, known in enumerate(schema.known)
        if len(known) > most
    }


def _learn(
    schema: Schema, values: Values, rows: Rows | None, rated: Container[int]
) -> Encoding:
    """Learn all but the rates."""
    dates = learn_dates(schema, values.numbers, rows)
    knots, levels, has_missing = learn_curves(dates(values.numbers))
    # The parts of one date are missing together.
    first = np.unique(dates.sources(len(schema.measured)), return_index=True)[1]
    has_missing &= np.isin(np.arange(len(has_missing)), first)

    indicated = []
    for j, codes in enumerate(values.codes.T):
        counts = np.bincount(codes + 1, minlength=len(schema.known[j]) + 1)[1:]
        common = np.sort(np.argsort(-counts, kind="stable")[:MOST_INDICATORS])
        if j in rated:
            common = np.flatnonzero(counts >= LEAST_SHARE * len(codes))
        indicated.append(common.tolist())
    width = sum(map(len, indicated))
    is_sparse = (
        width > MOST_DENSE_COLUMNS or len(values.codes) * width > MOST_DENSE_CELLS
    )
    return Encoding(knots, levels, has_missing, schema, dates, indicated, [], is_sparse)
