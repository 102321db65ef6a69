"""EUSBoost's fitness, which penalises a subset for resembling an earlier round's."""

import numpy as np

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.rows import Rows

# Galar et al. multiply the fitness by this number over the imbalance ratio.
NEUTRAL_RATIO = 10


def favour_new(
    fitness: Floats,
    subsets: Bits,
    row_of_bit: Indices,
    *,
    earlier: list[Indices],
    n_rounds: int,
    rows: Rows,
) -> Floats:
    """Return Galar et al.'s fitness, given the rows that each earlier round kept."""
    was_kept = np.zeros((len(earlier), len(rows)), bool)
    for number, kept in enumerate(earlier):
        was_kept[number, kept] = True
    similarity = q_statistic(subsets, was_kept[:, row_of_bit]).max(axis=1)
    beta = 1 - len(earlier) / n_rounds  # Diversity counts less each round.
    imbalance_ratio = rows.counts.max() / rows.counts.min()
    scaled_fitness = fitness / beta * NEUTRAL_RATIO / imbalance_ratio
    return np.asarray(scaled_fitness - similarity * beta)


def q_statistic(first: Bits, second: Bits) -> Floats:
    """Yule's Q for each row of `first` with each of `second`; 0 where undefined.

    It is 1 for equal rows of bits, and −1 for two that share none.
    """
    both = first.astype(np.float64) @ second.T
    only_first = first.sum(axis=1)[:, None] - both
    only_second = second.sum(axis=1) - both
    neither = first.shape[1] - both - only_first - only_second
    concordant, discordant = both * neither, only_first * only_second
    total = np.maximum(concordant + discordant, 1)
    return np.asarray((concordant - discordant) / total)
