"""A column of many categories becomes each one's class rates, and its frequency."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Indices, Points
from umccm.core.graph import Tensor
from umccm.core.parts import require, require_array
from umccm.encoding.codes import CategoryCodes, Codes, NumberCodes
from umccm.encoding.step import Learnt, Step, TrainingTable
from umccm.encoding.target_encoding import RatedColumn
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import HoldOut, Scenario
from umccm.roles.splits import Splits

# A column of at most FEW_CATEGORIES gets indicators, and one of over MANY_CATEGORIES
# gets rates. Between them, indicators need this many rare rows for each category.
FEW_CATEGORIES = 10
MANY_CATEGORIES = 100
RARE_ROWS_PER_INDICATOR = 50


@dataclass(frozen=True)
class ClassRates(Step):
    """The target encoding of one column: a rate for each class, then a frequency."""

    tag = "class-rates"
    codes: Codes
    table: Points  # a row for each code, and a last one for the unknown

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        if table.validation is None:
            return []
        splits, steps = table.validation.splits, []
        for codes in rated_codes(table):
            rated = rated_column(table, codes)
            step = cls(codes, rated.table())
            steps.append(Learnt(step, partial(out_of_fold_rates, rated, splits)))
        return steps

    @property
    def inputs(self) -> list[int]:
        return [self.codes.column]

    @property
    def sources(self) -> Indices:
        return np.full((self.table.shape[1], 1), self.codes.column)

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return rate_names(given[self.codes.column], self.width)

    def transform(self, values: Values) -> Points:
        return self.table.take(self.codes(values), axis=0)

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        return self.codes.export(read).rows_of(self.table).reshape(self.width)

    def is_blank_in(self, scenario: Scenario, schema: Schema) -> bool:
        return scenario.is_new and self.codes.column == schema.grouped_by

    def check(self, schema: Schema) -> None:
        require(isinstance(self.codes, Codes), "codes")
        self.codes.check(schema)
        require_table(self.table, self.codes.count(schema))


def require_table(table: Points, n_codes: int) -> None:
    """Refuse a table of rates that lacks a row for some code, or for the unknown."""
    require_array(table, np.float32, n_codes + 1, table.shape[1])
    require(table.shape[1] > 0, "rates")


def rate_names(subject: str, width: int) -> list[str]:
    """Name the columns of a table of rates."""
    rates = [f"{subject}_rate{k}" for k in range(width - 1)]
    return [*rates, f"{subject}_frequency"]


def rated_categories(table: TrainingTable) -> list[int]:
    """Return the category columns that get class rates in place of indicators.

    They are those of too many values, and the unit: a new one has no indicator.
    """
    if table.validation is None:
        return []
    rows, schema = table.validation.rows, table.schema
    n_rare = rows.n_rare
    max_categories = np.clip(
        n_rare / RARE_ROWS_PER_INDICATOR, FEW_CATEGORIES, MANY_CATEGORIES
    )
    return [
        column
        for column in schema.categorical.tolist()
        if len(schema.categories[column]) > max_categories
        or column == schema.grouped_by
    ]


def rated_codes(table: TrainingTable) -> list[Codes]:
    """Return all that gets class rates: those categories, and coded numbers.

    An entity gets its history instead, as rates from all rows would use later labels.
    """
    if table.validation is None:
        return []
    effects = table.validation.effects
    categories = [j for j in rated_categories(table) if j not in effects.entities]
    numbers = [j for j in effects.coded if j not in effects.entities]
    return [
        *(CategoryCodes(column) for column in categories),
        *(NumberCodes.learn(column, table.values[column]) for column in numbers),
    ]


def rated_column(table: TrainingTable, codes: Codes) -> RatedColumn:
    """Return the training rows' codes, from which rates are fitted."""
    assert table.validation is not None
    count = codes.count(table.schema)
    return RatedColumn(codes(table.values), count, table.validation.rows)


def out_of_fold_rates(
    rated: RatedColumn, splits: Splits, hold_out: HoldOut, rng: Generator
) -> Points:
    """Give each training row its rates from the rows that it may learn from."""
    (keys, _), *others = hold_out.keyings(splits)
    rates = rated.cross_fitted(keys, hold_out.is_held_out, rng)
    for keys, applies in others:
        rates[applies] = rated.cross_fitted(keys, hold_out.is_held_out, rng)[applies]
    return rates
