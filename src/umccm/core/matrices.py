"""Work through an encoded matrix in parts, whether it is dense or sparse."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from umccm.core.arrays import Block, Indices, Matrix, Points
from umccm.core.compiling import kernel

BATCH_CELLS = 2**20  # An array of so many cells takes a few megabytes.
CACHED_ROWS = 2048  # The arrays of so many rows stay in the processor's cache.
CACHE_LINE = 16  # The number of float32 values in one line of that cache.


def blocks(n_rows: int, size: int = CACHED_ROWS) -> Iterator[slice]:
    """Yield consecutive slices of `size` rows; the last may be shorter."""
    for start in range(0, n_rows, size):
        yield slice(start, min(start + size, n_rows))


def batches(n_rows: int, width: int) -> Iterator[slice]:
    """Yield consecutive slices that bound memory, if a row takes `width` cells."""
    rows_per_batch = BATCH_CELLS // max(1, width)
    return blocks(n_rows, max(1, rows_per_batch))


def block(X: Matrix, rows: Indices, columns: Indices) -> Block:
    """Return part of an encoded matrix, dense and transposed: (columns, rows)."""
    if isinstance(X, np.ndarray):
        return _gather(X, rows, columns)
    return np.ascontiguousarray(X[rows][:, columns].toarray(order="F").T)


@kernel
def _gather(X: Points, rows: Indices, columns: Indices) -> Block:
    """Return `X[rows][:, columns].T` in one pass.

    It writes one whole cache line of a column before it goes on to the next column.
    The indices are unsigned, which spares numba a test for negative ones.
    """
    out = np.empty((len(columns), len(rows)), np.float32)
    for start in range(0, len(rows), CACHE_LINE):
        for j in range(len(columns)):
            column = np.uintp(columns[j])
            for i in range(start, min(start + CACHE_LINE, len(rows))):
                out[j, np.uintp(i)] = X[np.uintp(rows[np.uintp(i)]), column]
    return out


def dense(X: Matrix, rows: Indices, columns: Indices) -> Points:
    """Return part of an encoded matrix, dense. `columns` must be in rising order."""
    if isinstance(X, np.ndarray) and len(columns) == X.shape[1]:
        return X.take(rows, axis=0)
    return np.ascontiguousarray(block(X, rows, columns).T)


def leading(scores: Any, count: int) -> Indices:
    """Return the positions of the `count` highest scores, the positions rising."""
    highest_first = np.argsort(-scores, kind="stable")
    return np.sort(highest_first[:count])
