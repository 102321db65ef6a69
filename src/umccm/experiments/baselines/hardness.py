"""The self-paced ensemble's draw of rows, by how hard the learners have found them."""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Floats, Indices
from umccm.core.sampling import sampling_keys


def draw_by_hardness(
    hardness: Floats, size: int, n_bins: int, pace: float, rng: Generator
) -> Indices:
    """Draw `size` rows, from each bin in proportion to 1 ÷ (mean hardness + `pace`).

    A low pace favours the easy bins. A high one gives all bins the same share, which
    favours the hard rows, as they are few.
    """
    inner_edges = np.histogram_bin_edges(hardness, n_bins)[1:-1]
    bin_of_row = np.digitize(hardness, inner_edges)
    bin_size = np.bincount(bin_of_row)[bin_of_row]
    bin_hardness = np.bincount(bin_of_row, hardness)[bin_of_row] / bin_size
    draw_weight = 1 / (bin_hardness + pace) / bin_size
    return sampling_keys(draw_weight, rng).argsort()[:size]
