"""What the search maximises, on which rows, and within what bounds."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.evolution.scout import CandidatePool
from umccm.evolution.strata import SearchSpace, make_strata

ABSENT = -1  # in place of a selector number: the subpopulation gives no rows


@dataclass
class Objective(ABC):
    """Measures G, for subsets of a pool made of one selector from each subpopulation.

    It serves one search, which calls `start` once.
    """

    pool: CandidatePool
    draw_weight: Floats  # each row's relative chance of being in the first subsets

    # How much it can judge; the rest of a target is drawn, and fixed.
    most_rows: ClassVar = sys.maxsize
    most_classes: ClassVar = sys.maxsize

    def make_space(
        self, n_strata: int, edit_minority: bool, rng: Generator
    ) -> SearchSpace:
        """Deal the rows to be decided on into strata. Override it for other spaces."""
        bounds = self.most_rows, self.most_classes
        return make_strata(
            self.pool, self.draw_weight, n_strata, edit_minority, *bounds, rng
        )

    def __post_init__(self) -> None:
        self.n_evaluations = 0

    @abstractmethod
    def start(self, space: SearchSpace, size: int, rng: Generator) -> None:
        """Get ready for subpopulations of `size` selectors over the strata."""

    @abstractmethod
    def update(self, stratum: int, changed: Indices, selectors: Bits) -> None:
        """Note that `selectors[changed]`, of one subpopulation, are new.

        They may be longer than the stratum, and padded with False.
        """

    def update_all(self, changed: Indices, selectors: Bits) -> None:
        """Do that for every subpopulation; one kernel for all may be quicker."""
        for stratum in range(len(changed)):
            self.update(stratum, changed[stratum], selectors[stratum])

    @abstractmethod
    def __call__(self, components: Indices) -> Floats:
        """Return G for each row of selector numbers, and count the evaluations."""

    def within(self, budget: int, components: Indices) -> Floats:
        """Return G for the components until `budget` is spent, and −∞ for the rest."""
        if len(components) <= budget - self.n_evaluations:
            return self(components)
        g, done = np.full(len(components), -np.inf), 0
        # A subset that is remembered costs nothing, and so leaves room for another.
        while done < len(g) and (room := budget - self.n_evaluations) > 0:
            g[done : done + room] = self(components[done : done + room])
            done += room
        return g

    def values(self, some: Indices) -> Points:
        """Return rows of the pool, encoded as this objective sees them."""
        return self.pool.points(some)
