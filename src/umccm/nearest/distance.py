"""The distance between rows and prototypes: Σ weight × min(gap², 1), over the columns.

With the cap, a missing value or a different category adds exactly the column's weight.
Points have the shape (columns, rows), so that the compiled loops run along the rows.
"""

from typing import Any

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.compiling import kernel
from umccm.core.graph import Tensor, total

CAP = np.float32(1)  # A float64 would turn sums of float32 into float64.
TIE = 1e-9  # Distances this close are equal, so that rounding never decides.
# Rows are compared this many at a time, so they stay in the cache for all prototypes.
_ROWS_AT_ONCE = 256


@kernel
def _capped_square(gap: Any) -> Any:
    """Return what a gap in one column adds to a distance, before the weight."""
    square = gap * gap
    # Unlike `min`, which must handle NaN, this is one SIMD instruction.
    return square if square < CAP else CAP


@kernel
def mean_terms(gaps: Floats) -> Floats:
    """Return what each column's gaps add to a distance on average, unweighted."""
    totals = np.zeros(len(gaps))
    for j in range(len(gaps)):
        for gap in gaps[j]:
            totals[j] += _capped_square(gap)
        totals[j] /= gaps.shape[1]
    return totals


def distances(points: Any, others: Any, weights: Any) -> Any:
    """Return the distance of each point to each of the others, in single precision."""
    arrays = (np.ascontiguousarray(a, np.float32) for a in (points, others, weights))
    return _distances(*arrays)


@kernel
def _distances(points: Any, others: Any, weights: Any) -> Any:
    matrix = np.zeros((points.shape[1], others.shape[1]), np.float32)
    for i in range(len(matrix)):
        for j in range(len(weights)):
            value, weight = points[j, i], weights[j]
            for k in range(others.shape[1]):
                matrix[i, k] += weight * _capped_square(others[j, k] - value)
    return matrix


def nearest(points: Floats, prototypes: Floats, weights: Floats) -> Indices:
    """Return the number of each point's nearest prototype; in a tie, the first."""
    # Any other layout would be compiled anew.
    points = np.ascontiguousarray(points)
    prototypes = np.ascontiguousarray(prototypes)
    return _nearest(points, prototypes, weights)


@kernel
def _nearest(points: Floats, prototypes: Floats, weights: Floats) -> Indices:
    nearest_prototypes = np.zeros(points.shape[1], np.intp)
    distance = np.empty(_ROWS_AT_ONCE)
    min_distance = np.empty(_ROWS_AT_ONCE)
    for start in range(0, len(nearest_prototypes), _ROWS_AT_ONCE):
        best = nearest_prototypes[start : start + _ROWS_AT_ONCE]
        min_distance[:] = np.inf
        for k in range(prototypes.shape[1]):
            distance[:] = 0
            for j in range(len(weights)):
                column, value, weight = points[j, start:], prototypes[j, k], weights[j]
                for i in range(len(best)):
                    distance[i] += weight * _capped_square(column[i] - value)
            for i in range(len(best)):
                is_nearer = distance[i] < min_distance[i] - TIE
                best[i] = k if is_nearer else best[i]
                min_distance[i] = distance[i] if is_nearer else min_distance[i]
    return nearest_prototypes


def export_nearest(
    columns: list[Tensor], prototypes: Floats, weights: Floats
) -> Tensor:
    """Do what `nearest` does in an ONNX graph, from a tensor for each column."""
    terms = []
    for column, value, weight in zip(columns, prototypes, weights, strict=True):
        gaps = column - value
        terms.append((gaps * gaps).apply("Min", CAP) * weight)
    distance = total(terms)
    is_nearest = distance.reduce("Min") + TIE >= distance
    return is_nearest.astype(np.int32).argmax()
