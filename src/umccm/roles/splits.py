"""Which rows stay on one side of a split: groups, blocks of time, and copies."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.rows import Rows

# Time is split into this many blocks, which divide evenly among four folds or six.
N_BLOCKS = 24
# Each class should occur in at least this many blocks. A class with fewer rows than
# this is kept out of the blocks.
MIN_BLOCKS = 4
# A class is reported as one burst in time only if it has at least this many rows. Fewer
# may fall close together by chance.
MIN_BURST = 5
# Groups are assigned to blocks of time only if at least this share of the rows lie in
# their group's block, or next to it.
MIN_SHARE_NEARBY = 0.8

BY_TIME = "blocks of time"


class Splits(NamedTuple):
    """Three group keys for each row, from the finest grouping to the coarsest."""

    copies: Indices
    groups: Indices  # those given, or else those found, mostly joined by the copies
    keys: Indices  # what folds keep whole: blocks of time, or else the groups
    by: str  # the keys in words; empty if each row is its own

    def scorable(self, is_held_out: Bits) -> Bits:
        """Return which of the held-out rows have no copy among the other rows."""
        is_seen = np.zeros(len(self.copies), bool)
        is_seen[self.copies[~is_held_out]] = True
        return ~is_seen[self.copies]


def find_splits(
    rows: Rows,
    copies: Indices,
    groups: Indices | None,
    groups_name: str,
    time: Floats | None,
) -> Splits:
    """Return what holds rows together. A table may have neither groups nor a time."""
    has_copies = bool(copies.max() + 1 < len(copies))
    by = "copies of a row" if has_copies else ""
    if groups is None:
        groups = copies
    else:
        groups = joined(groups, copies) if has_copies else groups
        by = f"rows that share {groups_name}"
    if (
        time is not None
        and (blocks := _blocks_of_groups(time, groups, rows)) is not None
    ):
        return Splits(copies, groups, blocks, BY_TIME)
    return Splits(copies, groups, groups, by)


def groups_of(codes: Indices) -> Indices:
    """Number the groups as they appear. A row with no value is a group of its own."""
    keys = np.where(codes < 0, -np.arange(1, len(codes) + 1), codes)
    return np.asarray(pd.factorize(keys)[0], np.intp)


def joined(groups: Indices, links: Indices) -> Indices:
    """Join the groups whose rows share a number in `links`, unless most would be one.

    A blank row, say, may occur in every group. The groups then stay apart, and
    `Splits.scorable` keeps rows with a copy in training from being scored.
    """
    # In a graph with a node for each group and each link, every row is an edge.
    n_groups = groups.max() + 1
    n_nodes = n_groups + links.max() + 1
    edges = (np.ones(len(groups), bool), (groups, n_groups + links))
    _, components = connected_components(
        sparse.csr_matrix(edges, (n_nodes, n_nodes)), directed=False
    )
    result: Indices = pd.factorize(components[groups])[0]

    def rows_outside_the_largest(keys: Indices) -> int:
        return len(keys) - int(np.bincount(keys).max())

    is_usable = rows_outside_the_largest(result) >= rows_outside_the_largest(groups) / 2
    return result if is_usable else groups


def time_borders(time: Floats, n_blocks: int) -> Floats:
    """Return the times at which blocks of about equally many rows meet."""
    known_times = np.sort(time[~np.isnan(time)])
    ranks = np.arange(1, n_blocks) * len(known_times) // n_blocks
    return np.unique(known_times[ranks]) if len(known_times) else known_times


def time_blocks(time: Floats, n_blocks: int = N_BLOCKS) -> Indices:
    """Number blocks of about equally many rows, in order. Equal times share a block."""
    borders = time_borders(time, n_blocks)
    blocks = borders.searchsorted(time, "right")
    is_missing = np.isnan(time)  # Such rows are dealt to the blocks in turn.
    blocks[is_missing] = np.arange(is_missing.sum()) % (len(borders) + 1)
    return blocks


def _blocks_of_groups(time: Floats, groups: Indices, rows: Rows) -> Indices | None:
    """Give each group the block of time of its first row, if groups are short-lived."""
    blocks = _blocks_with_each_class(time, rows)
    if blocks is None or groups.max() + 1 == len(groups):
        return blocks
    first_rows = np.unique(groups, return_index=True)[1]
    group_blocks = blocks[first_rows][groups]
    is_nearby = (abs(blocks - group_blocks) <= 1) | np.isnan(time)
    n_spanned = [
        len(np.unique(group_blocks[class_rows])) for class_rows in rows.by_class
    ]
    n_spanned_ungrouped = [
        len(np.unique(blocks[class_rows])) for class_rows in rows.by_class
    ]
    is_spread = (
        np.array(n_spanned) >= np.minimum(n_spanned_ungrouped, MIN_BLOCKS)
    ).all()
    if is_nearby.mean() < MIN_SHARE_NEARBY or not is_spread:
        return None
    return np.asarray(pd.factorize(group_blocks, sort=True)[0])


def _blocks_with_each_class(time: Floats, rows: Rows) -> Indices | None:
    """Make the blocks finer until each class can be held out in several folds.

    Each row of a tiny class is a block of its own. Otherwise it would make all blocks
    fine or, if it cannot be split, keep its whole block from being held out.
    """
    is_tiny = rows.counts < MIN_BLOCKS
    classes = [rows.by_class[k] for k in np.flatnonzero(~is_tiny)]
    if not classes:
        return None
    n_blocks = N_BLOCKS
    while True:
        blocks = time_blocks(time, n_blocks)
        n_spanned = [len(np.unique(blocks[class_rows])) for class_rows in classes]
        if min(n_spanned) >= MIN_BLOCKS or n_blocks >= len(time):
            break
        n_blocks *= 2
    if min(n_spanned) < 2 or max(n_spanned) < MIN_BLOCKS:
        return None  # Rows that share one instant cannot be split by time.
    is_alone = is_tiny[rows.labels]
    blocks[is_alone] = blocks.max() + 1 + np.arange(is_alone.sum())
    return blocks


def burst_notes(time: Floats, rows: Rows) -> list[str]:
    """Name the first class that is one event in time: folds cannot test on another."""
    blocks = time_blocks(time)
    if blocks.max() < N_BLOCKS // 2:  # There are too few instants to tell.
        return []
    for label, class_rows in zip(rows.classes.tolist(), rows.by_class, strict=True):
        if len(class_rows) >= MIN_BURST and np.ptp(blocks[class_rows]) < 2:
            return [
                f"all rows of class {label!r} fall in one short stretch of time, so "
                "whatever else was unusual then looks like their mark; only a later "
                "event can show what a model finds"
            ]
    return []
