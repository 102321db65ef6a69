"""Evolutionary under-sampling by CHC, the best-known rival of the co-evolution."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.checks import checked_count
from umccm.core.matrices import blocks
from umccm.evolution.progress import History, record
from umccm.evolution.subsets.neighbours import NeighbourObjective
from umccm.evolution.subsets.scout import CandidatePool
from umccm.evolution.subsets.strata import SearchSpace
from umccm.sampler import RowSampler

BALANCE_PENALTY = 0.2
DIVERGENCE = 0.35  # of the best subset, when the population restarts from it
INCLUSION = 0.25  # the chance that EUS lets a row in, by crossover or at a restart

# (fitness, subsets, the pool's row for each bit) -> the fitness to use
Adjust = Callable[[Floats, Bits, Indices], Floats]


class Breeding:
    """Plain CHC, from subsets of the target's size, in the co-evolution's space."""

    inclusion = 1.0

    def space(self, pool: CandidatePool) -> CandidatePool:
        """Return the pool with the distances that the fitness is to use."""
        return pool

    def first(self, space: SearchSpace, size: int, rng: Generator) -> Bits:
        """Return the first population."""
        return np.hstack([s.new_selectors(size, rng) for s in space.strata])

    def restart(self, best: Bits, count: int, rng: Generator) -> Bits:
        """Return new subsets around the best one."""
        chance = max(1, DIVERGENCE * best.sum()) / len(best)
        return best ^ (rng.random((count, len(best))) < chance)

    def thresholds(self, target: int, n_bits: int) -> tuple[float, float]:
        """How far apart parents must be: at first, and after a restart."""
        return target / 2, DIVERGENCE * target


class EUSBreeding(Breeding):
    """García and Herrera's CHC: from half of the rows, with a pull towards fewer."""

    inclusion = INCLUSION

    def space(self, pool: CandidatePool) -> CandidatePool:
        each = np.arange(len(pool.rows))
        parts = (pool.values(each[run]) for run in blocks(len(each)))
        spans = np.ptp(np.vstack([[p.min(axis=0), p.max(axis=0)] for p in parts]), 0)
        scale = np.where(spans > 1e-6, spans, 1) ** -2  # Each column spans 0 to 1.
        return replace(pool, scale=scale, near=np.arange(len(scale)))

    def first(self, space: SearchSpace, size: int, rng: Generator) -> Bits:
        return rng.random((size, sum(len(s.rows) for s in space.strata))) < 0.5

    def restart(self, best: Bits, count: int, rng: Generator) -> Bits:
        redrawn, chances = rng.random((2, count, len(best)))
        return np.where(redrawn < DIVERGENCE, chances < INCLUSION, best)

    def thresholds(self, target: int, n_bits: int) -> tuple[float, float]:
        return n_bits // 4, int(DIVERGENCE * (1 - DIVERGENCE) * n_bits)


@dataclass
class _Judge:
    """Scores whole subsets until the budget is spent, and the rest as −∞."""

    objective: NeighbourObjective
    space: SearchSpace
    budget: int
    adjust: Adjust | None

    def __post_init__(self) -> None:
        strata = self.space.strata
        self.candidates = np.concatenate([stratum.rows for stratum in strata])
        self.borders = np.cumsum([len(stratum.rows) for stratum in strata])[:-1]
        self.target = sum(stratum.target for stratum in strata)

    def __call__(self, subsets: Bits, rng: Generator) -> Floats:
        """Return fitness and G as columns, and mend subsets that lack a class."""
        each = np.arange(len(subsets))
        for s, part in enumerate(np.hsplit(subsets, self.borders)):
            empty = np.flatnonzero(~part.any(axis=1))
            part[empty, rng.integers(part.shape[1], size=len(empty))] = True
            self.objective.update(s, each, np.ascontiguousarray(part))
        components = each[:, None].repeat(len(self.space.strata), 1)
        g = self.objective.within(self.budget, components)
        fitness = g - BALANCE_PENALTY * np.abs(1 - self.target / subsets.sum(axis=1))
        if self.adjust:
            fitness = self.adjust(fitness, subsets, self.candidates)
        return np.column_stack([fitness, g])


