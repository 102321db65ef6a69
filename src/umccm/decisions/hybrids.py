"""Rows in a form in which any of the user's columns can be taken from another row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from umccm.committee.predictor import MAX_BLOCK_ROWS
from umccm.core.arrays import Bits, Block, Floats, Indices, Matrix, Points
from umccm.core.compiling import kernel
from umccm.core.matrices import dense
from umccm.decisions.shapley import Walks
from umccm.encoding.step import Step
from umccm.encoding.table import Encoding
from umccm.parsing.values import ColumnBlock, Values

MAX_HYBRID_CELLS = 2**19  # in a block; more would leave the processor's cache


class Cells(NamedTuple):
    """Some rows, as cells of which each belongs to one of the user's columns.

    An encoded column with a single source is such a cell as it stands. A *joint* step,
    whose outputs have several sources, must be run again once the cells are mixed. So
    its inputs are kept too, as they were read.
    """

    encoded: Points
    inputs: Floats


@dataclass(frozen=True)
class Hybrids:
    """Mixes rows with background rows, as a model of some encoded columns sees them."""

    encoding: Encoding
    encoded: Indices  # those encoded columns, ascending

    @cached_property
    def columns(self) -> Indices:
        """The user's columns that the model depends on, ascending."""
        return np.union1d(self._sources, self._joint_inputs)

    def cells(self, values: Values, matrix: Matrix) -> Cells:
        """Return the cells of some rows, which `matrix` has encoded."""
        inputs = np.empty((len(values), len(self._joint_inputs)))
        for k, column in enumerate(self._joint_inputs):
            inputs[:, k] = values[column]
        return Cells(dense(matrix, np.arange(len(values)), self.encoded), inputs)

    def differences(self, rows: Cells, background: Cells) -> Bits:
        """Return (rows, background rows, `columns`): whether any cell differs."""
        differs = np.hstack(rows)[:, None] != np.hstack(background)
        owners = np.concatenate(self._owners)
        by_owner = owners.argsort()
        starts = owners[by_owner].searchsorted(np.arange(len(self.columns)))
        any_differs: Bits = np.logical_or.reduceat(differs[..., by_owner], starts, 2)
        return any_differs

    def blocks(self, rows: Cells, background: Cells, walks: Walks) -> Iterator[Block]:
        """Yield what the model sees of the walks' hybrids, a few walks at a time."""
        encoded_owners, input_owners = self._owners
        block_rows = min(MAX_BLOCK_ROWS, MAX_HYBRID_CELLS // len(self.encoded))
        for some in walks.split(block_rows):
            block = _mixed(rows.encoded, background.encoded, encoded_owners, some)
            if self._joint_steps:
                inputs = _mixed(rows.inputs, background.inputs, input_owners, some)
                values = self._values(inputs)
                for step, outputs, cells in self._joint_steps:
                    block[cells] = step.transform(values).T[outputs]
            yield block

    @cached_property
    def _sources(self) -> Indices:
        """The user's column behind each encoded one; of several, the first."""
        steps = self.encoding.steps_behind(self.encoded)
        return np.concatenate([step.sources[outputs, 0] for step, outputs in steps])

    @cached_property
    def _owners(self) -> tuple[Indices, Indices]:
        """The position in `columns` of each encoded cell's column, and each input's."""
        find = self.columns.searchsorted
        return find(self._sources), find(self._joint_inputs)

    @cached_property
    def _joint_steps(self) -> list[tuple[Step, Indices, slice]]:
        """Each joint step, its outputs that are seen, and their cells."""
        joint_steps, start = [], 0
        for step, outputs in self.encoding.steps_behind(self.encoded):
            cells = slice(start, start + len(outputs))
            if step.sources.shape[1] > 1:
                joint_steps.append((*step.narrowed(outputs), cells))
            start = cells.stop
        return joint_steps

    @cached_property
    def _joint_inputs(self) -> Indices:
        columns = {column for step, _, _ in self._joint_steps for column in step.inputs}
        return np.array(sorted(columns), np.intp)

    @cached_property
    def _is_code(self) -> Bits:
        return np.isin(self._joint_inputs, self.encoding.schema.categorical)

    def _values(self, inputs: Floats) -> Values:
        """Turn the joint steps' inputs, (inputs, rows), back into values."""
        columns, is_code = self._joint_inputs, self._is_code
        numbers = ColumnBlock(columns[~is_code], inputs[~is_code].T)
        codes = ColumnBlock(columns[is_code], inputs[is_code].T.astype(np.intp))
        return Values((numbers, codes))


def _mixed(rows: Any, background: Any, owners: Indices, walks: Walks) -> Any:
    """Return the cells of the walks' hybrids, (cells, hybrids)."""
    out = np.empty((len(owners), walks.lengths.sum()), rows.dtype)
    own, others = rows[walks.rows], background[walks.partners]
    _fill_walks(own, others, walks.steps, owners, walks.lengths, out)
    return out


@kernel
def _fill_walks(
    own: Any, others: Any, steps: Indices, owners: Indices, lengths: Indices, out: Any
) -> None:
    """In each walk, give a cell the other value before its step, and then its own."""
    for j in range(len(owners)):
        start = 0
        for walk in range(len(lengths)):
            before, after = others[walk, j], own[walk, j]
            n_before = steps[walk, owners[j]] - 1
            for i in range(lengths[walk]):
                out[j, np.uintp(start + i)] = before if i < n_before else after
            start += lengths[walk]
