"""Shapley values of any score, from hybrids of a row and of background rows."""

from collections.abc import Callable
from math import comb
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.matrices import batches


class Design(NamedTuple):
    """The hybrids to score, and how their scores add up to Shapley values."""

    is_own: Bits  # (hybrids, columns): from the row, or else from the background
    partners: Indices  # each hybrid's background row
    weights: Any  # (hybrids, columns), sparse


def all_coalitions(n_columns: int, n_partners: int) -> Design:
    """Score every coalition with every background row, for the exact values."""
    is_own = (np.arange(2**n_columns)[:, None] >> np.arange(n_columns)) & 1 > 0
    shares = np.array([1 / comb(n_columns - 1, size) for size in range(n_columns)])
    others = is_own.sum(axis=1, keepdims=True) - is_own
    weights = np.where(is_own, 1, -1) * shares[others] / n_columns / n_partners
    return Design(
        np.tile(is_own, (n_partners, 1)),
        np.arange(n_partners).repeat(len(is_own)),
        sparse.csr_array(np.tile(weights, (n_partners, 1))),
    )


def paired_orders(
    n_columns: int, n_partners: int, n_hybrids: int, rng: Generator
) -> Design:
    """Walk from each background row to the row, in some order and in its reverse.

    Such a pair is exact for effects of single columns, and of two together.
    """
    n_pairs = n_partners * max(1, n_hybrids // (2 * n_partners * n_columns))
    turns = rng.random((n_pairs, n_columns)).argsort(axis=1)
    turns = np.concatenate([turns, n_columns - 1 - turns])
    is_own = turns[:, None, :] < np.arange(n_columns + 1)[:, None]
    before = (turns + (n_columns + 1) * np.arange(len(turns))[:, None]).ravel()
    columns = np.tile(np.arange(n_columns), 2 * len(turns))
    signs = np.repeat([1.0, -1.0], len(before)) / len(turns)
    return Design(
        is_own.reshape(-1, n_columns),
        (np.arange(len(turns)) % n_partners).repeat(n_columns + 1),
        sparse.csr_array((signs, (np.r_[before + 1, before], columns))),
    )


def shapley_values(
    score: Callable[[Points], Floats],
    design: Design,
    rows: Points,
    background: Points,
    owners: Indices,
) -> Floats:
    """Return each row's values. `owners` has the design's column for each input."""
    # The ends of every walk are the same few rows, and are scored once.
    at_start, at_end = ~design.is_own.any(axis=1), design.is_own.all(axis=1)
    between = np.flatnonzero(~at_start & ~at_end)
    scores = score(background)[design.partners]
    values, ends = np.empty((len(rows), design.is_own.shape[1])), score(rows)
    for part in batches(len(rows), len(scores) * len(owners)):
        own = np.where(at_end, ends[part, None], scores)
        for run in batches(len(between), len(owners)):
            some = between[run]
            is_own, partners = design.is_own[some][:, owners], design.partners[some]
            hybrids = np.where(is_own, rows[part, None], background[partners])
            own[:, some] = score(hybrids.reshape(-1, len(owners))).reshape(len(own), -1)
        values[part] = own @ design.weights
    return values
