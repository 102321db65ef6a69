"""The encoding of a table, once it is learnt: a schema, and a list of steps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from umccm.core.arrays import Floats, Indices, Matrix, Table
from umccm.core.graph import Tensor, hstack
from umccm.core.parts import Part, require
from umccm.encoding.step import SeparableStep, Step
from umccm.parsing.schema import Schema
from umccm.parsing.values import Values
from umccm.roles.holding_out import Scenario


@dataclass(frozen=True)
class Encoding(Part):
    """Reads a table by its schema, and puts the steps' outputs side by side."""

    tag = "encoding"
    schema: Schema
    steps: list[Step]

    @cached_property
    def width(self) -> int:
        """The number of encoded columns."""
        return sum(step.width for step in self.steps)

    def __call__(self, table: Table) -> Matrix:
        """Encode a table from `Schema.aligned`."""
        return self.encode(self.read(table))

    @cached_property
    def takes_sparse(self) -> bool:
        """Whether it was learnt from a sparse matrix, and keeps one sparse."""
        return all(step.takes_sparse for step in self.steps)

    def read(self, table: Table) -> Values:
        """Read a table from `Schema.aligned`, and refuse infinite numbers."""
        if self.takes_sparse and sparse.issparse(table):
            values = Values.of_sparse(table)
        else:
            values = self.schema.read(table)
        refuse_infinity(self.schema, values)
        return values

    def encode(
        self,
        values: Values,
        scenario: Scenario | None = None,
        given: Mapping[int, Matrix] | None = None,
    ) -> Matrix:
        """Encode what the schema has read of a table.

        With a `scenario`, training's own rows are made to look like new ones. Some
        steps' outputs may be `given`, by their place among the steps.
        """
        outputs = []
        for number, step in enumerate(self.steps):
            if given and number in given:
                outputs.append(given[number])
            elif scenario is None:
                outputs.append(step.transform(values))
            else:
                outputs.append(step.transform_as(values, scenario, self.schema))
        return side_by_side(outputs)

    def names(self, given: Sequence[str]) -> list[str]:
        """Name the encoded columns, after the names `given` to the user's."""
        return [name for step in self.steps for name in step.names(self.schema, given)]

    def steps_behind(self, encoded: Indices) -> Iterator[tuple[Step, Indices]]:
        """Yield the steps that make some sorted encoded columns, with those outputs."""
        start = 0
        for step in self.steps:
            first, last = encoded.searchsorted([start, start + step.width])
            if first < last:
                yield step, encoded[first:last] - start
            start += step.width

    def by_source(self, credits: Floats) -> Floats:
        """Share each encoded column's credit equally among the user's columns in it."""
        totals = np.zeros(len(self.schema.kinds))
        start = 0
        for step in self.steps:
            step_credits = credits[start : start + step.width, None]
            np.add.at(totals, step.sources, step_credits / step.sources.shape[1])
            start += step.width
        return totals

    def export(self, read: Mapping[int, Tensor], encoded: Indices) -> Tensor:
        """Return some of the encoded columns in an ONNX graph, from the table's."""
        tensors = [
            step.only(outputs).export(read)
            if isinstance(step, SeparableStep)
            else step.export(read).take(outputs)
            for step, outputs in self.steps_behind(encoded)
        ]
        return hstack(tensors).astype(float)

    def check(self) -> None:
        Schema.check(self.schema)
        require(isinstance(self.steps, list) and self.steps, "encoding")
        for step in self.steps:
            require(isinstance(step, Step), "step")
            step.check(self.schema)


def side_by_side(matrices: list[Matrix]) -> Matrix:
    """Join matrices of the same rows. The result is sparse if any of them is."""
    if len(matrices) == 1:
        return matrices[0]
    if all(type(matrix) is np.ndarray for matrix in matrices):
        return np.concatenate(matrices, axis=1)
    return sparse.hstack(matrices, "csr")


def refuse_infinity(schema: Schema, values: Values) -> None:
    """Name the first column that holds an infinite number, if there is one."""
    numbers: Any = values.select(schema.measured)
    is_dense = type(numbers) is np.ndarray
    is_infinite = np.isinf(numbers if is_dense else numbers.data)
    if not is_infinite.any():
        return
    positions = is_infinite.nonzero()[1] if is_dense else numbers.indices[is_infinite]
    column = int(schema.measured[positions.min()])
    name = schema.names[column] if schema.names else column
    raise ValueError(
        f"column {name!r} holds infinity; replace it with a number, or with NaN"
    )