def evolve(
    pool: CandidatePool,
    breeding: Breeding,
    population_size: int,
    max_evaluations: int,
    rng: Generator,
    adjust: Adjust | None = None,
) -> tuple[Indices, History]:
    """Run CHC; return the best subset, and the generations that scored anything."""
    size = checked_count("population_size", population_size, 2)
    budget = checked_count("max_evaluations", max_evaluations, 1)
    alike = np.ones(len(pool.rows))
    objective = NeighbourObjective(
        breeding.space(pool), alike, alike, regularized=False
    )
    space, history = objective.make_space(1, False, rng), History()
    if not space.strata:
        return space.subset([]), history
    objective.start(space, size, rng)
    judge = _Judge(objective, space, budget, adjust)
    subsets = breeding.first(space, size, rng)
    scores = judge(subsets, rng)
    threshold, after_restart = breeding.thresholds(judge.target, subsets.shape[1])
    while True:
        best = scores[:, 0].argmax()
        n_kept = len(space.fixed) + int(subsets[best].sum())
        record(history, scores[:, 0], scores[best, 1], n_kept, objective)
        if objective.n_evaluations >= budget:
            return space.subset(np.split(subsets[best], judge.borders)), history
        parents, threshold = _mates(subsets, threshold, rng)
        if len(parents):
            children = _hux(parents, breeding.inclusion, rng)
            scores = np.vstack([scores, judge(children, rng)])
            survivors = np.argsort(-scores[:, 0], kind="stable")[:size]
            subsets, scores = (
                np.vstack([subsets, children])[survivors],
                scores[survivors],
            )
            threshold -= survivors.max() < size  # No child got in.
        else:
            subsets[0], scores[0] = subsets[best], scores[best]
            subsets[1:] = breeding.restart(subsets[0], size - 1, rng)
            scores[1:], threshold = judge(subsets[1:], rng), after_restart


def _mates(subsets: Bits, threshold: float, rng: Generator) -> tuple[Bits, float]:
    """Pair subsets at random, lowering the threshold until some differ by more.

    Return those pairs and the threshold. There are none if it has fallen to zero.
    """
    packed = np.packbits(subsets, axis=1)
    while threshold > 0:
        pairs = rng.permutation(len(subsets))[: len(subsets) // 2 * 2].reshape(-1, 2)
        differ = np.bitwise_count(packed[pairs[:, 0]] ^ packed[pairs[:, 1]]).sum(axis=1)
        if (far := differ / 2 > threshold).any():
            return subsets[pairs[far]], threshold
        threshold -= 1
    return subsets[:0], threshold


def _hux(parents: Bits, inclusion: float, rng: Generator) -> Bits:
    """Exchange half of the bits in which each pair differs, in place.

    A child takes up each row that it is offered with the chance `inclusion`.
    """
    pair, bit = np.nonzero(parents[:, 0] ^ parents[:, 1])
    counts = np.bincount(pair)
    place = np.arange(len(pair)) - (counts.cumsum() - counts)[pair]
    half = np.argsort(pair + rng.random(len(pair)))[place < counts[pair] // 2]
    pair, bit = pair[half], bit[half]
    taken = rng.random((len(pair), 1)) < inclusion
    parents[pair, :, bit] = ~parents[pair, :, bit] & taken
    return parents.reshape(-1, parents.shape[2])


class CHCSampler(RowSampler):
    """Under-sampling by CHC, on the co-evolution's plain fitness and in its space.

    One population of whole subsets breeds by HUX, between parents that differ enough.
    The best of parents and children survive, and a population that has converged
    restarts from its best. Fitness is G-means − 0.2·|1 − target ÷ kept|.

    Parameters
    ----------
    sampling_strategy : str, float or dict, default="auto"
        As for :class:`umccm.UMCCMSampler`; the size floats around the target.
    population_size : int, default=50
    max_evaluations : int, default=10000
        Exactly so many subsets are judged, the first population included.
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from umccm import datasets
    >>> sampler = CHCSampler(max_evaluations=500, random_state=0)
    >>> 350 < len(sampler.fit_resample(*datasets.load_vehicle())[1]) < 450
    True
    """

    breeding: ClassVar[Breeding] = Breeding()
    fitness_name = "plain 1-NN G-means"

    def __init__(
        self,
        sampling_strategy: Any = "auto",
        *,
        population_size: int = 50,
        max_evaluations: int = 10_000,
        random_state: Any = None,
    ) -> None:
        self.sampling_strategy = sampling_strategy
        self.population_size = population_size
        self.max_evaluations = max_evaluations
        self.random_state = random_state

    def _choose(self, pool: CandidatePool, rng: Generator, given: Any) -> Indices:
        limits = self.population_size, self.max_evaluations
        kept, self.history_ = evolve(pool, self.breeding, *limits, rng)
        self.n_evaluations_ = self.history_[-1]["n_evaluations"] if self.history_ else 0
        return kept


class EUSSampler(CHCSampler):
    """EBUS-MS-GM, of García and Herrera (2009). It takes `CHCSampler`'s parameters.

    Distances weigh all columns alike, the first subsets hold half of the common rows,
    and crossover and restarts let a row in with a chance of a quarter.

    Examples
    --------
    >>> from umccm import datasets
    >>> EUSSampler(max_evaluations=500).fit(*datasets.load_vehicle()).n_evaluations_
    500
    """

    breeding = EUSBreeding()
    fitness_name = "Euclidean 1-NN G-means"
