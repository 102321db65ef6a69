"""Parent selection, adaptive crossover and mutation rates, and replacement.

Several populations of one size breed at once: they are every array's first axis.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.compiling import kernel

CROSSOVER_RATE = 0.9  # Parents of at most mean fitness cross with this probability.
# Even the fittest parent keeps this share of the crossover and mutation rates.
BEST_RATE_SHARE = 0.25
TURNOVER = 1 / 3  # Children replace this share of a population in each generation.
_EQUAL_FITNESS = 1e-12  # A smaller difference in fitness counts as rounding error.

Selection = Callable[[Floats, int, Generator], Indices]  # (fitness, count, rng)


class Brood(NamedTuple):
    """The plan for one generation's children. Each starts as a copy of its parent.

    Children 0 and 1 are a pair, then 2 and 3, and so on. If an odd number is needed,
    the last parent is there only to complete a pair.
    """

    parents: Indices  # (populations, 2 × pairs)
    is_crossed: Bits  # (populations, pairs)
    rate_shares: Floats  # (populations, children): factors on the mutation rate
    replaced: Indices  # (populations, children): whose place each child takes


def plan_brood(
    fitness: Floats, spared: Indices, selection: Selection, rng: Generator
) -> Brood:
    """Select the parents, and the least fit individuals for their children to replace.

    `fitness` is (populations, size). `spared` has the position of each population's
    elite: the one individual that is never replaced.
    """
    n_populations, size = fitness.shape
    n_children = max(1, round(TURNOVER * size))
    n_pairs = (n_children + 1) // 2
    parents = selection(fitness, 2 * n_pairs, rng)
    shares = _rate_shares(fitness, parents)
    # The fitter parent sets a pair's chance of being crossed.
    crossover_rates = CROSSOVER_RATE * np.minimum(shares[:, ::2], shares[:, 1::2])
    worst_first = fitness.argsort(kind="stable")
    unspared = worst_first[worst_first != spared[:, None]].reshape(n_populations, -1)
    return Brood(
        parents=parents,
        is_crossed=rng.random((n_populations, n_pairs)) < crossover_rates,
        rate_shares=shares[:, :n_children],
        replaced=unspared[:, :n_children],
    )


@kernel
def _rate_shares(fitness: Floats, parents: Indices) -> Floats:
    """Return each parent's factor on the rates (Srinivas and Patnaik, 1994).

    It is 1 up to the mean fitness and decreases above it, so the fittest change least.
    """
    shares = np.empty(parents.shape, np.float64)
    n_populations, size = fitness.shape
    for p in range(n_populations):
        best, mean = -np.inf, 0.0
        for i in range(size):
            best = max(best, fitness[p, i])
            mean += fitness[p, i] / size
        for k in range(parents.shape[1]):
            parent_fitness = fitness[p, parents[p, k]]
            share = 1.0
            if parent_fitness > mean + _EQUAL_FITNESS:
                share = (best - parent_fitness) / (best - mean)
            shares[p, k] = max(share, BEST_RATE_SHARE)
    return shares


def crossed_children(
    individuals: Any, brood: Brood, crossover: Callable[..., Any], rng: Generator
) -> Any:
    """Return a brood's children before mutation, one population's after another's.

    `individuals` is (populations, size, genes), and the result (children, genes).
    """
    children = _copies(individuals, brood.parents)
    first = 2 * brood.is_crossed.ravel().nonzero()[0]
    second = first + 1
    children[first], children[second] = crossover(
        children.take(first, axis=0), children.take(second, axis=0), rng
    )
    n_parents, n_children = brood.parents.shape[1], brood.replaced.shape[1]
    if n_children < n_parents:  # Each population's last pair has a child too many.
        return children[np.arange(len(children)) % n_parents < n_children]
    return children


def _copies(individuals: Any, chosen: Indices) -> Any:
    """Return copies of the chosen individuals of all populations, concatenated."""
    n_populations, size, n_genes = individuals.shape
    starts = np.arange(0, n_populations * size, size)
    positions = chosen + starts[:, None]
    return individuals.reshape(-1, n_genes).take(positions.ravel(), axis=0)
