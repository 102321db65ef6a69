"""Eshelman's CHC, as a search over whole subsets."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits
from umccm.evolution.operators import hux
from umccm.experiments.baselines.chc_breeding import Breeding
from umccm.experiments.baselines.whole_subsets import Judge, Population


def chc(
    breeding: Breeding, judge: Judge, size: int, rng: Generator
) -> Iterator[Population]:
    """Yield the first population, and then each generation."""
    population = judge(breeding.first(judge.space, size, rng), rng)
    thresholds = breeding.thresholds(judge.target, n_bits=population.subsets.shape[1])
    threshold = thresholds.first
    while True:
        yield population
        parents, threshold = _mates(population.subsets, threshold, rng)
        if len(parents):
            children = judge(_children(parents, breeding.inclusion, rng), rng)
            population, has_new_member = _survivors(population, children)
            if not has_new_member:
                threshold -= 1
        else:  # The population has converged.
            best = population.fittest()
            newcomers = judge(breeding.restart(best.subsets[0], size - 1, rng), rng)
            population = best.joined(newcomers)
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


def _children(parents: Bits, inclusion: float, rng: Generator) -> Bits:
    """Cross each pair by HUX, and return the children as (children, bits).

    A child inherits each exchanged row with the probability `inclusion`.
    """
    children = np.array([hux(first, second, rng) for first, second in parents.copy()])
    gained = np.flatnonzero(children & ~parents)
    children.flat[gained] = rng.random(len(gained)) < inclusion
    return children.reshape(-1, parents.shape[2])


def _survivors(parents: Population, children: Population) -> tuple[Population, bool]:
    """Keep the fittest of both, a parent winning a tie. Say if a child survived."""
    size = len(parents.subsets)
    candidates = parents.joined(children)
    fittest = np.argsort(-candidates.fitness, kind="stable")[:size]
    return candidates.take(fittest), bool(fittest.max() >= size)
