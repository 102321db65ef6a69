"""Hash rows by their content, to find copies or to order rows whatever their position.

A row's hash is the sum of its cells' bits, each times a random factor of its column,
modulo 2**64. A zero adds nothing, so a sparse matrix hashes as its dense twin does.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from umccm.core.matrices import blocks

Hashes: TypeAlias = NDArray[np.uint64]

# Rows are hashed in chunks of this many cells, which fit in the processor's cache.
CELLS_AT_A_TIME = 2**15
FLOAT32_FRACTION_BITS = np.uint64(23)


def hash_rows(column_blocks: Sequence[Any], seed: int = 0) -> Hashes:
    """Return a hash of each row of a table that is given as blocks of columns.

    A block is a 2-D array or a sparse matrix, of numbers. Rows with equal values get
    equal hashes: -0.0 counts as 0.0, and all NaNs are alike. The hashes of two tables
    can be compared if their seeds and their columns' dtypes are the same.
    """
    rng = np.random.default_rng(seed)
    sums = np.zeros(column_blocks[0].shape[0], np.uint64)
    for block in column_blocks:
        factors = rng.integers(2**64, size=block.shape[1], dtype=np.uint64)
        # An odd factor has an inverse, so a change in one cell always changes the sum.
        factors |= np.uint64(1)
        if sparse.issparse(block):
            sums += _sparse_sums(block.tocsr(), factors)
        else:
            sums += _dense_sums(block, factors)
    # Unscrambled, the sums of similar rows would lie in a regular pattern.
    return _scrambled(sums)


def random_keys(shape: int | tuple[int, ...]) -> Hashes:
    """Return a fixed key for each item. The sum of a set's keys is its hash."""
    return np.random.default_rng(0).integers(2**64, size=shape, dtype=np.uint64)


def _dense_sums(array: NDArray[Any], factors: Hashes) -> Hashes:
    """Add up each row's bits, weighted by the columns' factors."""
    n_rows, n_columns = array.shape
    rows_at_a_time = max(1, CELLS_AT_A_TIME // max(1, n_columns))
    sums = np.empty(n_rows, np.uint64)
    for rows in blocks(n_rows, rows_at_a_time):
        sums[rows] = _cell_bits(array[rows]) @ factors
    return sums


def _sparse_sums(matrix: Any, factors: Hashes) -> Hashes:
    """As `_dense_sums`, from the stored cells of a CSR matrix."""
    sums = np.empty(matrix.shape[0], np.uint64)
    for rows in blocks(matrix.shape[0]):
        chunk = matrix[rows]
        chunk.sum_duplicates()  # A cell may be stored as several terms.
        cells = _cell_bits(chunk.data), chunk.indices, chunk.indptr
        sums[rows] = sparse.csr_array(cells, chunk.shape) @ factors
    return sums


def _cell_bits(values: NDArray[Any]) -> Hashes:
    """Map each distinct value to a distinct integer, and zero to zero."""
    if values.dtype.kind != "f":
        return values.astype(np.uint64)
    values = values + 0  # This makes a copy, in which -0.0 has become 0.0.
    values[np.isnan(values)] = np.nan  # NaN has many bit patterns.
    # Round numbers differ in their high bits only, which are lost when a product
    # overflows 64 bits. So those bits are mixed into the low ones.
    if values.dtype == np.float32:
        bits: Hashes = values.view(np.uint32).astype(np.uint64)
        bits ^= bits >> FLOAT32_FRACTION_BITS
        return bits
    return _scrambled(values.astype(np.float64, copy=False).view(np.uint64))


def _scrambled(integers: Hashes) -> Hashes:
    """Mix each integer's bits, so that every bit affects all. Zero stays zero."""
    scrambled: Hashes = pd.util.hash_array(integers.ravel()).reshape(integers.shape)
    return scrambled
