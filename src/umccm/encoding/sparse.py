"""Sparse input is only scaled, so that its zeros stay zeros."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from umccm.core.arrays import Floats, Indices, Matrix
from umccm.core.graph import Tensor, hstack, where
from umccm.core.parts import require, require_array
from umccm.encoding.numbers import EachNumber
from umccm.encoding.step import MAX_HEIGHT, Learnt, Step, TrainingTable
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values


@dataclass(frozen=True)
class Scaling(EachNumber):
    """Divides each column by its largest magnitude. A missing value becomes 0."""

    tag = "scaling"
    takes_sparse = True
    peaks: Floats  # each column's largest magnitude in training
    height: float = 2.0  # what a peak becomes

    @classmethod
    def learn(cls, table: TrainingTable, earlier: Sequence[Step]) -> list[Learnt]:
        columns = table.schema.measured
        matrix = table.values.select(columns)
        peaks = np.zeros(len(columns))
        np.fmax.at(peaks, matrix.indices, np.abs(matrix.data, dtype=float))
        return [Learnt(cls(columns.tolist(), np.where(peaks > 0, peaks, 1)))]

    def names(self, schema: Schema, given: Sequence[str]) -> list[str]:
        return [given[column] for column in self.columns]

    def transform(self, values: Values) -> Matrix:
        matrix = sparse.csr_matrix(values.select(self.positions))
        shares = np.clip(matrix.data / self.peaks[matrix.indices], -1, 1)
        scaled = np.nan_to_num(self.height * shares.astype(np.float32), copy=False)
        layout = (scaled, matrix.indices.copy(), matrix.indptr.copy())
        return sparse.csr_matrix(layout, matrix.shape)

    def directions(self, moves: Floats) -> Floats:
        return moves[self.positions]

    def export(self, read: Mapping[int, Tensor]) -> Tensor:
        numbers = hstack([read[column] for column in self.columns])
        shares = (where(numbers.is_nan(), 0, numbers) / self.peaks).clip(-1, 1)
        return shares.astype(np.float32) * self.height

    def only(self, outputs: Indices) -> Self:
        columns = self.positions[outputs].tolist()
        return replace(self, columns=columns, peaks=self.peaks[outputs])

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require_array(self.peaks, float, len(self.columns))
        require((self.peaks > 0).all() and 0 < self.height < MAX_HEIGHT, "scaling")
