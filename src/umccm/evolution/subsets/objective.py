"""The base class of the objectives that score a subset of rows."""

import sys
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.evolution.objective import Objective
from umccm.evolution.subsets.scout import CandidatePool
from umccm.evolution.subsets.strata import SearchSpace, make_strata


@dataclass
class SubsetObjective(Objective):
    """Measures G for subsets of a pool, made of one selector from each stratum.

    It serves one search, which calls `start` once, and `update` as selectors change.
    """

    pool: CandidatePool
    draw_weight: Floats  # each row's relative chance of being in the first subsets

    # The search decides on at most this many rows and classes. Any further rows that a
    # target needs are drawn at random, and are the same in every subset.
    max_rows: ClassVar = sys.maxsize
    max_classes: ClassVar = sys.maxsize

    def make_space(
        self, n_strata: int, edit_minority: bool, rng: Generator
    ) -> SearchSpace:
        """Split the candidate rows into strata. Override it for other spaces."""
        return make_strata(
            self.pool,
            self.draw_weight,
            n_strata=n_strata,
            edit_minority=edit_minority,
            max_rows=self.max_rows,
            max_classes=self.max_classes,
            rng=rng,
        )

    @abstractmethod
    def start(self, space: SearchSpace, size: int, rng: Generator) -> None:
        """Get ready for subpopulations of `size` selectors over the strata."""

    @abstractmethod
    def update(self, stratum: int, changed: Indices, selectors: Bits) -> None:
        """Note that `selectors[changed]`, of one subpopulation, are new.

        They may be longer than the stratum, and padded with False.
        """

    def values(self, some: Indices) -> Points:
        """Return rows of the pool, encoded as this objective sees them."""
        return self.pool.points(some)
