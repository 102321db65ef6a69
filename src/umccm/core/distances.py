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
    n_points = len(points)
    # Two points and four columns at a time save loads and stores. An odd point out is
    # paired with itself, for which there is a spare row.
    out = np.zeros((n_points + n_points % 2, n_others), np.float32)
    for i in range(0, n_points, 2):
        second = min(i + 1, n_points - 1)
        for j in range(0, n_columns - 3, 4):
            p0, p1 = points[i, j], points[i, j + 1]
            p2, p3 = points[i, j + 2], points[i, j + 3]
            q0, q1 = points[second, j], points[second, j + 1]
            q2, q3 = points[second, j + 2], points[second, j + 3]
            for k in range(n_others):
                x0, x1 = others[j, k], others[j + 1, k]
                x2, x3 = others[j + 2, k], others[j + 3, k]
                d0, d1, d2, d3 = x0 - p0, x1 - p1, x2 - p2, x3 - p3
                out[i, k] += (d0 * d0 + d1 * d1) + (d2 * d2 + d3 * d3)
                d0, d1, d2, d3 = x0 - q0, x1 - q1, x2 - q2, x3 - q3
                out[i + 1, k] += (d0 * d0 + d1 * d1) + (d2 * d2 + d3 * d3)
        for j in range(n_columns - n_columns % 4, n_columns):
            p0, q0 = points[i, j], points[second, j]
            for k in range(n_others):
                d0, d1 = others[j, k] - p0, others[j, k] - q0
                out[i, k] += d0 * d0
                out[i + 1, k] += d1 * d1
    return out[:n_points]
