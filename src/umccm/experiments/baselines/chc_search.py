"""Eshelman's CHC, as a search for a subset of rows.

A subset is a row of bits, one for each row of the table that the search may pick.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.checks import checked_count
from umccm.evolution.progress import History, record
from umccm.evolution.subsets.neighbours import NeighbourObjective
from umccm.evolution.subsets.scout import CandidatePool
from umccm.evolution.subsets.strata import SearchSpace
from umccm.experiments.baselines.chc_breeding import Breeding

BALANCE_PENALTY = 0.2  # García and Herrera's weight of a subset's miss of its target

# (fitness, subsets, the pool's row for each bit) -> the fitness to use
Adjust: TypeAlias = Callable[[Floats, Bits, Indices], Floats]


class _Population(NamedTuple):
    """Subsets that have been judged."""

    subsets: Bits
    fitness: Floats
    g: Floats  # the G-means that the fitness is made from

    def take(self, some: Indices) -> "_Population":
        return _Population(self.subsets[some], self.fitness[some], self.g[some])

    def joined(self, other: "_Population") -> "_Population":
        return _Population(
            np.concatenate([self.subsets, other.subsets]),
            np.concatenate([self.fitness, other.fitness]),
            np.concatenate([self.g, other.g]),
        )


class _Judge:
    """Scores whole subsets until the budget is spent, and the rest as −∞.

    The objective is the co-evolution's, which keeps a part of each subset for each
    stratum (here, each class to be cut). So a subset's bits are split at `borders`.
    """

    def __init__(
        self,
        objective: NeighbourObjective,
        space: SearchSpace,
        budget: int,
        adjust: Adjust | None,
    ) -> None:
        self._objective = objective
        self._budget = budget
        self._adjust = adjust
        self._row_of_bit = np.concatenate([stratum.rows for stratum in space.strata])
        self.borders = np.cumsum([len(stratum.rows) for stratum in space.strata])[:-1]
        self.target = sum(stratum.target for stratum in space.strata)

    def __call__(self, subsets: Bits, rng: Generator) -> _Population:
        """Judge the subsets. One that lacks a class gets a row of it, in place."""
        numbers = np.arange(len(subsets))
        parts = np.hsplit(subsets, self.borders)
        for stratum, part in enumerate(parts):
            empty = np.flatnonzero(~part.any(axis=1))
            part[empty, rng.integers(part.shape[1], size=len(empty))] = True
            self._objective.update(stratum, numbers, np.ascontiguousarray(part))
        # Subset i is made of part i of every stratum.
        components = np.column_stack([numbers] * len(parts))
        g = self._objective.within(self._budget, components)
        imbalance = np.abs(1 - self.target / subsets.sum(axis=1))
        fitness = g - BALANCE_PENALTY * imbalance
        if self._adjust is not None:
            fitness = self._adjust(fitness, subsets, self._row_of_bit)
        return _Population(subsets, fitness, g)


def evolve(
    pool: CandidatePool,
    breeding: Breeding,
    population_size: int,
    max_evaluations: int,
    rng: Generator,
    adjust: Adjust | None = None,
) -> tuple[Indices, History]:
    """Run CHC until the budget is spent. Return the best subset, and the history."""
    size = checked_count("population_size", population_size, 2)
    budget = checked_count("max_evaluations", max_evaluations, 1)
    pool = breeding.with_distances(pool)
    equal_weights = np.ones(len(pool.rows))
    objective = NeighbourObjective(
        pool, equal_weights, equal_weights, regularized=False
    )
    space = objective.make_space(n_strata=1, edit_minority=False, rng=rng)
    history = History()
    if not space.strata:  # No class is above its target.
        return space.subset([]), history
    objective.start(space, size, rng)
    judge = _Judge(objective, space, budget, adjust)

    population = judge(breeding.first(space, size, rng), rng)
    thresholds = breeding.thresholds(judge.target, n_bits=population.subsets.shape[1])
    threshold = thresholds.first
    while True:
        best = population.fitness.argmax()
        best_subset = population.subsets[best]
        n_kept = len(space.fixed) + int(best_subset.sum())
        record(history, population.fitness, population.g[best], n_kept, objective)
        if objective.n_evaluations >= budget:
            return space.subset(np.split(best_subset, judge.borders)), history
        parents, threshold = _mates(population.subsets, threshold, rng)
        if len(parents):
            children = judge(_hux(parents, breeding.inclusion, rng), rng)
            population, has_new_member = _survivors(population, children)
            if not has_new_member:
                threshold -= 1
        else:  # The population has converged.
            newcomers = judge(breeding.restart(best_subset, size - 1, rng), rng)
            population = population.take(np.array([best])).joined(newcomers)
            threshold = thresholds.after_restart


def _mates(subsets: Bits, threshold: float, rng: Generator) -> tuple[Bits, float]:
    """Pair subsets at random, lowering the threshold until some are far enough apart.

    Return those, as (pairs, 2, bits), and the threshold. There are none if it has
    fallen to zero.
    """
    packed = np.packbits(subsets, axis=1)
    n_pairs = len(subsets) // 2
    while threshold > 0:
        pairs = rng.permutation(len(subsets))[: 2 * n_pairs].reshape(n_pairs, 2)
        differences = packed[pairs[:, 0]] ^ packed[pairs[:, 1]]
        n_differing = np.bitwise_count(differences).sum(axis=1)
        is_far = n_differing / 2 > threshold
        if is_far.any():
            return subsets[pairs[is_far]], threshold
        threshold -= 1
    return subsets[:0], threshold


def _hux(parents: Bits, inclusion: float, rng: Generator) -> Bits:
    """Half-uniform crossover: each pair exchanges half of the bits in which it differs.

    A child takes up each row that it is offered with the chance `inclusion`. The
    children overwrite `parents`, and are returned one to a row.
    """
    # Every bit in which a pair differs, listed pair by pair.
    pair, bit = np.nonzero(parents[:, 0] ^ parents[:, 1])
    n_differing = np.bincount(pair)
    first_of_pair = n_differing.cumsum() - n_differing
    position_in_pair = np.arange(len(pair)) - first_of_pair[pair]
    # A fraction added to the pair's number shuffles each pair's bits among themselves.
    shuffled = np.argsort(pair + rng.random(len(pair)))
    exchanged = shuffled[position_in_pair < n_differing[pair] // 2]
    pair, bit = pair[exchanged], bit[exchanged]
    # The parents differ there, so each gets the other's bit by flipping its own.
    offered = ~parents[pair, :, bit]
    is_taken_up = rng.random((len(pair), 1)) < inclusion
    parents[pair, :, bit] = offered & is_taken_up
    return parents.reshape(-1, parents.shape[2])


def _survivors(parents: _Population, children: _Population) -> tuple[_Population, bool]:
    """Keep the fittest of both, a parent winning a tie. Say if a child got in."""
    size = len(parents.subsets)
    everyone = parents.joined(children)
    fittest = np.argsort(-everyone.fitness, kind="stable")[:size]
    return everyone.take(fittest), bool(fittest.max() >= size)
