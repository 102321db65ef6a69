"""Class rates for a category together with the level of another column.

A lecturer may do well in one course and badly in another. Neither column's rate says
so, and trees cannot work it out for a thousand lecturers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from umccm.core.arrays import Bits, Indices, Points
from umccm.core.graph import Tensor, where
from umccm.core.parts import require, require_array
from umccm.encoding.class_rates import (
    ClassRates,
    out_of_fold_rates,
    rate_names,
    require_table,
)
from umccm.encoding.codes import Codes
from umccm.encoding.step import (
    Learnt,
    SeparableStep,
    Step,
    TrainingTable,
)
from umccm.encoding.target_encoding import RatedColumn
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import Scenario
from umccm.roles.validation import Validation

N_LEVELS = 8  # into which the second column is cut, at most
MOST_PAIRS = 3
MOST_PAIRS_TRIED = 150
MOST_PAIR_CELLS = 250_000  # categories × levels
JUDGED_ROWS = 50_000
LEAST_EVIDENCE = 4.0  # standard errors; among so many tries, chance gives about 3
_TINY = 1e-9  # keeps an empty level or category from dividing by zero


@dataclass(frozen=True)
class PairRates(Step):
    """The target encoding of each category at each level of `other`."""

    tag = "pair-rates"
    codes: Codes
    other: Step  # with one output
    borders: Points  # between the levels of that output
    table: Points  # a row for each category and level, and a last one for the unknown

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        if table.validation is None:
            return []
        found = []
        for _, codes, other, borders in _best_pairs(table, table.validation, earlier):
            levels_of = other.transform(table.values)[:, 0]
            cells = _cells(codes(table.values), levels_of, borders)
            n_cells = codes.count(table.schema) * (len(borders) + 1)
            paired = RatedColumn(cells, n_cells, table.validation.rows, least_rows=1)
            out_of_fold = partial(out_of_fold_rates, paired, table.validation.splits)
            found.append(
                Learnt(cls(codes, other, borders, paired.table()), out_of_fold)
            )
        return found

    @property
    def inputs(self) -> list[int]:
        return sorted({self.codes.column, *self.other.inputs})

    @property
    def sources(self) -> Indices:
        both = [self.codes.column, *self.other.sources[0]]
        return np.tile(both, (self.table.shape[1], 1))

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        (other,) = self.other.names(schema, given)
        return rate_names(f"{given[self.codes.column]}_by_{other}", self.width)

    def transform(self, values: Values) -> Points:
        other = self.other.transform(values)[:, 0]
        cells = _cells(self.codes(values), other, self.borders)
        return self.table.take(cells, axis=0)

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        codes = self.codes.export(read)
        is_above = self.other.export(read).apply("Greater", self.borders, dtype=bool)
        level = is_above.astype(np.int64).reduce("Sum")
        cells = where(codes < 0, codes, codes * (len(self.borders) + 1) + level)
        return cells.rows_of(self.table).reshape(self.width)

    def is_blank_in(self, scenario: Scenario, schema: Schema) -> bool:
        return scenario.is_new and self.codes.column == schema.grouped_by

    def check(self, schema: Schema) -> None:
        require(isinstance(self.codes, Codes), "codes")
        self.codes.check(schema)
        require(isinstance(self.other, SeparableStep), "step")
        self.other.check(schema)
        require(self.other.width == 1, "step")
        require_array(self.borders, np.float32, len(self.borders))
        n_categories = self.codes.count(schema)
        require_table(self.table, n_categories * (len(self.borders) + 1))


def _cells(codes: Indices, other: Points, borders: Points) -> Indices:
    """Number each category with each level; an unknown category stays at -1."""
    cells = codes * (len(borders) + 1) + borders.searchsorted(other)
    return np.asarray(np.maximum(cells, -1))


class _Pair(NamedTuple):
    evidence: float
    codes: Codes
    other: Step
    borders: Points


def _best_pairs(
    table: TrainingTable, validation: Validation, earlier: Sequence[Step]
) -> list[_Pair]:
    """Try each column that has class rates with the outputs of the earlier steps."""
    rated = [step.codes for step in earlier if isinstance(step, ClassRates)]
    if not rated:
        return []
    rows, splits = validation.rows, validation.splits
    rng = np.random.default_rng(0)
    some = np.sort(rng.permutation(len(rows))[:JUDGED_ROWS])
    is_rare = rows.labels[some] != rows.counts.argmax()
    half_of_key = rng.integers(2, size=splits.keys.max() + 1)
    halves = half_of_key[splits.keys[some]]

    pairs = []
    sample = table.values.take(some)
    sampled_codes = [codes(sample) for codes in rated]
    others = _outputs_that_vary(earlier, sample)
    for other, output, borders in islice(others, MOST_PAIRS_TRIED // len(rated)):
        for codes, sampled in zip(rated, sampled_codes, strict=True):
            shape = (codes.count(table.schema) + 1, len(borders) + 1)
            if shape[0] * shape[1] <= MOST_PAIR_CELLS:
                cells = _cells(sampled, output, borders)
                evidence = _evidence(cells, shape, is_rare, halves)
                pairs.append(_Pair(evidence, codes, other, borders))
    pairs.sort(key=lambda pair: -pair.evidence)
    return [pair for pair in pairs[:MOST_PAIRS] if pair.evidence > LEAST_EVIDENCE]


def _outputs_that_vary(
    steps: Sequence[Step], values: Values
) -> Iterator[tuple[Step, Points, Points]]:
    """Yield each output's own step, its values, and borders between its quantiles."""
    middle_ranks = np.arange(1, 2 * N_LEVELS, 2) * len(values) // (2 * N_LEVELS)
    for step in steps:
        if not isinstance(step, SeparableStep):
            continue
        for position in range(step.width):
            single = step.only(np.array([position]))
            output = single.transform(values)[:, 0]
            middles = np.unique(np.sort(output)[middle_ranks])
            if len(middles) > 1:
                yield single, output, (middles[1:] + middles[:-1]) / 2


def _evidence(
    cells: Indices, shape: tuple[int, int], is_rare: Bits, halves: Indices
) -> float:
    """Return how far two halves of the rows agree on what each column alone misses.

    `shape` is (categories and the unknown, levels). The result is in standard errors.
    """
    n_cells = shape[0] * shape[1]
    # The unknown category's -1 wraps round to the last cell, which is then dropped.
    bins = (2 * halves + is_rare) * n_cells + cells % n_cells
    counts = np.bincount(bins, minlength=4 * n_cells).reshape(2, 2, *shape)[:, :, :-1]
    rows = counts.sum(axis=1)  # (halves, categories, levels)
    rare = counts[:, 1]

    # Rare rows are expected at each level's rate, scaled to each category's total.
    rare_by_level = rare.sum(axis=1, keepdims=True)
    rare_by_category = rare.sum(axis=2, keepdims=True)
    expected = rows * rare_by_level / (rows.sum(axis=1, keepdims=True) + _TINY)
    expected *= rare_by_category / (expected.sum(axis=2, keepdims=True) + _TINY)

    first_excess, second_excess = rare - expected
    agreement = first_excess * second_excess / (expected.sum(axis=0) + 1)
    by_category = agreement.sum(axis=1)
    return float(by_category.sum() / np.sqrt(by_category @ by_category + _TINY))
