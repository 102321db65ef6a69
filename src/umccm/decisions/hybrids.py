"""Rows in a form in which any of the user's columns can be taken from another row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from umccm.core.arrays import Indices, Points
from umccm.core.matrices import dense
from umccm.encoding.step import Step
from umccm.encoding.table import Encoding
from umccm.parsing.values import ColumnBlock, Values

Cells: TypeAlias = NDArray[np.floating[Any]]  # (rows, cells)


@dataclass(frozen=True)
class Hybrids:
    """Lays rows out as *cells*, of which each belongs to one of the user's columns.

    An encoded column with a single source is such a cell as it stands. A *joint* step,
    whose outputs have several sources, must be run again once the cells are mixed. So
    its inputs follow, as they were read.
    """

    encoding: Encoding
    encoded: Indices  # the encoded columns that the model sees, ascending

    @cached_property
    def owners(self) -> Indices:
        """The user's column that each cell belongs to."""
        steps = self.encoding.steps_behind(self.encoded)
        output_owners = [step.sources[outputs, 0] for step, outputs in steps]
        return np.concatenate([*output_owners, self._joint_inputs])

    def cells(self, values: Values) -> Cells:
        """Return the cells of some rows."""
        each_row = np.arange(len(values))
        encoded = dense(self.encoding.encode(values), each_row, self.encoded)
        if not self._joint_steps:
            return encoded
        inputs = [values[column] for column in self._joint_inputs]
        return np.column_stack([encoded.astype(float), *inputs])

    def matrix(self, cells: Cells) -> Points:
        """Return what the model sees of rows whose cells may have been mixed."""
        n_encoded = len(self.encoded)
        matrix = np.ascontiguousarray(cells[:, :n_encoded], np.float32)
        if self._joint_steps:
            values = self._values(cells[:, n_encoded:])
            for step, outputs, start in self._joint_steps:
                end = start + len(outputs)
                matrix[:, start:end] = step.transform(values)[:, outputs]
        return matrix

    @cached_property
    def _joint_steps(self) -> list[tuple[Step, Indices, int]]:
        """Each joint step, its outputs that are seen, and the cell of the first."""
        joint_steps, start = [], 0
        for step, outputs in self.encoding.steps_behind(self.encoded):
            if step.sources.shape[1] > 1:
                joint_steps.append((step, outputs, start))
            start += len(outputs)
        return joint_steps

    @cached_property
    def _joint_inputs(self) -> Indices:
        columns = {column for step, _, _ in self._joint_steps for column in step.inputs}
        return np.array(sorted(columns), np.intp)

    def _values(self, inputs: Cells) -> Values:
        """Turn the cells of the joint steps' inputs back into values."""
        columns = self._joint_inputs
        is_code = np.isin(columns, self.encoding.schema.categorical)
        numbers = ColumnBlock(columns[~is_code], inputs[:, ~is_code])
        codes = ColumnBlock(columns[is_code], inputs[:, is_code].astype(np.intp))
        return Values((numbers, codes))
