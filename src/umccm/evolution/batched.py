"""The default operators, each for all the offspring of a generation at once.

Each takes the arguments of its namesake in `operators` as arrays, with one entry for
each call, and before `rng` the individuals' `lengths`: beyond those, a row is padding.
A batch draws the same random numbers as those calls would, one after another.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.compiling import kernel
from umccm.core.sampling import sampling_keys

LEAST_SHARE = 0.1  # of the range of fitness: the worst individual's place on the wheel


def weighted_draw(
    draw_weight: Floats, targets: Indices, lengths: Indices, rng: Generator
) -> Bits:
    """Keep the `target` rows with the lowest sampling keys."""
    is_row = np.arange(draw_weight.shape[1]) < lengths[:, None]
    keys = np.full(draw_weight.shape, np.inf)
    keys[is_row] = sampling_keys(draw_weight[is_row], rng)
    last = np.sort(keys)[np.arange(len(keys)), targets - 1]
    return np.asarray(keys <= last[:, None])


def scaled_roulette(
    fitness: Floats, counts: Indices, lengths: Indices, rng: Generator
) -> Indices:
    """Spin a wheel for each population; all are of one size, and have one count."""
    picks = np.empty((len(fitness), counts[0]), np.intp)
    _spin(fitness, rng.random((len(picks), counts[0])), picks)
    return picks


def balanced_hux(
    first: Bits, second: Bits, lengths: Indices, rng: Generator
) -> tuple[Bits, Bits]:
    """Exchange half of the rows that only one parent keeps, as many each way."""
    _exchange(first, second, lengths, *_workspace(first, rng))
    return first, second


def swap_rows(selectors: Bits, rates: Floats, lengths: Indices, rng: Generator) -> Bits:
    """Swap kept rows for as many dropped ones."""
    _swap(selectors, rates, lengths, *_workspace(selectors, rng))
    return selectors


def repair(
    selectors: Bits, fewest: Indices, most: Indices, lengths: Indices, rng: Generator
) -> Indices:
    """Add or drop random rows in place, to keep `fewest` to `most`; say how many."""
    kept = np.empty(len(selectors), np.intp)
    _repair(selectors, fewest, most, kept, lengths, *_workspace(selectors, rng))
    return kept


def exchange_run(
    first: Indices, second: Indices, lengths: Indices, rng: Generator
) -> tuple[Indices, Indices]:
    """Exchange the genes between two distinct cuts."""
    _exchange_run(first, second, rng.random((len(first), 2)))
    return first, second


def redraw_genes(
    genes: Indices, rates: Floats, sizes: Indices, lengths: Indices, rng: Generator
) -> Indices:
    """Point genes at random selectors."""
    _redraw(genes, rates, sizes, rng.random(genes.shape))
    return genes


def _workspace(selectors: Bits, rng: Generator) -> tuple[Any, Indices]:
    """Return a seed for each selector, and room for the positions of its rows.

    Handing `rng` itself to a kernel takes longer than the kernel does.
    """
    seeds = rng.bit_generator.random_raw(len(selectors))
    return seeds, np.empty(selectors.shape[1] + 1, np.intp)


@kernel
def _flip_some(bits: Bits, positions: Indices, n: int, count: int, seed: Any) -> Any:
    """Flip `count` random bits of `positions[:n]`, which are shuffled to its front.

    The stream is SplitMix64 (Steele, Lea and Flood, 2014); return its next seed.
    """
    for i in range(count):
        seed += np.uint64(0x9E3779B97F4A7C15)
        z = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        j = i + (np.intp(z >> np.uint64(33)) * (n - i) >> 31)
        positions[i], positions[j] = positions[j], positions[i]
        bits[positions[i]] = not bits[positions[i]]
    return seed


@kernel
def _partition(bits: Bits, length: int, positions: Indices) -> int:
    """List the kept rows at the front of `positions[:length]`, the dropped behind."""
    kept = 0
    for p in range(length):  # Writing to both ends spares an unpredictable branch.
        positions[np.uintp(kept)] = positions[np.uintp(length - 1 - p + kept)] = p
        kept += bits[p]
    return kept


@kernel
def _swap(
    selectors: Bits, rates: Floats, lengths: Indices, seeds: Any, positions: Indices
) -> None:
    for i in range(len(selectors)):
        bits, length = selectors[i], lengths[i]
        kept = _partition(bits, length, positions)
        count = min(max(1, round(rates[i] * kept)), kept, length - kept)
        seed = _flip_some(bits, positions, kept, count, seeds[i])
        _flip_some(bits, positions[kept:], length - kept, count, seed)


@kernel
def _exchange(
    first: Bits, second: Bits, lengths: Indices, seeds: Any, positions: Indices
) -> None:
    for i in range(len(first)):
        a, b, length = first[i], second[i], lengths[i]
        of_a, of_b = 0, 0  # They fill `positions` from either end.
        for p in range(length):
            positions[np.uintp(of_a)] = positions[np.uintp(length - of_b)] = p
            of_a += a[p] > b[p]
            of_b += b[p] > a[p]
        count, back = min(of_a, of_b) // 2, positions[length + 1 - of_b :]
        seed = _flip_some(a, positions, of_a, count, seeds[i])
        _flip_some(a, back, of_b, count, seed)
        for k in range(count):
            b[positions[k]], b[back[k]] = True, False


@kernel
def _repair(
    selectors: Bits,
    fewest: Indices,
    most: Indices,
    kept: Indices,
    lengths: Indices,
    seeds: Any,
    positions: Indices,
) -> None:
    for i in range(len(selectors)):
        bits, length, n = selectors[i], lengths[i], 0
        for p in range(length):
            n += bits[p]
        kept[i] = min(max(n, fewest[i]), most[i])
        if kept[i] != n:
            _partition(bits, length, positions)
            _flip_some(bits, positions, n, n - kept[i], seeds[i])
            _flip_some(bits, positions[n:], length - n, kept[i] - n, seeds[i])


@kernel
def _spin(fitness: Floats, uniform: Floats, picks: Indices) -> None:
    size = fitness.shape[1]
    for s in range(len(fitness)):
        low, high, total = np.inf, -np.inf, 0.0
        for f in fitness[s]:
            low, high = min(low, f), max(high, f)
        base = LEAST_SHARE * (high - low) if high > low else 1.0
        for f in fitness[s]:
            total += f - low + base
        for k in range(picks.shape[1]):
            left, pick = uniform[s, k] * total, 0
            for i in range(size - 1):
                left -= fitness[s, i] - low + base
                pick += left >= 0
            picks[s, k] = pick


@kernel
def _exchange_run(first: Indices, second: Indices, uniform: Floats) -> None:
    n_genes = first.shape[1]
    for i in range(len(first)):
        cut = int(uniform[i, 0] * (n_genes + 1))
        other = (cut + 1 + int(uniform[i, 1] * n_genes)) % (n_genes + 1)
        for g in range(min(cut, other), max(cut, other)):
            first[i, g], second[i, g] = second[i, g], first[i, g]


@kernel
def _redraw(genes: Indices, rates: Floats, sizes: Indices, uniform: Floats) -> None:
    for i in range(len(genes)):
        for g in range(genes.shape[1]):
            if uniform[i, g] < rates[i]:  # Below the rate, it is uniform still.
                genes[i, g] = int(uniform[i, g] / rates[i] * sizes[i])
