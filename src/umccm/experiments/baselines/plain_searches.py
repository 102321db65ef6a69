"""Two searches without a population: what any evolution has to beat."""

from collections.abc import Iterator

from numpy.random import Generator

from umccm.core.arrays import Bits
from umccm.experiments.baselines.whole_subsets import Judge, Population, random_subsets


def random_search(judge: Judge, size: int, rng: Generator) -> Iterator[Population]:
    """Draw `size` new subsets a generation, and keep the best so far."""
    population = judge(random_subsets(judge.space, size, rng), rng)
    while True:
        yield population
        newcomers = judge(random_subsets(judge.space, size, rng), rng)
        population = population.fittest().joined(newcomers)


def hill_climbing(judge: Judge, size: int, rng: Generator) -> Iterator[Population]:
    """Climb from the best of `size` random subsets, by `size` swaps a generation.

    A swap that is no worse is kept, so the climb crosses plateaus. After a generation
    in which every swap had been tried before, it restarts.
    """
    population = judge(random_subsets(judge.space, size, rng), rng)
    current = population.fittest()
    while True:
        yield population
        n_before = judge.n_evaluations
        for _ in range(size):
            trial = judge(_swapped(current.subsets, judge.parts, rng), rng)
            if trial.fitness[0] >= current.fitness[0]:
                current = trial
        population = population.fittest().joined(current)
        if judge.n_evaluations == n_before:
            newcomers = judge(random_subsets(judge.space, size, rng), rng)
            current = newcomers.fittest()
            population = population.joined(current)


def _swapped(subset: Bits, parts: list[slice], rng: Generator) -> Bits:
    """Return a population of one, with a kept row swapped for another of its class."""
    swapped = subset.copy()
    bits = swapped[0, parts[rng.integers(len(parts))]]
    kept, dropped = bits.nonzero()[0], (~bits).nonzero()[0]
    bits[kept[rng.integers(len(kept))]] = False
    bits[dropped[rng.integers(len(dropped))]] = True
    return swapped
