"""Probes: synthetic rows near the real ones, on which prototypes are judged.

A probe is a training row, its *base*, with some columns taken from a near row, its
*donor*. Judged on the real rows alone, the search would overfit them.
"""

import math

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

from umccm.core.arrays import Floats, Indices, Table
from umccm.core.rows import Rows
from umccm.nearest.distance import distances

N_PROBES = 2000
N_NEIGHBOURS = 11  # A donor is drawn from this many nearest neighbours of the base.
N_SEARCHED_ROWS = 2000  # Those are looked for in a sample of this many rows.
BORROWED_SHARE = 1 / 3  # Each column comes from the donor with this probability.


def draw_bases(rows: Rows, rng: Generator) -> tuple[Indices, Floats]:
    """Draw equally many rows of each class; return them, and weights that undo that."""
    per_class = math.ceil(N_PROBES / rows.n_classes)
    class_weights = np.bincount(rows.labels, rows.weights)
    drawn = []
    for class_rows, class_weight in zip(rows.by_class, class_weights, strict=True):
        # Systematic sampling: even steps through the running total of the weights draw
        # each row as often as its weight deserves, give or take one.
        shuffled = rng.permutation(class_rows)
        steps = (np.arange(per_class) + rng.random()) / per_class
        picks = np.cumsum(rows.weights[shuffled]).searchsorted(steps * class_weight)
        # Rounding may take a step past the end.
        picks = picks.clip(max=len(class_rows) - 1)
        drawn.append(shuffled[picks])
    return np.concatenate(drawn), class_weights.astype(float).repeat(per_class)


def draw_neighbours(
    points: Floats, others: Floats, weights: Floats, queries: Indices, rng: Generator
) -> Indices:
    """Draw one of the nearest `others` for each point number in `queries`.

    Both sets are coordinates, (scales, rows). `queries` may repeat a point.
    """
    matrix = distances(points, others, weights)
    count = min(N_NEIGHBOURS + 1, others.shape[1])  # A row may be its own nearest.
    # Sorted, since the order that `argpartition` leaves depends on the processor.
    nearest = np.sort(np.argpartition(matrix, count - 1)[:, :count])
    return nearest[queries, rng.integers(count, size=len(queries))]


def mixed(
    table: Table, bases: Indices, donors: Indices, columns: Indices, rng: Generator
) -> Table:
    """Return the rows `bases`, with some of `columns` taken from the rows `donors`."""
    is_borrowed = rng.random((len(bases), len(columns))) < BORROWED_SHARE
    if sparse.issparse(table):
        probes = table[bases]
        i, j = is_borrowed.nonzero()
        mask = sparse.csr_matrix((np.ones(len(i)), (i, columns[j])), probes.shape)
        return probes - probes.multiply(mask) + table[donors].multiply(mask)

    # (probes, columns): the row that each cell comes from
    sources = np.where(is_borrowed, donors[:, None], bases[:, None])
    if not isinstance(table, pd.DataFrame):
        probes = table[bases]
        probes[:, columns] = table[sources, columns]
        return probes

    # Column by column, so that each keeps its type.
    sources_of = dict(zip(columns.tolist(), sources.T, strict=True))
    mixed_columns = {
        j: column.take(sources_of.get(j, bases)).reset_index(drop=True)
        for j, (_, column) in enumerate(pd.DataFrame(table, copy=False).items())
    }
    return pd.DataFrame(mixed_columns, copy=False).set_axis(table.columns, axis=1)
