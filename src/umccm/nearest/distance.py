"""The distance between rows and prototypes: Σ weight × min(gap², 1), over the columns.

The cap lets a missing value or another category differ fully, and by no more than that.
Points have the shape (columns, rows), so that the compiled loops run along the rows.
"""

from typing import Any

import numpy as np

from umccm.core.arrays import Floats, Indices
from umccm.core.compiling import kernel
from umccm.core.graph import Tensor, total

CAP = np.float32(1)  # A float64 would turn sums of float32 into float64.
TIE = 1e-9  # Distances this close are equal, so that rounding never decides.
_ROWS_AT_ONCE = 256  # so that their columns stay in the cache for every prototype


@kernel
def _capped_square(gap: Any) -> Any:
    """Return what a gap in one column adds to a distance, before the weight."""
    square = gap * gap
    # Unlike `min`, which minds NaN, this is one SIMD instruction.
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
    table = np.zeros((points.shape[1], others.shape[1]), np.float32)
    for i in range(len(table)):
        for j in range(len(weights)):
            own, weight = points[j, i], weights[j]
            for k in range(others.shape[1]):
                table[i, k] += weight * _capped_square(others[j, k] - own)
    return table


def nearest(points: Floats, prototypes: Floats, weights: Floats) -> Indices:
    """Return the number of each point's nearest prototype; in a tie, the first."""
    # Any other layout would be compiled anew.
    points = np.ascontiguousarray(points)
    prototypes = np.ascontiguousarray(prototypes)
    return _nearest(points, prototypes, weights)


@kernel
def _nearest(points: Floats, prototypes: Floats, weights: Floats) -> Indices:
    found = np.zeros(points.shape[1], np.intp)
    distance = np.empty(_ROWS_AT_ONCE)
    least = np.empty(_ROWS_AT_ONCE)
    for start in range(0, len(found), _ROWS_AT_ONCE):
        best = found[start : start + _ROWS_AT_ONCE]
        least[:] = np.inf
        for k in range(prototypes.shape[1]):
            distance[:] = 0
            for j in range(len(weights)):
                column, own, weight = points[j, start:], prototypes[j, k], weights[j]
                for i in range(len(best)):
                    distance[i] += weight * _capped_square(column[i] - own)
            for i in range(len(best)):
                is_nearer = distance[i] < least[i] - TIE
                best[i] = k if is_nearer else best[i]
                least[i] = distance[i] if is_nearer else least[i]
    return found


def export_nearest(
    columns: list[Tensor], prototypes: Floats, weights: Floats
) -> Tensor:
    """Do what `nearest` does in an ONNX graph, from a tensor for each column."""
    terms = []
    for column, own, weight in zip(columns, prototypes, weights, strict=True):
        gaps = column - own
        terms.append((gaps * gaps).apply("Min", CAP) * weight)
    distance = total(terms)
    is_nearest = distance.reduce("Min") + TIE >= distance
    return is_nearest.astype(np.int32).argmax()
