"""A few steps of k-means.

scikit-learn's spends more time on its checks and threads than these steps take.
"""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Block, Points
from umccm.core.distances import squared_distances


def k_means(
    X: Block, n_clusters: int, n_steps: int, rng: Generator
) -> tuple[Points, Points]:
    """Start from random rows of `X`, (columns, rows); return centres and memberships.

    The memberships are (clusters, rows), with a 1 where the row is in the cluster.
    """
    first_centres = rng.choice(X.shape[1], n_clusters, replace=False)
    centres = np.ascontiguousarray(X.T[first_centres])
    for _ in range(n_steps):
        nearest = squared_distances(centres, X).argmin(axis=0)
        is_in = (nearest == np.arange(n_clusters)[:, None]).astype(np.float32)
        sizes = is_in.sum(axis=1, keepdims=True).clip(1)  # A cluster may be empty.
        centres = is_in @ X.T / sizes
    return centres, is_in
