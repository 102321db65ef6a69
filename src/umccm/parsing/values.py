"""A table once it is read: each column's numbers, category codes or texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from umccm.core.arrays import Indices


class ColumnBlock(NamedTuple):
    """Columns of one type, side by side."""

    columns: Indices  # their positions in the user's table, ascending
    cells: Any  # (rows, columns)


@dataclass(frozen=True)
class Values:
    """The columns in use, each by its position in the user's table.

    A number is NaN if it is missing, and a date is its seconds since 1970. A category
    is its code, which is -1 if training did not know it. Free text is a `str`, which is
    empty if it is missing.

    Columns of one type share a block, so that the user's own array of numbers can be
    used without a copy. Never modify the returned arrays.
    """

    blocks: tuple[ColumnBlock, ...]

    @classmethod
    def of_sparse(cls, matrix: Any) -> "Values":
        """Return the values of a sparse matrix, without making it dense."""
        return cls((ColumnBlock(np.arange(matrix.shape[1]), matrix),))

    def __len__(self) -> int:
        return int(self.blocks[0].cells.shape[0])

    def __getitem__(self, column: int) -> Any:
        """Return one column."""
        block, position = self._locate(column)
        return block.cells[:, position]

    def select(self, columns: Sequence[int] | Indices) -> Any:
        """Return some columns of one type, in ascending order, as (rows, columns)."""
        if not len(columns):
            return np.empty((len(self), 0))
        for block in self.blocks:
            if len(columns) == len(block.columns) and columns[0] == block.columns[0]:
                return block.cells
        block, position = self._locate(columns[0])
        if len(columns) == 1:  # A slice is quicker, as it is no copy.
            return block.cells[:, position : position + 1]
        return block.cells[:, block.columns.searchsorted(columns)]

    def take(self, rows: Indices | slice) -> "Values":
        """Return some of the rows."""
        blocks = [ColumnBlock(columns, cells[rows]) for columns, cells in self.blocks]
        return Values(tuple(blocks))

    def numeric_blocks(self) -> list[ColumnBlock]:
        """Return the blocks, with a number in place of each distinct text."""
        return [
            ColumnBlock(columns, _numbered(cells) if cells.dtype == object else cells)
            for columns, cells in self.blocks
        ]

    def _locate(self, column: int) -> tuple[ColumnBlock, int]:
        for block in self.blocks:
            position = int(block.columns.searchsorted(column))
            if position < len(block.columns) and block.columns.item(position) == column:
                return block, position
        raise KeyError(f"column {column} was not read")


def _numbered(texts: Any) -> Indices:
    return np.asarray(pd.factorize(texts.ravel())[0].reshape(texts.shape))
