"""Whether the shares of some bins have changed by much, and by more than chance."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.stats import hypergeom

from umccm.core.arrays import Indices
from umccm.decisions.uncertainty import design_effects

# A change is large if the population stability index (PSI) over all of a column's bins
# reaches this. It is the usual rule of thumb.
LARGE_PSI = 0.1
# The change of a single share is large if its PSI against the rest reaches this.
LARGE_PSI_OF_A_SHARE = 0.04
MIN_PSI_SHARE = 1e-4  # An empty bin counts as this, so that the index stays finite.


def psi(before: Any, now: Any) -> float:
    """Return the population stability index of two sets of shares.

    >>> round(psi([0.5, 0.5], [0.25, 0.75]), 3)
    0.275
    """
    before, now = np.maximum([before, now], MIN_PSI_SHARE)
    return float((now - before) @ np.log(now / before))


@dataclass(frozen=True)
class ShareTest:
    """Tells real changes of share from chance, by Fisher's exact test."""

    n_before: float  # effective rows, in training
    n_now: float
    level: float  # the significance level

    @classmethod
    def of_rows(
        cls, bins: Indices, groups: Indices, n_before: float, level: float
    ) -> Self:
        """Return the test for new rows. A group's rows count less if they share a bin.

        The rows of training's groups are taken to have been as alike as these are.
        """
        design_effect = _design_effect(bins, groups)
        return cls(n_before / design_effect, len(bins) / design_effect, level)

    def among(self, before: float, now: float) -> "ShareTest":
        """Return the test for these shares of the rows."""
        return ShareTest(self.n_before * before, self.n_now * now, self.level)

    def rose(self, before: Any, now: Any) -> bool:
        """Whether any of these shares has risen."""
        n_before = round(self.n_before)
        n_now = round(self.n_now)
        counts_before = np.rint(np.multiply(before, n_before))
        counts_now = np.rint(np.multiply(now, n_now))
        # The chance of at least this count among the new rows, under a random split.
        p_values = hypergeom.sf(
            counts_now - 1, n_before + n_now, counts_before + counts_now, n_now
        )
        corrected = np.min(p_values) * np.size(p_values)  # by Bonferroni's rule
        return bool(corrected < self.level / 2)  # The other half is for a fall.

    def moved(self, before: Any, now: Any) -> bool:
        """Whether any of these shares has risen or fallen."""
        return self.rose(before, now) or self.rose(1 - before, 1 - now)

    def moved_far(self, before: float, now: float) -> bool:
        """Whether a single share has changed, and by much."""
        is_large = psi([before, 1 - before], [now, 1 - now]) >= LARGE_PSI_OF_A_SHARE
        return is_large and self.moved(before, now)

    def rose_far(self, before: float, now: float) -> bool:
        """Whether a single share has risen, and by much."""
        return now > before and self.moved_far(before, now)


def _design_effect(bins: Indices, groups: Indices) -> float:
    """Return how many rows are worth one independent row; 1 if none can be told."""
    if groups.max() + 1 == len(groups):  # Each row is its own group.
        return 1.0
    effects = design_effects(bins, groups, sets=np.zeros_like(groups), n_sets=1)
    return float(np.nan_to_num(effects.measured[0], nan=1))
