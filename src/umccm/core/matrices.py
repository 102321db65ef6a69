"""Slice an encoded matrix into batches and blocks, whether it is dense or sparse."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from umccm.core.arrays import Block, Indices, Matrix, Points
from umccm.core.compiling import kernel

BATCH_CELLS = 2**20  # A batch has at most this many cells: a few megabytes.
# In sizing a batch to predict, a row counts as at most this many cells. Wider tables
# are mostly sparse.
MAX_CELLS_OF_A_ROW = 256
# By default, rows are processed this many at a time, to stay in the processor's cache.
CACHED_ROWS = 2048
CACHE_LINE = 16  # One cache line holds this many float32 values.


@dataclass(frozen=True)
class Widened:
    """Two dense matrices of the same rows, which are read as if side by side.

    It spares a copy of a large matrix that gains a few columns.
    """

    left: Points
    right: Points

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), self.left.shape[1] + self.right.shape[1]

    def __getitem__(self, rows: Indices) -> Points:
        out = np.empty((len(rows), self.shape[1]), np.float32)
        for some in blocks(len(rows)):  # The parts then stay in the cache.
            parts = [side.take(rows[some], axis=0) for side in (self.left, self.right)]
            np.concatenate(parts, axis=1, out=out[some])
        return out


def blocks(n_rows: int, size: int = CACHED_ROWS) -> Iterator[slice]:
    """Yield consecutive slices of `size` rows; the last may be shorter."""
    for start in range(0, n_rows, size):
        yield slice(start, min(start + size, n_rows))


def batches(n_rows: int, width: int) -> Iterator[slice]:
    """Yield consecutive slices that bound memory, if a row takes `width` cells."""
    rows_per_batch = BATCH_CELLS // max(1, width)
    return blocks(n_rows, max(1, rows_per_batch))


def empty_block(n_columns: int, n_rows: int) -> Block:
    """Return a new block. If they can, its columns start at cache lines.

    Otherwise each load of a SIMD register would touch two of them.
    """
    if n_rows % CACHE_LINE:
        return np.empty((n_columns, n_rows), np.float32)
    memory = np.empty(n_columns * n_rows + CACHE_LINE, np.float32)
    start = -(memory.ctypes.data // memory.itemsize) % CACHE_LINE
    return memory[start : start + n_columns * n_rows].reshape(n_columns, n_rows)


def block(X: Matrix, rows: Indices, columns: Indices) -> Block:
    """Return a submatrix, dense and transposed. `columns` must be ascending."""
    if not isinstance(X, (np.ndarray, Widened)):
        return np.ascontiguousarray(X[rows][:, columns].toarray(order="F").T)
    out = empty_block(len(columns), len(rows))
    if isinstance(X, np.ndarray):
        _gather(X, rows, columns, out)
    else:
        width = X.left.shape[1]
        n_left = columns.searchsorted(width)
        _gather(X.left, rows, columns[:n_left], out[:n_left])
        _gather(X.right, rows, columns[n_left:] - width, out[n_left:])
    return out


@kernel
def _gather(X: Points, rows: Indices, columns: Indices, out: Block) -> None:
    """Fill `out` with `X[rows][:, columns].T` in one pass.

    It writes one whole cache line of a column before it goes on to the next column.
    The indices are unsigned, which spares numba a test for negative ones.
    """
    for start in range(0, len(rows), CACHE_LINE):
        for j in range(len(columns)):
            column = np.uintp(columns[j])
            for i in range(start, min(start + CACHE_LINE, len(rows))):
                out[j, np.uintp(i)] = X[np.uintp(rows[np.uintp(i)]), column]


def columns_of(values: Block, columns: Indices) -> Block:
    """Return some ascending columns of a block, with no copy if they are all."""
    if len(columns) == len(values):
        return values
    if values.shape[1] < CACHE_LINE:  # This is quicker for a few rows.
        return values.take(columns, axis=0)
    out = empty_block(len(columns), values.shape[1])
    return values.take(columns, axis=0, out=out, mode="clip")  # "raise" copies twice.


def dense(X: Matrix, rows: Indices, columns: Indices) -> Points:
    """Return a submatrix as a dense array. `columns` must be in ascending order."""
    if isinstance(X, np.ndarray) and len(columns) == X.shape[1]:
        return X.take(rows, axis=0)
    if isinstance(X, Widened) and len(columns) == X.shape[1]:
        return X[rows]
    return np.ascontiguousarray(block(X, rows, columns).T)


def leading(scores: Any, count: int) -> Indices:
    """Return the positions of the `count` highest scores, in ascending position."""
    highest_first = np.argsort(-scores, kind="stable")
    return np.sort(highest_first[:count])
