"""Class rates for a category together with the level of another column.

A lecturer may do well in one course and badly in another. Neither column's rate says
so, and trees cannot work it out for a thousand lecturers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from umccm.core.arrays import Bits, Indices, Points
from umccm.core.graph import Tensor, where
from umccm.core.parts import require, require_array
from umccm.encoding.class_rates import (
    out_of_fold,
    rate_names,
    rated_columns,
    require_table,
)
from umccm.encoding.step import (
    Learnt,
    SeparableStep,
    Step,
    TrainingTable,
    require_columns,
)
from umccm.encoding.target_encoding import RatedColumn
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

N_LEVELS = 8  # into which the second column is cut, at most
MOST_PAIRS = 3
MOST_PAIRS_TRIED = 150
MOST_PAIR_CELLS = 250_000  # categories × levels
JUDGED_ROWS = 50_000
LEAST_EVIDENCE = 4.0  # standard errors; among so many tries, chance gives about 3
_TINY = 1e-9  # keeps an empty level or category from dividing by zero


@dataclass(frozen=True)
class PairRates(Step):
    """The target encoding of each category of `column`, at each level of `other`."""

    tag = "pair-rates"
    column: int
    other: Step  # with one output
    borders: Points  # between the levels of that output
    table: Points  # a row for each category and level, and a last one for the unknown

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        rated, found = rated_columns(table), []
        for _, column, other, borders in _best_pairs(table, rated, earlier):
            single = rated[column]
            cells = _cells(single.codes, other.transform(table.values)[:, 0], borders)
            n_cells = single.n_categories * (len(borders) + 1)
            paired = RatedColumn(cells, n_cells, single.rows, least_rows=1)
            step = cls(column, other, borders, paired.table())
            found.append(Learnt(step, out_of_fold(table, column, paired)))
        return found

    @property
    def inputs(self) -> list[int]:
        return sorted({self.column, *self.other.inputs})

    @property
    def sources(self) -> Indices:
        both = [self.column, *self.other.sources[0]]
        return np.tile(both, (self.table.shape[1], 1))

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        (other,) = self.other.names(schema, given)
        return rate_names(f"{given[self.column]}_by_{other}", self.width)

    def transform(self, values: Values) -> Points:
        other = self.other.transform(values)[:, 0]
        cells = _cells(values[self.column], other, self.borders)
        return self.table.take(cells, axis=0)

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        codes = read[self.column]
        is_above = self.other.export(read).apply("Greater", self.borders, dtype=bool)
        level = is_above.astype(np.int64).reduce("Sum")
        cells = where(codes < 0, codes, codes * (len(self.borders) + 1) + level)
        return cells.rows_of(self.table).reshape(self.width)

    def check(self, schema: Schema) -> None:
        require_columns([self.column], schema.categorical)
        require(isinstance(self.other, SeparableStep), "step")
        self.other.check(schema)
        require(self.other.width == 1, "step")
        require_array(self.borders, np.float32, len(self.borders))
        n_categories = len(schema.categories[self.column])
        require_table(self.table, n_categories * (len(self.borders) + 1))


def _cells(codes: Indices, other: Points, borders: Points) -> Indices:
    """Number each category with each level; an unknown category stays at -1."""
    cells = codes * (len(borders) + 1) + borders.searchsorted(other)
    return np.asarray(np.maximum(cells, -1))


class _Pair(NamedTuple):
    evidence: float
    column: int
    other: Step
    borders: Points


def _best_pairs(
    table: TrainingTable, rated: dict[int, RatedColumn], earlier: Sequence[Step]
) -> list[_Pair]:
    """Try each rated column with the outputs of the earlier steps."""
    if table.labels is None or not rated:
        return []
    rows, splits = table.labels
    rng = np.random.default_rng(0)
    some = np.sort(rng.permutation(len(rows))[:JUDGED_ROWS])
    is_rare = rows.labels[some] != rows.counts.argmax()
    half_of_key = rng.integers(2, size=splits.keys.max() + 1)
    halves = half_of_key[splits.keys[some]]

    pairs = []
    others = _outputs_that_vary(earlier, table.values.take(some))
    for other, output, borders in islice(others, MOST_PAIRS_TRIED // len(rated)):
        for column, single in rated.items():
            shape = (single.n_categories + 1, len(borders) + 1)
            if shape[0] * shape[1] <= MOST_PAIR_CELLS:
                cells = _cells(single.codes[some], output, borders)
                evidence = _evidence(cells, shape, is_rare, halves)
                pairs.append(_Pair(evidence, column, other, borders))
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
