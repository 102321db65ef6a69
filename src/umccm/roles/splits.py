"""Which rows stay on one side of a split: groups, blocks of time, and copies."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.hashing import Hashes, hash_rows
from umccm.core.rows import Rows
from umccm.parsing.schema import Schema

N_BLOCKS = 24  # of time; it divides among four folds, and among six
LEAST_BLOCKS = 4  # in which each class occurs; one of fewer rows stays out of them
LEAST_BURST = 5  # rows; fewer may fall close together by chance
SAMPLE_ROWS = 5000  # enough to tell how common a value is
# A repeat is natural if chance gives a row a twin at least this often, as a share of
# how often rows have twins at all.
NATURAL_SHARE = 0.05
NEGLIGIBLE = 1e-9


class Splits(NamedTuple):
    """Three numberings of the rows, from the finest to the coarsest."""

    copies: Indices
    groups: Indices  # those given, or else those found, mostly joined by the copies
    keys: Indices  # what folds are dealt by: the groups, or else blocks of time
    by: str  # the keys in words; empty if each row is its own

    def scorable(self, is_held_out: Bits) -> Bits:
        """Return which of the held-out rows have no copy among the other rows."""
        is_seen = np.zeros(len(self.copies), bool)
        is_seen[self.copies[~is_held_out]] = True
        return ~is_seen[self.copies]


def find_splits(
    rows: Rows, schema: Schema, values: Any, found: Indices | None
) -> Splits:
    """Find what holds rows together. `values` is `Values`, or a sparse matrix."""
    copies = find_copies(values)
    has_copies = bool(copies.max() + 1 < len(copies))
    if rows.is_grouped or found is not None:
        groups = rows.groups if rows.is_grouped or found is None else found
        groups = _joined(groups, copies) if has_copies else groups
        name = "the groups" if found is None else repr(schema.titles[schema.grouped_by])
        return Splits(copies, groups, groups, f"rows that share {name}")
    if "time" in schema.kinds:
        keys = _blocks_with_each_class(values.numbers[:, schema.time_place], rows)
        if keys is not None:
            if has_copies:  # Those without a time may have been dealt apart.
                firsts = np.unique(copies, return_index=True)[1]
                keys = pd.factorize(keys[firsts][copies])[0]
            return Splits(copies, copies, keys, "blocks of time")
    return Splits(copies, copies, copies, "copies of a row" if has_copies else "")


def time_blocks(time: Floats, n_blocks: int = N_BLOCKS) -> Indices:
    """Number blocks of about equally many rows, in order. Equal times share a block."""
    known = np.sort(time[~np.isnan(time)])
    places = np.arange(1, n_blocks) * len(known) // n_blocks
    borders = np.unique(known[places]) if len(known) else known
    blocks = borders.searchsorted(time, "right")
    missing = np.isnan(time)
    blocks[missing] = np.arange(missing.sum()) % (len(borders) + 1)
    return blocks


def _blocks_with_each_class(time: Floats, rows: Rows) -> Indices | None:
    """Make the blocks finer until each class can be held out in several folds.

    Each row of a tiny class is a block of its own. Otherwise it would make all blocks
    fine or, if it cannot be split, keep its whole block from being held out.
    """
    is_tiny = rows.counts < LEAST_BLOCKS
    classes = [rows.by_class[k] for k in np.flatnonzero(~is_tiny)]
    if not classes:
        return None
    n_blocks = N_BLOCKS
    while True:
        blocks = time_blocks(time, n_blocks)
        spanned = [len(np.unique(blocks[own])) for own in classes]
        if min(spanned) >= LEAST_BLOCKS or n_blocks >= len(time):
            break
        n_blocks *= 2
    if min(spanned) < 2 or max(spanned) < LEAST_BLOCKS:
        return None  # Rows that share one instant cannot be parted by it.
    alone = is_tiny[rows.labels]
    blocks[alone] = blocks.max() + 1 + np.arange(alone.sum())
    return blocks


def burst_notes(time: Floats, rows: Rows) -> list[str]:
    """Name the first class that is one event in time: folds cannot test on another."""
    blocks = time_blocks(time)
    if blocks.max() < N_BLOCKS // 2:
        return []
    return [
        f"all rows of class {label!r} fall in one short stretch of time, so whatever "
        "else was unusual then looks like their mark; only a later event can show "
        "what a model finds"
        for label, own in zip(rows.classes.tolist(), rows.by_class, strict=True)
        if len(own) >= LEAST_BURST and np.ptp(blocks[own]) < 2
    ][:1]


def _joined(groups: Indices, copies: Indices) -> Indices:
    """Join the groups that share a copy, unless most would then be one.

    A blank row, say, may occur in every group. `Splits.scorable` then sees to it.
    """
    size = groups.max() + copies.max() + 2
    links = (np.ones(len(groups), bool), (groups, groups.max() + 1 + copies))
    graph = sparse.csr_matrix(links, (size, size))
    joined = pd.factorize(connected_components(graph, directed=False)[1][groups])[0]
    before, after = (len(keys) - np.bincount(keys).max() for keys in (groups, joined))
    return np.asarray(joined if after >= before / 2 else groups)


def find_copies(values: Any) -> Indices:
    """Number rows alike if they match, and chance could not have made them so."""
    hashes = _hashes(values)
    each, in_order = np.arange(len(hashes)), np.sort(hashes)
    if (in_order[1:] != in_order[:-1]).all():
        return each
    _, first, numbers, counts = np.unique(hashes, True, True, True)
    repeated = np.flatnonzero(counts > 1)
    least = NATURAL_SHARE * counts[repeated].sum() / len(each)
    is_natural = np.zeros(len(counts), bool)
    is_natural[repeated] = (
        _twins_by_chance(values, first[repeated], counts[repeated]) >= least
    )
    keys = np.where(is_natural[numbers], each, first[numbers])
    return np.asarray(pd.factorize(keys)[0])


def _twins_by_chance(values: Any, some: Indices, counts: Indices) -> Floats:
    """Return how many twins chance would give some rows, which occur `counts` times."""
    if sparse.issparse(values):
        return _sparse_twins_by_chance(values, some)
    n_rows = len(values.codes)
    sample = np.random.default_rng(0).permutation(n_rows)[:SAMPLE_ROWS]
    columns = [*values.numbers.T, *values.codes.T]
    known = [np.sort(column[sample]) for column in columns]

    def shares_in(j: int, rows: Indices) -> Any:
        wanted = columns[j][rows]
        found = known[j].searchsorted(wanted, "right") - known[j].searchsorted(wanted)
        # The row and its twin are no evidence that their value is common.
        return np.maximum(found / len(sample) - 2 / n_rows, 0)

    twins = np.full(len(some), float(n_rows))  # were the columns independent
    for j in range(len(columns)):
        left = np.flatnonzero(twins > NEGLIGIBLE)
        twins[left] *= shares_in(j, some[left])
    # They seldom are, so also count the rows that match in all but the most varied.
    varied = int(np.argmax([np.count_nonzero(k[1:] > k[:-1]) for k in known]))
    near = _hashes(values, without=varied)
    in_order, own = np.sort(near), near[some]
    n_near = in_order.searchsorted(own, "right") - in_order.searchsorted(own) - counts
    return np.asarray(np.maximum(twins, n_near * shares_in(varied, some)))


def _sparse_twins_by_chance(matrix: Any, some: Indices) -> Floats:
    """The same, from how often each of a row's non-zero values is in its column."""
    kinds = pd.factorize(matrix.data, use_na_sentinel=False)[0]
    cells = pd.factorize(kinds * matrix.shape[1] + matrix.indices)[0]
    shares = np.bincount(cells)[cells] / matrix.shape[0]
    logs = _with_data(matrix, np.log(shares) * (matrix.data != 0))
    return np.asarray(matrix.shape[0] * np.exp(np.ravel(logs[some].sum(axis=1))))


def _with_data(matrix: Any, data: Any) -> Any:
    return sparse.csr_matrix((data, matrix.indices, matrix.indptr), matrix.shape)


def _hashes(values: Any, without: int | None = None) -> Hashes:
    """Hash each row. `without` is a column to leave out, the numbers counted first."""
    if sparse.issparse(values):
        return hash_rows([values])
    if without is None:
        return hash_rows([values.numbers, values.codes])
    split, whole = values.numbers, values.codes
    if without >= values.numbers.shape[1]:
        split, whole = values.codes, values.numbers
        without -= values.numbers.shape[1]
    return hash_rows([split[:, :without], split[:, without + 1 :], whole])
