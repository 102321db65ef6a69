"""What two kinds of CHC do differently: their starts, crossover and restarts.

CHC is Eshelman's genetic algorithm, and EUS is evolutionary under-sampling, which uses
it. A subset is a row of bits, one for each row that the search may pick.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits
from umccm.evolution.subsets.strata import SearchSpace
from umccm.experiments.baselines.whole_subsets import random_subsets

# At a restart, plain CHC flips this many bits for each kept row, and EUS draws this
# share of all the bits anew.
DIVERGENCE = 0.35
# In crossover and at a restart, EUS switches a row on with only this probability.
EUS_INCLUSION = 0.25


class Thresholds(NamedTuple):
    """CHC's incest thresholds: half of two parents' Hamming distance must be larger."""

    first: float
    after_restart: float


class Breeding:
    """Plain CHC, from subsets of the target's size."""

    inclusion = 1.0  # A child inherits an exchanged row with this probability.

    def first(self, space: SearchSpace, size: int, rng: Generator) -> Bits:
        """Return the first population."""
        return random_subsets(space, size, rng)

    def restart(self, best: Bits, count: int, rng: Generator) -> Bits:
        """Return new subsets around the best one."""
        # Most bits are off, so most flips add a row. Counted by the kept rows, they add
        # at most about a third; a share of all the bits would multiply the subset.
        n_flips = max(1, DIVERGENCE * best.sum())
        is_flipped = rng.random((count, len(best))) < n_flips / len(best)
        return best ^ is_flipped

    def thresholds(self, target: int, n_bits: int) -> Thresholds:
        """Say how far apart parents must be, given how many rows are to be kept."""
        # Two sparse subsets differ in about 2 × `target` bits. Parents must differ in
        # half of that, and the threshold is compared with half of their distance.
        return Thresholds(first=target / 2, after_restart=DIVERGENCE * target)


class EUSBreeding(Breeding):
    """García and Herrera's CHC: it starts with half the rows, and favours fewer."""

    inclusion = EUS_INCLUSION

    def first(self, space: SearchSpace, size: int, rng: Generator) -> Bits:
        """Toss a coin for each row."""
        n_bits = sum(len(stratum.rows) for stratum in space.strata)
        return rng.random((size, n_bits)) < 0.5

    def restart(self, best: Bits, count: int, rng: Generator) -> Bits:
        """Draw some of the best subset's bits anew."""
        is_redrawn = rng.random((count, len(best))) < DIVERGENCE
        new_bits = rng.random((count, len(best))) < EUS_INCLUSION
        return np.where(is_redrawn, new_bits, best)

    def thresholds(self, target: int, n_bits: int) -> Thresholds:
        """Return CHC's usual ones: half the expected distance of two new subsets."""
        after_restart = int(DIVERGENCE * (1 - DIVERGENCE) * n_bits)
        return Thresholds(first=n_bits // 4, after_restart=after_restart)
