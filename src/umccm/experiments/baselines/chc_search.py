"""Eshelman's CHC, as a search over whole subsets."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits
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
            children = judge(_hux(parents, breeding.inclusion, rng), rng)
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


def _hux(parents: Bits, inclusion: float, rng: Generator) -> Bits:
    """Half-uniform crossover: each pair exchanges half of the bits in which it differs.

    A child inherits each exchanged row with the probability `inclusion`. The children
    overwrite `parents`, and are returned as (children, bits).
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
    mate_bits = ~parents[pair, :, bit]
    is_inherited = rng.random((len(pair), 1)) < inclusion
    parents[pair, :, bit] = mate_bits & is_inherited
    return parents.reshape(-1, parents.shape[2])


def _survivors(parents: Population, children: Population) -> tuple[Population, bool]:
    """Keep the fittest of both, a parent winning a tie. Say if a child survived."""
    size = len(parents.subsets)
    candidates = parents.joined(children)
    fittest = np.argsort(-candidates.fitness, kind="stable")[:size]
    return candidates.take(fittest), bool(fittest.max() >= size)
