"""Tell *copies* (duplicated records) from rows that are equal by chance.

A copy must stay on its original's side of a split, or it leaks into the test fold. But
in a table of a few categories, different people often have equal rows. Such a repeat is
*natural*, and a new row may be one too. A row's *twins* are the rows equal to it, for
either reason.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from umccm.core.arrays import Floats, Indices
from umccm.core.hashing import hash_rows

SAMPLE_ROWS = 5000  # Values' frequencies are estimated from this many rows.
# A repeat is natural if its expected number of chance twins is at least this × the
# share of the table's rows that have a twin.
NATURAL_SHARE = 0.05
# Once a row's expected number of twins is below this, its other columns are skipped.
NEGLIGIBLE = 1e-9
# If all rows' counts have a common factor, the table was concatenated with itself. That
# is concluded only from at least this many distinct rows.
MIN_STACKED_ROWS = 20


def find_copies(blocks: Sequence[Any]) -> Indices:
    """Give each row a number, which only its copies share.

    `blocks` are the table's columns, as 2-D arrays or as one sparse matrix.
    """
    hashes = hash_rows(blocks)
    each_row, sorted_hashes = np.arange(len(hashes)), np.sort(hashes)
    if (sorted_hashes[1:] != sorted_hashes[:-1]).all():
        return each_row
    _, first, distinct_of_row, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    repeated = np.flatnonzero(counts > 1)
    share_with_twin = counts[repeated].sum() / len(hashes)
    twins = _twins_by_chance(blocks, first[repeated], counts[repeated])
    is_natural = np.zeros(len(counts), bool)
    is_natural[repeated] = twins >= NATURAL_SHARE * share_with_twin
    # The whole table may have been given several times, natural repeats and all.
    n_stacked = np.gcd.reduce(counts) if len(counts) >= MIN_STACKED_ROWS else 1
    natural_originals = _first_in_stack(distinct_of_row, counts // n_stacked)
    keys = np.where(
        is_natural[distinct_of_row], natural_originals, first[distinct_of_row]
    )
    return np.asarray(pd.factorize(keys)[0])


def _first_in_stack(distinct_of_row: Indices, counts_in_one: Indices) -> Indices:
    """Return each row's original, in a table that was given several times over.

    A distinct row that the table has m times has m originals, taken in turn.
    """
    order = np.argsort(distinct_of_row, kind="stable")
    starts = np.searchsorted(distinct_of_row[order], distinct_of_row[order])
    turns = (np.arange(len(order)) - starts) % counts_in_one[distinct_of_row[order]]
    originals = np.empty_like(order)
    originals[order] = order[starts + turns]
    return originals


def _twins_by_chance(blocks: Sequence[Any], rows: Indices, counts: Indices) -> Floats:
    """Return the expected chance twins of `rows`, which occur `counts` times."""
    if sparse.issparse(blocks[0]):
        return _sparse_twins_by_chance(blocks[0], rows)
    columns = [column for block in blocks for column in block.T]
    n_rows = len(columns[0])
    sample = np.random.default_rng(0).permutation(n_rows)[:SAMPLE_ROWS]
    sampled = [np.sort(column[sample]) for column in columns]

    def share_with_value(j: int, some: Indices) -> Floats:
        found = _occurrences(sampled[j], columns[j][some])
        # The row and its twin are no evidence that their value is common.
        return np.maximum(found / len(sample) - 2 / n_rows, 0)

    if_independent = np.full(len(rows), float(n_rows))
    for j in range(len(columns)):
        undecided = np.flatnonzero(if_independent > NEGLIGIBLE)
        if_independent[undecided] *= share_with_value(j, rows[undecided])

    # Columns seldom are independent. So also take the other rows that match in all but
    # the most varied column, and the chance of matching in that one too.
    n_distinct = [np.count_nonzero(each[1:] > each[:-1]) for each in sampled]
    most_varied = int(np.argmax(n_distinct))
    other_hashes = hash_rows(_without_column(blocks, most_varied))
    n_near = _occurrences(np.sort(other_hashes), other_hashes[rows]) - counts
    if_dependent = n_near * share_with_value(most_varied, rows)
    return np.asarray(np.maximum(if_independent, if_dependent))


def _occurrences(sorted_values: Any, queries: Any) -> Indices:
    """Count how often each query occurs among the sorted values."""
    ends = sorted_values.searchsorted(queries, "right")
    return np.asarray(ends - sorted_values.searchsorted(queries, "left"))


def _without_column(blocks: Sequence[Any], position: int) -> list[Any]:
    """Leave out one column, counted through all the blocks, without copying them."""
    rest = []
    for block in blocks:
        if 0 <= position < block.shape[1]:
            rest += [block[:, :position], block[:, position + 1 :]]
        else:
            rest.append(block)
        position -= block.shape[1]
    return rest


def _sparse_twins_by_chance(matrix: Any, rows: Indices) -> Floats:
    """Return the expected chance twins, from the frequencies of non-zero values."""
    n_rows, n_columns = matrix.shape
    value_codes = pd.factorize(matrix.data, use_na_sentinel=False)[0]
    in_column = pd.factorize(value_codes * n_columns + matrix.indices)[0]
    shares = np.bincount(in_column)[in_column] / n_rows
    log_shares = np.where(matrix.data != 0, np.log(shares), 0)
    logs = sparse.csr_matrix((log_shares, matrix.indices, matrix.indptr), matrix.shape)
    return np.asarray(n_rows * np.exp(np.ravel(logs[rows].sum(axis=1))))
