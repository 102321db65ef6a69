"""A quantile transform: increasing curves that reduce skew, in any unit."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.compiling import for_kernel, kernel
from umccm.core.graph import Tensor, interpolated, where
from umccm.core.parts import Part, require, require_array

# The normal scores at which knots stand. ±9 stands for the least and greatest values.
_TAIL_SCORES = np.array([3.4, 3.9, 4.4, 9])
_KNOT_SCORES = np.r_[-_TAIL_SCORES[::-1], np.linspace(-3, 3, 24), _TAIL_SCORES]
_KNOT_QUANTILES = special.ndtr(_KNOT_SCORES)
_SAMPLE_ROWS = 2000  # All knots but the tails' are placed from this many rows.
_TAIL_ROWS = 64  # This many extreme values on each side are sought in all the rows.
_MAX_Z = 4  # z-scores are clipped to plus or minus this.
_HUGE = 1e150  # Numbers are clipped to this, so that their squares are finite.
_EXACT_GRID = 2.0**-30  # Levels on it are added and subtracted without rounding.


@dataclass(frozen=True)
class QuantileCurves(Part):
    """For each column, a curve that is linear between knots and flat beyond."""

    tag = "quantile-curves"
    knots: Floats  # (columns, knots), in the user's units
    levels: Floats  # the value that each knot is given
    if_missing: Floats  # (columns,): the value that NaN is given

    @classmethod
    def learn(cls, numbers: Any) -> Self:
        """Put knots at quantiles, at levels midway between their z and normal scores.

        Normal scores alone would lose how far an outlier lies, and z-scores alone would
        crowd a skewed column into one corner. A missing value gets the median's level.
        """
        sample = _sorted_sample(numbers)
        n_known = np.count_nonzero(~np.isnan(sample), axis=1, keepdims=True).clip(1)
        ranks = np.rint(_KNOT_QUANTILES * (n_known - 1)).astype(int)
        knots = _with_far_tails(np.take_along_axis(sample, ranks, axis=1), numbers)

        n_known_in_all = n_known * len(numbers) / sample.shape[1]
        normal_scores = _normal_scores(knots, n_known_in_all)
        z_scores = _z_scores(knots, sample, n_known).clip(-_MAX_Z, _MAX_Z)
        levels = (normal_scores + z_scores) / 2
        return cls(knots, levels, levels[:, levels.shape[1] // 2].copy())

    def exactly_rising(self, is_chosen: Bits) -> Self:
        """Round the levels of some curves so that these never fall, by even a digit.

        A piece could otherwise end just above the level at which the next one starts.
        """
        levels = self.levels.copy()
        on_grid = np.rint(levels[is_chosen] / _EXACT_GRID) * _EXACT_GRID
        levels[is_chosen] = np.maximum.accumulate(on_grid, axis=1)
        return replace(self, levels=levels)

    def __call__(self, numbers: Any) -> Points:
        """Return the levels of finite or missing numbers, (rows, columns)."""
        floats = for_kernel(numbers, float)
        return _interpolate(floats, self.knots, self.levels, self.if_missing)

    def export(self, numbers: Tensor) -> Tensor:
        """Return the same levels in an ONNX graph."""
        is_missing = numbers.is_nan()
        levels = interpolated(where(is_missing, 0, numbers), self.knots, self.levels)
        return where(is_missing, self.if_missing, levels).astype(np.float32)

    def only(self, columns: Indices) -> Self:
        """Return the curves of some columns."""
        knots, levels = self.knots[columns], self.levels[columns]
        return type(self)(knots, levels, self.if_missing[columns])

    def check(self, n_columns: int) -> None:
        n_knots = self.knots.shape[1]
        require(n_knots > 1, "curves")
        require_array(self.knots, float, n_columns, n_knots)
        require_array(self.levels, float, n_columns, n_knots)
        require_array(self.if_missing, float, n_columns)


def _sorted_sample(numbers: Any) -> Floats:
    """Return a sample of each column, ascending, with NaN last: (columns, rows)."""
    if len(numbers) > _SAMPLE_ROWS:
        rng = np.random.default_rng(0)
        sampled = rng.choice(len(numbers), _SAMPLE_ROWS, replace=False)
        numbers = numbers[np.sort(sampled)]
    sample: Floats = numbers.T.astype(float).clip(-_HUGE, _HUGE, order="C")
    sample.sort()
    return sample


def _with_far_tails(knots: Floats, numbers: Any) -> Floats:
    """Move the outer knots out to where all of the rows put them.

    A sample misses the far tails, which may be just where the rare class lies.
    """
    n_rows = len(numbers)
    lowest, highest = _extremes(numbers, min(_TAIL_ROWS, n_rows))
    # Of the extremes, only the outer half are surely the most extreme rows.
    n_sure = _TAIL_ROWS // 2 if n_rows > _SAMPLE_ROWS else 1
    ranks = np.rint(_KNOT_QUANTILES * (n_rows - 1)).astype(int)
    low_knots = np.flatnonzero(ranks < n_sure)
    high_knots = knots.shape[1] - 1 - low_knots

    from_below = np.sort(lowest)[:, ranks[low_knots]]
    from_above = -np.sort(-highest)[:, ranks[low_knots]]
    knots[:, low_knots] = np.fmin(knots[:, low_knots], from_below)
    knots[:, high_knots] = np.fmax(knots[:, high_knots], from_above)
    return np.sort(np.nan_to_num(knots)).clip(-_HUGE, _HUGE)


def _extremes(numbers: Any, n_parts: int) -> tuple[Floats, Floats]:
    """Deal the rows into parts; return each column's least and greatest in each part.

    Sorted, these are about its lowest and highest values, at the cost of one pass.
    """
    n_turns = len(numbers) // n_parts
    dealt = numbers[: n_turns * n_parts].reshape(n_turns, n_parts, numbers.shape[1])
    left_over = numbers[n_turns * n_parts :]
    lowest = np.vstack([np.fmin.reduce(dealt), left_over])
    highest = np.vstack([np.fmax.reduce(dealt), left_over])
    return lowest.T.astype(float), highest.T.astype(float)


def _normal_scores(knots: Floats, n_known: Floats) -> Floats:
    """Return the normal score of each knot's quantile. Equal knots share their mean."""
    n_below = (knots[:, None, :] < knots[:, :, None]).sum(axis=2)
    n_up_to = (knots[:, None, :] <= knots[:, :, None]).sum(axis=2)
    quantiles = (_KNOT_QUANTILES[n_below] + _KNOT_QUANTILES[n_up_to - 1]) / 2
    # The extremes of a few rows lie less far out than those of many.
    plotting_positions = (quantiles * n_known + 0.5) / (n_known + 1)
    return np.asarray(special.ndtri(plotting_positions))


