"""Distances between rows, for the search's fitness and the learners."""

import numpy as np

from umccm.core.arrays import Block, Points
from umccm.core.compiling import fused_kernel

# Distances use at most this many columns, the most important, to bound their cost.
MAX_DISTANCE_COLUMNS = 100


@fused_kernel
def squared_distances(points: Points, others: Block) -> Points:
    """Return the squared distances (points, others); `others` is given transposed.

    Unlike the usual matrix product, this is exactly zero for equal rows, and one row's
    result does not depend on the others or on the number of BLAS threads.
    """
    n_columns, n_others = others.shape
    out = np.zeros((len(points), n_others), np.float32)
    for i in range(len(points)):
        # Four columns at a time saves loads and stores; then come those left over.
        for j in range(0, n_columns - 3, 4):
            x0, x1 = points[i, j], points[i, j + 1]
            x2, x3 = points[i, j + 2], points[i, j + 3]
            for k in range(n_others):
                d0, d1 = others[j, k] - x0, others[j + 1, k] - x1
                d2, d3 = others[j + 2, k] - x2, others[j + 3, k] - x3
                out[i, k] += (d0 * d0 + d1 * d1) + (d2 * d2 + d3 * d3)
        for j in range(n_columns - n_columns % 4, n_columns):
            x0 = points[i, j]
            for k in range(n_others):
                d0 = others[j, k] - x0
                out[i, k] += d0 * d0
    return out
