"""Probes: made-up rows near the real ones, on which prototypes are judged."""

import math

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

from umccm.core.arrays import Floats, Indices, Table
from umccm.core.rows import Rows
from umccm.nearest.distance import distances

N_PROBES = 2000
N_NEIGHBOURS, N_SEARCHED = 11, 2000  # the nearest, among so many rows
BORROWED = 1 / 3  # the share of a probe's columns that come from a neighbour


def draw_bases(rows: Rows, rng: Generator) -> tuple[Indices, Floats]:
    """Draw as many rows of each class; return them, and the weights that undo that."""
    count = math.ceil(N_PROBES / rows.n_classes)
    totals = np.bincount(rows.labels, rows.weights)
    drawn = []
    for own, total in zip(rows.by_class, totals, strict=True):
        # Even steps through the weights give each row its due, give or take one.
        order, steps = rng.permutation(own), (np.arange(count) + rng.random()) / count
        found = np.cumsum(rows.weights[order]).searchsorted(steps * total)
        drawn.append(order[found.clip(max=len(own) - 1)])
    return np.concatenate(drawn), totals.astype(float).repeat(count)


def draw_neighbours(
    places: Floats, others: Floats, weights: Floats, copies: Indices, rng: Generator
) -> Indices:
    """Return one of the nearest `others` for each of the rows `copies` of `places`."""
    table = distances(places, others, weights)
    count = min(N_NEIGHBOURS + 1, others.shape[1])  # A row may be its own nearest.
    nearest = np.sort(np.argpartition(table, count - 1)[:, :count])
    return nearest[copies, rng.integers(count, size=len(copies))]


def mixed(
    table: Table, bases: Indices, donors: Indices, columns: Indices, rng: Generator
) -> Table:
    """Return the rows `bases`, with some of `columns` taken from the rows `donors`."""
    is_borrowed = rng.random((len(bases), len(columns))) < BORROWED
    sources = np.where(is_borrowed, donors[:, None], bases[:, None])
    if isinstance(table, pd.DataFrame):
        rows = dict(zip(columns.tolist(), sources.T, strict=True))
        parts = {
            j: column.take(rows.get(j, bases)).reset_index(drop=True)
            for j, (_, column) in enumerate(pd.DataFrame(table, copy=False).items())
        }
        return pd.DataFrame(parts, copy=False).set_axis(table.columns, axis=1)
    probes = table[bases]
    if not sparse.issparse(table):
        probes[:, columns] = table[sources, columns]
        return probes
    i, j = is_borrowed.nonzero()
    mask = sparse.csr_matrix((np.ones(len(i)), (i, columns[j])), probes.shape)
    return probes - probes.multiply(mask) + table[donors].multiply(mask)
