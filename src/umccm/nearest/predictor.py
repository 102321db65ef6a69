"""The fitted prototype model: a few rows, their columns' scales and their rates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from umccm.core.arrays import Floats, Indices, Table
from umccm.core.graph import Tensor
from umccm.core.matrices import blocks
from umccm.core.parts import Part, require, require_array, require_positions
from umccm.nearest.distance import export_nearest, nearest
from umccm.nearest.reading import Reader
from umccm.nearest.scales import Scale, coordinates_of, weights_of
from umccm.parsing import frames
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values

# Rows are scored this many at a time. Few columns are read, so batches can be large.
_BATCH_ROWS = 2**17


@dataclass(frozen=True)
class Prototypes(Part):
    """A row gets the class rates of its nearest prototype."""

    tag = "prototypes"
    schema: Schema  # It ignores every column that the scales do not need.
    scales: list[Scale]
    places: Floats  # the prototypes' coordinates, (scales, prototypes)
    cells: list[list[Any]]  # of each column in use: numbers or texts; None if missing
    rows: Indices  # positions in the training table
    labels: Indices  # the prototypes' own classes
    counts: Indices  # of the training rows that each is nearest to
    rates: Floats  # (prototypes, classes)
    balanced_costs: Floats

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.schema)

    @cached_property
    def weights(self) -> Floats:
        return weights_of(self.scales)

    def __call__(self, table: Table) -> Indices:
        """Return the nearest prototype of each row of a table from `Schema.aligned`."""
        nearest_prototypes = np.empty(table.shape[0], np.intp)
        for rows in blocks(len(nearest_prototypes), _BATCH_ROWS):
            nearest_prototypes[rows] = self.nearest_to(
                self.reader(frames.rows_of(table, rows))
            )
        return nearest_prototypes

    def nearest_to(self, values: Values) -> Indices:
        """Return the nearest prototype of each row that `reader` has read."""
        coordinates = coordinates_of(self.scales, self.schema, values)
        return nearest(coordinates, self.places, self.weights)

    def rates_of(self, table: Table) -> Floats:
        """Return the class rates of each row of such a table."""
        return self.rates.take(self(table), axis=0)

    def export(self, tensors: dict[int, Tensor]) -> Tensor:
        """Return the rows' class rates in an ONNX graph, from the table's columns."""
        columns = [scale.export(self.schema, tensors) for scale in self.scales]
        return export_nearest(columns, self.places, self.weights).rows_of(self.rates)

    def check(self) -> None:
        Schema.check(self.schema)
        for scale in self.scales:
            Scale.check(scale, self.schema)
        n_prototypes, n_classes = self.rates.shape
        require(n_prototypes > 0 and self.scales, "prototypes")
        require_array(self.places, float, len(self.scales), n_prototypes)
        require_array(self.rates, float, n_prototypes, n_classes)
        require_array(self.balanced_costs, float, n_classes)
        require(self.rates.min() >= 0 and self.balanced_costs.min() > 0, "rates")
        require(np.allclose(self.rates.sum(axis=1), 1), "rates")
        require(require_positions(self.labels, n_classes) == n_prototypes, "labels")
        for array in (self.rows, self.counts):
            require_array(array, np.intp, n_prototypes)
        for j, cells in zip(self.reader.columns, self.cells, strict=True):
            kind = str if self.schema.kinds[j] == "category" else float
            are_plain = all(cell is None or type(cell) is kind for cell in cells)
            require(are_plain and len(cells) == n_prototypes, "cells")
