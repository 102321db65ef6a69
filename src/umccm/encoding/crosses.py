"""Invented categories: class rates for each combination of some columns' values.

A lecturer may do well in one course and badly in another. Neither column's rate says
so, and trees cannot work it out for a thousand lecturers.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices, Points
from umccm.core.formulas import CROSS
from umccm.core.graph import Tensor, hstack, where
from umccm.core.parts import Part, require, require_array
from umccm.encoding.class_rates import out_of_fold_rates, rate_names, require_table
from umccm.encoding.codes import (
    CategoryCodes,
    NumberCodes,
    export_positions_among,
    positions_among_each,
    require_rising_numbers,
)
from umccm.encoding.step import (
    OutOfFold,
    SeparableStep,
    Step,
    TrainingTable,
    as_sources,
)
from umccm.encoding.target_encoding import RatedColumn
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import HoldOut, Scenario
from umccm.roles.splits import Splits

N_BINS = 8  # A number is split into at most this many bins.
# The smoothing is weaker than for one column, as most cells have only a few rows.
PRIOR_ROWS = 0.5
MAX_CELLS = 2**53  # With more cells, a double could not hold their numbers exactly.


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
        # Counting has no branches, and so beats a binary search of so few borders.
        is_above = self.borders[:, None] < self.step.transform(values).T
        codes: Indices = is_above.sum(axis=0)
        return codes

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
class Cross(Part):
    """The target encoding of the *cells* that some factors form together.

    A cell's number has a digit for each factor's code, in the base of its size.
    """

    tag = "cross"
    digits: list[int]  # its factors' positions among those of all the crosses
    known: Floats  # the cells that training had, ascending
    table: Points  # a row for each of those, and a last one for any other

    def export(self, codes: list[Tensor], sizes: list[int]) -> Tensor:
        """Return its outputs in an ONNX graph, from all the factors' codes."""
        cells = codes[self.digits[0]]
        for k in self.digits[1:]:
            cells = where(codes[k] < 0, codes[k], cells * sizes[k] + codes[k])
        positions = export_positions_among(self.known, cells.astype(float))
        return positions.rows_of(self.table).reshape(self.table.shape[1])

    def check(self, sizes: list[int]) -> None:
        require(isinstance(self.digits, list) and len(self.digits) > 1, "cross")
        require(all(type(k) is int for k in self.digits), "cross")
        require(set(self.digits) <= set(range(len(sizes))), "cross")
        require(math.prod(sizes[k] for k in self.digits) <= MAX_CELLS, "cross")
        require_rising_numbers(self.known, least=1)
        require_table(self.table, len(self.known))


