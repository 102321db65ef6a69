"""Shapley values of any score function.

A *hybrid* takes some columns, a *coalition*, from the row that is explained, and the
rest from a background row, its *partner*. A column's Shapley value is the mean gain in
score when it joins the coalition, over all the orders in which columns could join.
"""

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
    weights: Any  # (hybrids, columns), sparse: the values are scores @ weights


def all_coalitions(n_columns: int, n_partners: int) -> Design:
    """Plan to score every coalition with every background row, for the exact values."""
    # Coalition number c has the columns whose bits are set in c.
    numbers = np.arange(2**n_columns)[:, None]
    is_own = ((numbers >> np.arange(n_columns)) & 1) == 1

    # Shapley's formula gives each number of other columns the same weight, which the
    # coalitions of that size share. A score adds to the values of the columns that are
    # in the coalition, and takes from those of the others.
    share_by_size = np.array([1 / comb(n_columns - 1, n) for n in range(n_columns)])
    n_others = is_own.sum(axis=1, keepdims=True) - is_own
    signs = np.where(is_own, 1, -1)
    weights = signs * share_by_size[n_others] / n_columns / n_partners
    return Design(
        is_own=np.tile(is_own, (n_partners, 1)),
        partners=np.arange(n_partners).repeat(len(is_own)),
        weights=sparse.csr_array(np.tile(weights, (n_partners, 1))),
    )


def paired_orders(
    n_columns: int, n_partners: int, n_hybrids: int, rng: Generator
) -> Design:
    """Plan about `n_hybrids` hybrids, for estimates from random orders of the columns.

    A *walk* goes from a background row to the row, one column at a time. Each is paired
    with its reverse, which makes effects of single columns, and of two together, exact.
    Every background row gets at least one pair.
    """
    pairs_per_partner = max(1, n_hybrids // (2 * n_partners * n_columns))
    n_pairs = n_partners * pairs_per_partner
    n_walks = 2 * n_pairs
    walk_length = n_columns + 1  # hybrids, from no column of the row's to all of them

    # (walks, columns): how many columns join before this one
    forwards = rng.random((n_pairs, n_columns)).argsort(axis=1)
    turns = np.concatenate([forwards, n_columns - 1 - forwards])
    is_own = turns[:, None, :] < np.arange(walk_length)[:, None]

    # In each walk, a column's gain is the score after it joins minus the score before.
    walk_starts = walk_length * np.arange(n_walks)[:, None]
    before = (walk_starts + turns).ravel()
    hybrids = np.concatenate([before + 1, before])
    weights = np.repeat([1.0, -1.0], len(before)) / n_walks
    columns = np.tile(np.arange(n_columns), 2 * n_walks)
    return Design(
        is_own=is_own.reshape(-1, n_columns),
        partners=(np.arange(n_walks) % n_partners).repeat(walk_length),
        weights=sparse.csr_array((weights, (hybrids, columns))),
    )


def shapley_values(
    score: Callable[[Points], Floats],
    design: Design,
    rows: Points,
    background: Points,
    owners: Indices,
) -> Floats:
    """Return each row's Shapley values, (rows, the design's columns).

    `rows` and `background` hold the inputs of `score`. Several inputs may belong to one
    of the design's columns, and then join together; `owners` has each one's column.
    """
    n_hybrids, n_columns = design.is_own.shape
    n_inputs = len(owners)
    # A hybrid that is all background, or all the row, recurs in every walk. Those are
    # scored once.
    is_background = ~design.is_own.any(axis=1)
    is_whole_row = design.is_own.all(axis=1)
    mixed = np.flatnonzero(~is_background & ~is_whole_row)
    partner_scores = score(background)[design.partners]
    row_scores = score(rows)

    values = np.empty((len(rows), n_columns))
    for some_rows in batches(len(rows), n_hybrids * n_inputs):
        # (rows, hybrids); the mixed hybrids' scores are filled in below.
        scores = np.where(is_whole_row, row_scores[some_rows, None], partner_scores)
        # On a wide table, even one row's hybrids are more than a batch.
        for batch in batches(len(mixed), n_inputs):
            chosen = mixed[batch]
            is_own = design.is_own[chosen][:, owners]
            partners = background[design.partners[chosen]]
            hybrids = np.where(is_own, rows[some_rows, None], partners)
            hybrid_scores = score(hybrids.reshape(-1, n_inputs))
            scores[:, chosen] = hybrid_scores.reshape(len(scores), -1)
        values[some_rows] = scores @ design.weights
    return values
