"""Sparse input is only scaled, so that its zeros stay zeros."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from umccm.core.arrays import Floats, Indices, Matrix, Table
from umccm.core.graph import Tensor, hstack, where
from umccm.core.parts import Part, require, require_array
from umccm.encoding.table import infinity
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values


@dataclass(frozen=True)
class Scaling(Part):
    """How the columns of a sparse matrix are scaled."""

    tag = "scaling"
    peaks: Floats  # each column's largest magnitude
    schema: Schema
    height: float = 2.0  # what a peak becomes

    @classmethod
    def learn(cls, table: Table, schema: Schema) -> Self:
        peaks = np.zeros(table.shape[1])
        np.fmax.at(peaks, table.indices, np.abs(table.data, dtype=float))
        return cls(np.where((peaks > 0) & (peaks < np.inf), peaks, 1), schema)

    def names(self, given: Any) -> list[str]:
        return list(given)

    def export(self, read: dict[int, Tensor], columns: Indices) -> Tensor:
        """Return some of the scaled columns in an ONNX graph."""
        X = hstack([read[j] for j in columns.tolist()])
        scaled = (where(X.is_nan(), 0, X) / self.peaks[columns]).clip(-1, 1)
        return (scaled.astype(np.float32) * self.height).astype(float)

    def check(self) -> None:
        Schema.check(self.schema)
        require_array(self.peaks, float, len(self.schema.kinds))
        require((self.peaks > 0).all() and 0 < self.height < 10, "scaling")

    @cached_property
    def sources(self) -> Indices:
        return np.arange(len(self.peaks))

    def __call__(self, table: Table) -> Matrix:
        if not sparse.issparse(table):
            return self.encode(self.schema.read(table))
        matrix = sparse.csr_matrix(table)
        infinite = np.isinf(matrix.data)
        if infinite.any():
            raise infinity(self.schema, matrix.indices[infinite.argmax()])
        scaled = np.clip(matrix.data / self.peaks[matrix.indices], -1, 1)
        values = np.nan_to_num(self.height * scaled.astype(np.float32), copy=False)
        layout = (values, matrix.indices.copy(), matrix.indptr.copy())
        return sparse.csr_matrix(layout, matrix.shape)

    def encode(self, values: Values) -> Matrix:
        """Scale what the schema has read of a dense table."""
        return self(sparse.csr_matrix(values.numbers))