@dataclass(frozen=True)
class Crosses(Step):
    """Several crosses side by side, so that each factor's codes are found only once."""

    tag = "crosses"
    factors: list[Factor]
    sizes: list[int]  # each factor's number of codes
    crosses: list[Cross]

    @classmethod
    def of(
        cls, factors: list[Factor], digits: list[list[int]], table: TrainingTable
    ) -> tuple[Self, OutOfFold]:
        """Fit the rates of the crosses with these `digits` to a training table."""
        assert table.validation is not None
        rows, splits = table.validation.rows, table.validation.splits
        sizes = [factor.count(table.schema) for factor in factors]
        all_cells = _cells(factors, _place_values(digits, sizes), table.values)
        crosses, columns = [], []
        for cross_digits, cells in zip(digits, all_cells, strict=True):
            known, codes = np.unique(cells.clip(-1), return_inverse=True)
            if known[0] < 0:  # Rows with an unknown value keep the code -1.
                known, codes = known[1:], codes - 1
            rated = RatedColumn(
                codes, len(known), rows, min_rows=1, prior_rows=PRIOR_ROWS
            )
            crosses.append(Cross(cross_digits, known, rated.table()))
            columns.append(rated)
        return cls(factors, sizes, crosses), partial(_out_of_fold, columns, splits)

    @property
    def inputs(self) -> list[int]:
        return _inputs(self.factors)

    @cached_property
    def sources(self) -> Indices:
        columns = [self.columns_of(cross) for cross in self.crosses]
        return as_sources(columns).repeat(self.cross_width, axis=0)

    @property
    def cross_width(self) -> int:
        """The number of outputs of each cross."""
        return int(self.crosses[0].table.shape[1])

    def columns_of(self, cross: Cross) -> list[int]:
        """Return the user's column behind each factor of a cross."""
        return [self.factors[k].column for k in cross.digits]

    def text(self, cross: Cross, schema: Schema, given: Sequence[str]) -> str:
        """Write a cross as "a by b"."""
        names = [
            factor.step.names(schema, given)[0]
            if isinstance(factor, BinCodes)
            else given[factor.column]
            for factor in (self.factors[k] for k in cross.digits)
        ]
        return f" {CROSS} ".join(names)

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        texts = [self.text(cross, schema, given) for cross in self.crosses]
        return [name for text in texts for name in rate_names(text, self.cross_width)]

    def transform(self, values: Values) -> Points:
        cells = _cells(self.factors, self._place_values, values)
        table, starts = self._joined_tables
        rows = positions_among_each(*self._joined_known, cells).T + starts
        return table.take(rows, axis=0).reshape(len(rows), self.width)

    def narrowed(self, outputs: Indices) -> tuple[Self, Indices]:
        numbers, offsets = np.divmod(outputs, self.cross_width)
        kept, positions = np.unique(numbers, return_inverse=True)
        used = sorted({k for number in kept for k in self.crosses[number].digits})
        crosses = [
            replace(cross, digits=[used.index(k) for k in cross.digits])
            for cross in (self.crosses[number] for number in kept)
        ]
        factors, sizes = [self.factors[k] for k in used], [self.sizes[k] for k in used]
        step = type(self)(factors, sizes, crosses)
        return step, positions * self.cross_width + offsets

    @cached_property
    def _place_values(self) -> Floats:
        return _place_values([cross.digits for cross in self.crosses], self.sizes)

    @cached_property
    def _joined_known(self) -> tuple[Floats, Indices]:
        """The crosses' known cells end to end, and how many each cross has."""
        known = [cross.known for cross in self.crosses]
        return np.concatenate(known), np.array([len(each) for each in known], np.intp)

    @cached_property
    def _joined_tables(self) -> tuple[Points, Indices]:
        """The crosses' tables end to end, and the row of each one's first cell.

        The row for an unknown cell comes just before it, at position −1.
        """
        tables = [np.roll(cross.table, 1, axis=0) for cross in self.crosses]
        lengths = [len(table) for table in tables]
        return np.concatenate(tables), np.cumsum([1, *lengths[:-1]])

    def transform_as(
        self, values: Values, scenario: Scenario, schema: Schema
    ) -> Points:
        outputs = self.transform(values)
        if scenario.is_new:  # All cells of a new unit are unknown.
            has_unit = [
                schema.grouped_by in _inputs([self.factors[k] for k in cross.digits])
                for cross in self.crosses
            ]
            outputs[:, np.repeat(has_unit, self.cross_width)] = 0
        return outputs

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        codes = [factor.export(read) for factor in self.factors]
        return hstack([cross.export(codes, self.sizes) for cross in self.crosses])

    def check(self, schema: Schema) -> None:
        require(isinstance(self.factors, list), "crosses")
        for factor in self.factors:
            require(isinstance(factor, Factor), "factor")
            factor.check(schema)
        require(self.sizes == [each.count(schema) for each in self.factors], "crosses")
        require(all(type(size) is int for size in self.sizes), "crosses")
        require(isinstance(self.crosses, list) and self.crosses, "crosses")
        for cross in self.crosses:
            require(isinstance(cross, Cross), "cross")
            cross.check(self.sizes)
            require(cross.table.shape[1] == self.cross_width, "rates")


def _inputs(factors: list[Factor]) -> list[int]:
    binned_inputs = [f.step.inputs for f in factors if isinstance(f, BinCodes)]
    return sorted({factor.column for factor in factors}.union(*binned_inputs))


def _place_values(digits: list[list[int]], sizes: list[int]) -> Floats:
    """Return what each factor's code is multiplied by, as (crosses, factors)."""
    place_values = np.zeros((len(digits), len(sizes)))
    for cross, cross_digits in enumerate(digits):
        for k in cross_digits:
            place_values[cross] *= sizes[k]
            place_values[cross, k] += 1
    return place_values


def _cells(factors: list[Factor], place_values: Floats, values: Values) -> Floats:
    """Return the cells' numbers, (crosses, rows); negative if a value is unknown."""
    codes = np.array([factor(values) for factor in factors], float)
    codes[codes < 0] = -MAX_CELLS  # This outweighs all the other digits.
    cells: Floats = place_values @ codes
    return cells


def _out_of_fold(
    columns: list[RatedColumn], splits: Splits, hold_out: HoldOut, rng: Generator
) -> Points:
    return np.hstack([out_of_fold_rates(c, splits, hold_out, rng) for c in columns])
