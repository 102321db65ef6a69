"""Shapley values of any score function.

A *hybrid* takes some columns, a *coalition*, from the row that is explained, and the
rest from a background row, its *partner*. A column's Shapley value is the mean gain in
score when it joins the coalition, over all the orders in which columns could join.
"""

from collections.abc import Callable, Iterator
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.matrices import blocks


class Walks(NamedTuple):
    """Series of hybrids, in each of which a partner becomes more and more like a row.

    A walk's hybrid number s, from 1 on, has the row's own columns up to step s.
    """

    rows: Indices
    partners: Indices
    steps: Indices  # (walks, columns): the step at which each column joins
    lengths: Indices  # each walk's number of hybrids

    def split(self, n_hybrids: int) -> Iterator["Walks"]:
        """Yield the walks in parts of about `n_hybrids`, but for those without any."""
        numbers = np.flatnonzero(self.lengths)
        walks_per_part = n_hybrids * len(numbers) // max(1, self.lengths.sum())
        for part in blocks(len(numbers), max(1, walks_per_part)):
            yield Walks(*(array[numbers[part]] for array in self))


Scorer = Callable[[Walks], Floats]  # It returns the hybrids' scores, walk after walk.


def exact_values(score: Scorer, n_rows: int, n_partners: int, n_columns: int) -> Floats:
    """Score every coalition with every background row; return (rows, columns)."""
    # Coalition number c has the columns whose bits are set in c.
    numbers = np.arange(2**n_columns)[:, None]
    is_own = ((numbers >> np.arange(n_columns)) & 1) == 1

    # Each hybrid is a walk that ends after one step, so the other columns never join.
    shape = n_rows, n_partners, len(is_own)
    rows, partners, coalitions = np.indices(shape).reshape(3, -1)
    steps = np.where(is_own, 1, 2).take(coalitions, axis=0)
    scores = score(Walks(rows, partners, steps, np.ones_like(rows)))
    worths = scores.reshape(shape).mean(axis=1)

    # Shapley's formula gives each number of other columns the same weight, which the
    # coalitions of that size share. A score adds to the values of the columns that are
    # in the coalition, and takes from those of the others.
    share_by_size = np.array([1 / comb(n_columns - 1, n) for n in range(n_columns)])
    n_others = is_own.sum(axis=1, keepdims=True) - is_own
    weights = np.where(is_own, 1, -1) * share_by_size[n_others] / n_columns
    return np.asarray((worths[:, :, None] * weights).sum(axis=1))


def paired_orders(n_pairs: int, n_columns: int, rng: Generator) -> Indices:
    """Return random orders of the columns, (2 × pairs, columns), and their reverses.

    Such a pair makes effects of single columns, and of two together, exact.
    """
    forwards = rng.random((n_pairs, n_columns)).argsort(axis=1)
    return np.concatenate([forwards, forwards[:, ::-1]])


def estimated_values(
    score: Scorer,
    orders: Indices,
    differs: Bits,
    row_scores: Floats,
    partner_scores: Floats,
) -> Floats:
    """Return each column's mean gain, (rows, columns), over a walk for each order.

    The walks start from the partners in turn. `differs` is (rows, partners, columns):
    a column in which a row and its partner are alike gains nothing, so takes no step.
    """
    n_rows, n_partners, n_columns = differs.shape
    partner_of_order = np.arange(len(orders)) % n_partners
    rows = np.arange(n_rows).repeat(len(orders))
    partners = np.tile(partner_of_order, n_rows)
    steps = _steps(differs[:, partner_of_order], orders).reshape(-1, n_columns)
    n_steps = steps.max(axis=1)

    # The scores after 0, 1, 2, ... steps. Both ends of a walk are known already.
    path = np.zeros((len(steps), n_columns + 1))
    path[:, 0] = partner_scores[partners]
    path[np.arange(len(path)), n_steps] = row_scores[rows]
    is_mixed = np.arange(1, n_columns) < n_steps[:, None]
    walks = Walks(rows, partners, steps, lengths=is_mixed.sum(axis=1))
    path[:, 1:-1][is_mixed] = score(walks)

    gain_of_step = np.diff(path, prepend=path[:, :1])  # Step 0 gains 0.
    gains = np.take_along_axis(gain_of_step, steps, axis=1)
    return np.asarray(gains.reshape(n_rows, len(orders), n_columns).mean(axis=1))


def _steps(takes_step: Bits, orders: Indices) -> Indices:
    """Number the columns that take a step from 1, in each order; the others get 0.

    `takes_step` and the result are (rows, orders, columns).
    """
    in_order = np.take_along_axis(takes_step, orders[None], axis=2)
    steps = np.empty(takes_step.shape, np.intp)
    np.put_along_axis(steps, orders[None], in_order.cumsum(axis=2) * in_order, axis=2)
    return steps
