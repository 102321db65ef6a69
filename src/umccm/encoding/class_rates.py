"""A column of many categories becomes each one's class rates, and its frequency."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Indices, Points
from umccm.core.graph import Tensor
from umccm.core.parts import require, require_array
from umccm.encoding.step import (
    Learnt,
    OutOfFold,
    Step,
    TrainingTable,
    require_columns,
)
from umccm.encoding.target_encoding import RatedColumn
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.splits import Splits

# A column of at most FEW_CATEGORIES gets indicators, and one of over MANY_CATEGORIES
# gets rates. Between them, indicators need so many rare rows for each category.
FEW_CATEGORIES = 10
MANY_CATEGORIES = 100
RARE_ROWS_PER_INDICATOR = 50
RETURNING_SHARE = 0.5  # of the training rows, if a column's values may be new or return


@dataclass(frozen=True)
class ClassRates(Step):
    """The target encoding of one column: a rate for each class, then a frequency."""

    tag = "class-rates"
    column: int
    table: Points  # a row for each category, and a last one for the unknown

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        return [
            Learnt(cls(column, rated.table()), out_of_fold(table, column, rated))
            for column, rated in rated_columns(table).items()
        ]

    @property
    def inputs(self) -> list[int]:
        return [self.column]

    @property
    def sources(self) -> Indices:
        return np.full((self.table.shape[1], 1), self.column)

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return rate_names(given[self.column], self.width)

    def transform(self, values: Values) -> Points:
        codes: Indices = values[self.column]
        return self.table.take(codes, axis=0)

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        return read[self.column].rows_of(self.table).reshape(self.width)

    def check(self, schema: Schema) -> None:
        require_columns(self.inputs, schema.categorical)
        require_table(self.table, len(schema.categories[self.column]))


def require_table(table: Points, n_codes: int) -> None:
    """Refuse a table of rates that lacks a row for some code, or for the unknown."""
    require_array(table, np.float32, n_codes + 1, table.shape[1])
    require(table.shape[1] > 0, "rates")


def rate_names(subject: str, width: int) -> list[str]:
    """Name the columns of a table of rates."""
    rates = [f"{subject}_rate{k}" for k in range(width - 1)]
    return [*rates, f"{subject}_frequency"]


def rated_columns(table: TrainingTable) -> dict[int, RatedColumn]:
    """Return the category columns that have too many values for indicators."""
    if table.labels is None:
        return {}
    rows, categories = table.labels.rows, table.schema.categories
    n_rare = len(rows) - rows.counts.max()
    most = np.clip(n_rare / RARE_ROWS_PER_INDICATOR, FEW_CATEGORIES, MANY_CATEGORIES)
    return {
        column: RatedColumn(table.values[column], len(categories[column]), rows)
        for column in table.schema.categorical.tolist()
        if len(categories[column]) > most
    }


def out_of_fold(table: TrainingTable, column: int, rated: RatedColumn) -> OutOfFold:
    """Return what gives the training rows their rates, for one column."""
    assert table.labels is not None
    may_return = column == table.schema.grouped_by
    return partial(_cross_fitted, rated, table.labels.splits, may_return)


def _cross_fitted(
    rated: RatedColumn,
    splits: Splits,
    may_return: bool,
    is_held_out: Bits,
    rng: Generator,
) -> list[Points]:
    as_new = rated.cross_fitted(splits.keys, is_held_out, rng)
    if not may_return:
        return [as_new]
    # The column gave the groups, so each of its values is new to the other folds. The
    # learners must also see values that return.
    as_returning = rated.cross_fitted(splits.copies, is_held_out, rng)
    returns = ~is_held_out & (rng.random(len(as_new)) < RETURNING_SHARE)
    as_new[returns] = as_returning[returns]
    return [as_new, as_returning]
