"""Plain Euclidean distances for EUS, in place of those that the scout weighs."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from sklearn.utils import check_array

from umccm.core.arrays import Points
from umccm.core.matrices import blocks
from umccm.evolution.subsets.scout import CandidatePool, scout
from umccm.evolution.subsets.user_fitness import UserData

MIN_SPAN = 1e-6  # A column that spans less is constant, and is not scaled up.


def as_given(pool: CandidatePool, given: UserData, rng: Generator) -> CandidatePool:
    """Return the pool in the space of the learner that follows the sampler.

    That is the user's own table, if it holds only numbers. Any other has to be encoded.
    """
    try:
        numbers = check_array(given.X, accept_sparse="csr", dtype=np.float32)
    except (TypeError, ValueError):
        pass
    else:
        pool = scout(numbers, given.positions, pool.rows, pool.targets, rng)
    return _scaled(pool, np.ones(len(pool.columns), np.float32))


def in_unit_ranges(pool: CandidatePool) -> CandidatePool:
    """Return the pool with each column scaled to span from 0 to 1."""
    all_rows = np.arange(len(pool.rows))
    extremes = []
    for batch in blocks(len(all_rows)):  # A dense pool may not fit in memory.
        values = pool.values(all_rows[batch])
        extremes += [values.min(axis=0), values.max(axis=0)]
    spans = np.ptp(extremes, axis=0)
    factors = 1 / np.where(spans > MIN_SPAN, spans, 1)
    return _scaled(pool, factors.astype(np.float32))


def _scaled(pool: CandidatePool, factors: Points) -> CandidatePool:
    """Let every column of the pool enter the distances, times its factor."""
    scale = factors**2  # `CandidatePool.points` takes its square root.
    return replace(pool, scale=scale, near=np.arange(len(scale)))
