"""Do the rows that share a value share their class, more than other rows do?

Each row's label is compared with those of its *siblings*, the other rows with its
value. This is leave-one-out: a row's own label never counts as evidence.
"""

from typing import NamedTuple

import numpy as np

from umccm.core.arrays import Bits, Floats, Indices

# Evidence is strong from this many standard errors. Among a table's many columns,
# chance alone gives about 3.
STRONG_EVIDENCE = 4.0
# A few lucky values can give that much. So it must also reach this many standard errors
# when each value counts as one observation.
MIN_BREADTH = 2.0
# Numbers are IDs if at least this share of the siblings' resemblance is not explained
# by neighbouring numbers.
MIN_OWN_SHARE = 0.25
# Numbers act as categories if at least this share of each value's effect is its own,
# and not shared with its neighbours. A measurement has a little of that, at round sums.
CODES_OWN_SHARE = 0.75


class Resemblance(NamedTuple):
    """What a column's values say of the class."""

    evidence: float  # in standard errors, that siblings share their class
    is_alike: bool  # The evidence is strong.
    # Neighbouring numbers do not explain it: they are IDs, not a measurement.
    is_individual: bool
    own_share: float  # the share that neighbouring numbers do not explain
    # In standard errors, that higher values have more rare rows, or fewer.
    slope: float

    @property
    def has_slope(self) -> bool:
        return self.slope > MIN_BREADTH

    @property
    def has_own_effects(self) -> bool:
        """Whether the values act as codes: their effects are nearly all their own."""
        return self.is_individual and self.own_share >= CODES_OWN_SHARE


def class_resemblance(
    codes: Indices, is_rare: Bits, groups: Indices | None = None
) -> Resemblance:
    """Judge a column by its codes, which number its sorted values from 0.

    Rows that share both a value and one of `groups` count as one: they would be alike
    whatever the value.
    """
    residuals = is_rare - is_rare.mean()
    if groups is not None:
        codes, residuals = _one_row_for_each_group(codes, residuals, groups)
    sizes = np.bincount(codes)
    sums = np.bincount(codes, residuals)
    squares = np.bincount(codes, residuals**2)
    # Each value's products of siblings' residuals, with a weight of its rows less one.
    # Without an effect they average 0, with a variance that follows from the sizes.
    with_siblings = (sums**2 - squares) / sizes
    error = residuals.var() * np.sqrt(2 * np.sum((sizes - 1) / sizes))
    if len(sizes) < 3 or not error:
        return Resemblance(
            0.0, is_alike=False, is_individual=False, own_share=0.0, slope=0.0
        )

    # The same, had the siblings come from the values just below and above.
    means = sums / sizes
    neighbour_means = np.r_[means[1], (means[:-2] + means[2:]) / 2, means[-2]]
    unexplained = with_siblings - (sizes - 1) * means * neighbour_means
    is_alike = _is_strong(with_siblings, error)
    own_share = float(unexplained.sum() / with_siblings.sum()) if is_alike else 0.0
    is_individual = own_share >= MIN_OWN_SHARE and _is_strong(unexplained, error)

    ranks = np.cumsum(sizes) - sizes / 2 - len(codes) / 2  # from the middle
    slope = abs(_breadth(ranks * sums))
    evidence = float(with_siblings.sum() / error)
    return Resemblance(evidence, is_alike, is_individual, own_share, slope)


def _is_strong(terms: Floats, error: float) -> bool:
    return bool(terms.sum() > STRONG_EVIDENCE * error) and _breadth(terms) > MIN_BREADTH


def _breadth(terms: Floats) -> float:
    """Return the terms' sum in standard errors, with each as one observation."""
    return float(terms.sum() / (np.linalg.norm(terms) or 1))


def _one_row_for_each_group(
    codes: Indices, residuals: Floats, groups: Indices
) -> tuple[Indices, Floats]:
    """Keep the first of the rows that share a value and a group."""
    _, first = np.unique(groups * (codes.max() + 1) + codes, return_index=True)
    return codes[first], residuals[first] - residuals[first].mean()
