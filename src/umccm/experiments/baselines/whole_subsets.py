"""What the searches over whole subsets share: the fitness, the budget and the history.

A subset is a row of bits, one for each row of the table that the search may pick.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.hashing import random_keys
from umccm.evolution.memory import Memory
from umccm.evolution.progress import History, is_idle, record
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.strata import SearchSpace

# The fitness is G minus this times |1 − target ÷ kept|, as in García and Herrera.
BALANCE_PENALTY = 0.2

# (fitness, subsets, the pool's row for each bit) -> the fitness to use
Adjust: TypeAlias = Callable[[Floats, Bits, Indices], Floats]


class Population(NamedTuple):
    """Subsets that have been evaluated."""

    subsets: Bits
    fitness: Floats
    g: Floats  # the G-means that the fitness is made from

    def take(self, some: Indices) -> "Population":
        """Return the subsets at these positions."""
        return Population(self.subsets[some], self.fitness[some], self.g[some])

    def fittest(self) -> "Population":
        """Return the best subset alone; of equals, the first."""
        return self.take(self.fitness.argmax(axis=0, keepdims=True))

    def joined(self, other: "Population") -> "Population":
        """Return these subsets, followed by the other's."""
        return Population(
            np.concatenate([self.subsets, other.subsets]),
            np.concatenate([self.fitness, other.fitness]),
            np.concatenate([self.g, other.g]),
        )


class Judge:
    """Scores whole subsets until the budget is spent, and the rest as −∞.

    It uses the co-evolution's objective, which takes a subset as one selector for each
    stratum (here, each under-sampled class). `parts` has each stratum's slice of bits.
    """

    def __init__(
        self,
        objective: SubsetObjective,
        space: SearchSpace,
        budget: int,
        adjust: Adjust | None,
    ) -> None:
        self.space = space
        self.target = sum(stratum.target for stratum in space.strata)
        ends = np.cumsum([0, *(len(stratum.rows) for stratum in space.strata)])
        self.parts = [slice(start, stop) for start, stop in pairwise(ends)]
        self._objective = objective
        self._memory = Memory(objective, budget)
        self._adjust = adjust
        self._row_of_bit = np.concatenate([stratum.rows for stratum in space.strata])
        self._key_of_bit = random_keys(len(self._row_of_bit))

    @property
    def n_evaluations(self) -> int:
        """The distinct subsets evaluated so far."""
        return self._objective.n_evaluations

    def __call__(self, subsets: Bits, rng: Generator) -> Population:
        """Score the subsets. One that lacks a class gets a row of it, in place."""
        numbers = np.arange(len(subsets))
        for stratum, part in enumerate(self.parts):
            bits = subsets[:, part]
            for empty in np.flatnonzero(~bits.any(axis=1)):
                bits[empty, rng.integers(bits.shape[1])] = True
            self._objective.update(stratum, numbers, np.ascontiguousarray(bits))
        # Subset i is made of part i of every stratum.
        components = numbers[:, None].repeat(len(self.parts), axis=1)
        g = self._memory.scores(components, keys=subsets @ self._key_of_bit)
        imbalance = np.abs(1 - self.target / subsets.sum(axis=1))
        fitness = g - BALANCE_PENALTY * imbalance
        if self._adjust is not None:
            fitness = self._adjust(fitness, subsets, self._row_of_bit)
        return Population(subsets, fitness, g)


# (judge, population size, rng) -> each generation, with the best so far
Search: TypeAlias = Callable[[Judge, int, Generator], Iterator[Population]]


def random_subsets(space: SearchSpace, count: int, rng: Generator) -> Bits:
    """Return subsets of the target's size, drawn as the co-evolution's first are."""
    return np.hstack([stratum.new_selectors(count, rng) for stratum in space.strata])


def run_search(
    search: Search,
    objective: SubsetObjective,
    *,
    size: int,
    budget: int,
    rng: Generator,
    adjust: Adjust | None = None,
) -> tuple[Indices, History]:
    """Search until the budget is spent. Return the best subset, and the history."""
    space = objective.make_space(n_strata=1, edit_minority=False, rng=rng)
    history = History()
    if not space.strata:  # No class is above its target.
        return space.subset([]), history
    objective.start(space, size, rng)
    judge = Judge(objective, space, budget, adjust)
    for population in search(judge, size, rng):
        fittest = population.fittest()
        best, g = fittest.subsets[0], fittest.g[0]
        n_kept = len(space.fixed) + int(best.sum())
        record(history, population.fitness, g, n_kept, objective)
        if objective.n_evaluations >= budget or is_idle(history):
            break
    return space.subset([best[part] for part in judge.parts]), history