def _z_scores(knots: Floats, sample: Floats, n_known: Indices) -> Floats:
    """Return how many standard deviations each knot lies above its column's mean."""
    is_missing = np.isnan(sample)
    mean = np.where(is_missing, 0, sample).sum(axis=1, keepdims=True) / n_known
    deviations = np.where(is_missing, 0, sample - mean)
    squares = np.einsum("ij,ij->i", deviations, deviations)
    spread = np.sqrt(squares[:, None] / n_known)
    return np.asarray((knots - mean) / np.where(spread > 0, spread, np.inf))


@kernel
def _interpolate(
    numbers: Floats, knots: Floats, levels: Floats, if_missing: Floats
) -> Points:
    n_columns, n_knots = knots.shape
    out = np.empty((len(numbers), n_columns), np.float32)
    for i in range(len(numbers)):
        for j in range(n_columns):
            if np.isnan(numbers[i, j]):
                out[i, j] = if_missing[j]
                continue
            x = min(max(numbers[i, j], knots[j, 0]), knots[j, n_knots - 1])
            # Counting has no branches, and so beats a binary search of so few knots.
            n_reached = 0
            for knot in range(n_knots):
                n_reached += knots[j, knot] <= x
            k = max(0, min(n_reached - 1, n_knots - 2))
            gap = knots[j, k + 1] - knots[j, k]
            share = (x - knots[j, k]) / gap if gap > 0 else 0.0
            out[i, j] = levels[j, k] + share * (levels[j, k + 1] - levels[j, k])
    return out
