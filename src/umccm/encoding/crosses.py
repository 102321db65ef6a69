"""Invented categories: class rates for each combination of some columns' values.

A lecturer may do well in one course and badly in another. Neither column's rate says
so, and trees cannot work it out for a thousand lecturers.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.formulas import CROSS
from umccm.core.graph import Tensor, where
from umccm.core.parts import Part, require, require_array
from umccm.encoding.class_rates import out_of_fold_rates, rate_names, require_table
from umccm.encoding.codes import (
    CategoryCodes,
    NumberCodes,
    export_positions_among,
    positions_among,
    require_rising_numbers,
)
from umccm.encoding.step import OutOfFold, SeparableStep, Step, TrainingTable
from umccm.encoding.target_encoding import RatedColumn
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import Scenario

N_BINS = 8  # A number is split into at most this many bins.
# The smoothing is weaker than for one column, as most cells have only a few rows.
PRIOR_ROWS = 0.5
MOST_CELLS = 2**53  # With more cells, a double could not hold their numbers exactly.


@dataclass(frozen=True)
class BinCodes(Part):
    """The one output of another step, such as a number or an hour, in bins."""

    tag = "bin-codes"
    step: Step
    borders: Points  # ascending

    @classmethod
    def learn(cls, step: Step, sample: Values) -> Self:
        """Put the borders between the output's quantiles."""
        output = np.sort(step.transform(sample)[:, 0])
        middle_ranks = np.arange(1, 2 * N_BINS, 2) * len(output) // (2 * N_BINS)
        middles = np.unique(output[middle_ranks])
        return cls(step, (middles[1:] + middles[:-1]) / 2)

    @property
    def column(self) -> int:
        return int(self.step.sources[0, 0])

    def count(self, schema: Schema) -> int:
        return len(self.borders) + 1

    def __call__(self, values: Values) -> Indices:
        output: Points = self.step.transform(values)[:, 0]
        return self.borders.searchsorted(output)

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        is_above = self.step.export(read).apply("Greater", self.borders, dtype=bool)
        return is_above.astype(np.int64).reduce("Sum")

    def check(self, schema: Schema) -> None:
        require(isinstance(self.step, SeparableStep), "step")
        self.step.check(schema)
        require(self.step.width == 1, "step")
        require_array(self.borders, np.float32, len(self.borders))


Factor = CategoryCodes | NumberCodes | BinCodes


@dataclass(frozen=True)
class Cross(Step):
    """The target encoding of the *cells* that some factors form together.

    A cell's number has a digit for each factor's code, in the base of its `sizes`.
    """

    tag = "cross"
    factors: list[Factor]
    sizes: list[int]  # each factor's number of codes
    known: Floats  # the cells that training had, ascending
    table: Points  # a row for each of those, and a last one for any other

    @classmethod
    def of(cls, factors: list[Factor], table: TrainingTable) -> tuple[Self, OutOfFold]:
        """Fit the rates of a cross to a training table."""
        assert table.validation is not None
        sizes = [factor.count(table.schema) for factor in factors]
        cells = _cells(factors, sizes, table.values)
        known, codes = np.unique(cells, return_inverse=True)
        if known[0] < 0:  # Rows with an unknown value keep the code -1.
            known, codes = known[1:], codes - 1
        rated = RatedColumn(
            codes,
            len(known),
            table.validation.rows,
            least_rows=1,
            prior_rows=PRIOR_ROWS,
        )
        out_of_fold = partial(out_of_fold_rates, rated, table.validation.splits)
        return cls(factors, sizes, known.astype(float), rated.table()), out_of_fold

    @property
    def inputs(self) -> list[int]:
        binned_inputs = [f.step.inputs for f in self.factors if isinstance(f, BinCodes)]
        return sorted({factor.column for factor in self.factors}.union(*binned_inputs))

    @property
    def sources(self) -> Indices:
        columns = [factor.column for factor in self.factors]
        return np.tile(columns, (self.width, 1))

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    def text(self, schema: Schema, given: Sequence[str]) -> str:
        """Write it as "a by b"."""
        names = [
            factor.step.names(schema, given)[0]
            if isinstance(factor, BinCodes)
            else given[factor.column]
            for factor in self.factors
        ]
        return f" {CROSS} ".join(names)

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return rate_names(self.text(schema, given), self.width)

    def transform(self, values: Values) -> Points:
        cells = _cells(self.factors, self.sizes, values)
        return self.table.take(positions_among(self.known, cells), axis=0)

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        cells = self.factors[0].export(read)
        for factor, size in zip(self.factors[1:], self.sizes[1:], strict=True):
            codes = factor.export(read)
            cells = where(codes < 0, codes, cells * size + codes)
        positions = export_positions_among(self.known, cells.astype(float))
        return positions.rows_of(self.table).reshape(self.width)

    def is_blank_in(self, scenario: Scenario, schema: Schema) -> bool:
        return scenario.is_new and schema.grouped_by in self.inputs

    def check(self, schema: Schema) -> None:
        require(isinstance(self.factors, list) and len(self.factors) > 1, "cross")
        for factor in self.factors:
            require(isinstance(factor, Factor), "factor")
            factor.check(schema)
        require(self.sizes == [each.count(schema) for each in self.factors], "cross")
        require(all(type(size) is int for size in self.sizes), "cross")
        require(math.prod(self.sizes) <= MOST_CELLS, "cross")
        require_rising_numbers(self.known, least=1)
        require_table(self.table, len(self.known))


def _cells(factors: list[Factor], sizes: list[int], values: Values) -> Indices:
    """Return the number of each row's cell; −1 if any of its values is unknown."""
    cells = factors[0](values)
    for factor, size in zip(factors[1:], sizes[1:], strict=True):
        codes = factor(values)
        cells = np.where(codes < 0, -1, cells * size + codes)
    return np.maximum(cells, -1)
