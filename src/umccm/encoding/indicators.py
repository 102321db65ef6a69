"""One-hot encoding: an indicator for each category of a column that has few."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from umccm.core.arrays import Indices, Matrix, Points
from umccm.core.compiling import for_kernel, kernel
from umccm.core.graph import Tensor, hstack
from umccm.core.parts import require
from umccm.encoding.class_rates import rated_categories
from umccm.encoding.step import (
    INDICATOR,
    MAX_HEIGHT,
    Learnt,
    SeparableStep,
    Step,
    TrainingTable,
    require_columns,
    require_rising,
)
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

# In a column that gets class rates, a category with at least this share of the rows
# keeps its indicator.
COMMON_SHARE = 0.1
# Without labels there are no class rates, and a column gets up to this many indicators.
MAX_INDICATORS = 1000
# Past either of these, the indicators are kept as a sparse matrix.
MAX_DENSE_COLUMNS = 500
MAX_DENSE_CELLS = 5e7
_NO_OUTPUT = -1


@dataclass(frozen=True)
class Indicators(SeparableStep):
    """Each output is `height` where a column has a certain category, and else 0."""

    tag = "indicators"
    columns: list[int]
    codes: list[list[int]]  # for each column, the categories that have an output
    is_sparse: bool = False
    height: float = INDICATOR

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        n_rows, rated = len(table.values), rated_categories(table)
        codes_by_column = {}
        for column in table.schema.categorical.tolist():
            codes = table.values[column]
            n_categories = len(table.schema.categories[column])
            counts = np.bincount(codes[codes >= 0], minlength=n_categories)
            if column == table.schema.grouped_by and column in rated:
                continue  # Its values may all be new.
            if column in rated:
                common = np.flatnonzero(counts >= COMMON_SHARE * n_rows)
            else:
                common = np.sort(np.argsort(-counts, kind="stable")[:MAX_INDICATORS])
            if len(common):
                codes_by_column[column] = common.tolist()
        width = sum(map(len, codes_by_column.values()))
        is_sparse = width > MAX_DENSE_COLUMNS or n_rows * width > MAX_DENSE_CELLS
        step = cls(list(codes_by_column), list(codes_by_column.values()), is_sparse)
        return [Learnt(step)] if codes_by_column else []

    @property
    def inputs(self) -> list[int]:
        return self.columns

    @cached_property
    def sources(self) -> Indices:
        return np.array([[column] for column, _ in self._outputs], np.intp)

    @cached_property
    def _outputs(self) -> list[tuple[int, int]]:
        """Each output's column and code."""
        pairs = zip(self.columns, self.codes, strict=True)
        return [(column, code) for column, codes in pairs for code in codes]

    @cached_property
    def _lookup(self) -> tuple[Indices, Indices]:
        """Each column's table from code to output, joined; and where each ends."""
        sizes = np.array([max(codes) + 1 for codes in self.codes], np.intp)
        ends = np.cumsum(sizes)
        outputs = np.full(ends[-1], _NO_OUTPUT, np.intp)
        pairs = zip(ends - sizes, self.codes, strict=True)
        entries = [start + code for start, codes in pairs for code in codes]
        outputs[entries] = np.arange(self.width)
        return outputs, ends

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return [
            f"{given[column]}={schema.categories[column][code]}"
            for column, code in self._outputs
        ]

    def transform(self, values: Values) -> Matrix:
        codes = for_kernel(values.select(self.columns), np.intp)
        outputs = _outputs_of(codes, *self._lookup)
        if not self.is_sparse:
            return _one_hot(outputs, self.width, np.float32(self.height))
        is_set = outputs != _NO_OUTPUT
        cells = is_set.nonzero()[0], outputs[is_set]
        heights = np.full(len(cells[0]), self.height, np.float32)
        return sparse.csr_matrix((heights, cells), (len(codes), self.width))

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        pairs = zip(self.columns, self.codes, strict=True)
        is_set = hstack([read[column].equals(codes) for column, codes in pairs])
        return is_set.astype(np.float32) * self.height

    def only(self, outputs: Indices) -> Self:
        codes_by_column: dict[int, list[int]] = {}
        for output in outputs:
            column, code = self._outputs[output]
            codes_by_column.setdefault(column, []).append(code)
        columns, codes = list(codes_by_column), list(codes_by_column.values())
        return replace(self, columns=columns, codes=codes, is_sparse=False)

    def check(self, schema: Schema) -> None:
        require_columns(self.columns, schema.categorical)
        require_rising(self.columns)
        require(isinstance(self.is_sparse, bool), "indicators")
        require(0 < self.height < MAX_HEIGHT, "indicators")
        for column, codes in zip(self.columns, self.codes, strict=True):
            # A column with no known category may have one indicator, which is always 0.
            n_codes = max(1, len(schema.categories[column]))
            require_columns(codes, np.arange(n_codes))


@kernel
def _outputs_of(codes: Indices, lookup: Indices, ends: Indices) -> Indices:
    outputs = np.empty(codes.shape, np.intp)
    for i in range(len(codes)):
        start = 0
        for j in range(len(ends)):
            is_listed = 0 <= codes[i, j] < ends[j] - start
            outputs[i, j] = lookup[start + codes[i, j]] if is_listed else _NO_OUTPUT
            start = ends[j]
    return outputs


@kernel
def _one_hot(outputs: Indices, width: int, height: np.float32) -> Points:
    out = np.zeros((len(outputs), width), np.float32)
    for i in range(len(outputs)):
        for j in range(outputs.shape[1]):
            if outputs[i, j] != _NO_OUTPUT:
                out[i, outputs[i, j]] = height
    return out
