"""Distances between rows, for the search's fitness and the learners."""

import numpy as np

from umccm.core.arrays import Block, Points
from umccm.core.compiling import fused_kernel

MOST_NEAR = 100  # columns in which distances are taken


@fused_kernel
def squared_distances(rows: Points, columns: Block) -> Points:
    """Return the squared distance from each row of `rows` to each column of `columns`.

    Unlike the usual matrix product, this is exactly zero for copies, and one row's
    result does not depend on the others or on the number of BLAS threads.
    """
    n_features, n_columns = columns.shape
    out = np.zeros((len(rows), n_columns), np.float32)
    for i in range(len(rows)):
        for j in range(0, n_features - 3, 4):  # Four at a time saves loads and stores.
            a, b, c, d = rows[i, j], rows[i, j + 1], rows[i, j + 2], rows[i, j + 3]
            for k in range(n_columns):
                p, q = columns[j, k] - a, columns[j + 1, k] - b
                r, s = columns[j + 2, k] - c, columns[j + 3, k] - d
                out[i, k] += (p * p + q * q) + (r * r + s * s)
        for j in range(n_features - n_features % 4, n_features):
            a = rows[i, j]
            for k in range(n_columns):
                p = columns[j, k] - a
                out[i, k] += p * p
    return out
