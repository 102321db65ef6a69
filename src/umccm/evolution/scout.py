"""A quick forest that tells which columns matter and which rows are hard."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse

from umccm.core.arrays import Floats, Indices, Matrix, Points
from umccm.core.distances import MAX_DISTANCE_COLUMNS
from umccm.core.matrices import block, blocks, dense, leading
from umccm.core.rows import Rows
from umccm.core.trees import Trees, extra_trees

N_TREES, SHARE_TRIED = 10, 0.5
SCOUTED_ROWS = 1200  # in all, shared among the classes
LEAST_OF_A_CLASS = 32  # rows, while that stays within WIDER_ROWS
WIDER_ROWS = 4 * SCOUTED_ROWS  # from which a wide table's columns are chosen
LEAST_IMPORTANCE = 0.01  # shared among all columns, so that none has a scale of zero
MOST_CLASSES = 32  # More are merged, since each node holds a value for each.
MOST_COLUMNS = 500


@dataclass(frozen=True)
class CandidatePool:
    """Rows from which a subset is to be picked, with what the scout learnt of them.

    Subsets, and the `some` of each method, count from the pool's first row.
    """

    X: Matrix
    positions: Indices  # rows of X
    rows: Rows  # the facts of those rows
    targets: Indices  # how many to keep of each class
    columns: Indices  # those that matter
    importances: Floats  # of these columns
    scale: Points  # their factors in distances
    near: Indices  # positions among them of those that enter distances
    forest: Trees

    def values(self, some: Indices) -> Points:
        """Return the columns that matter."""
        return dense(self.X, self.positions[some], self.columns)

    def points(self, some: Indices) -> Points:
        """Return the rows in the space of the search.

        It weighs the columns more evenly than `scale` does, since a subset has to serve
        any learner.
        """
        values = dense(self.X, self.positions[some], self.columns[self.near])
        return values * np.sqrt(self.scale[self.near])

    def error_rate(self, some: Indices) -> Floats:
        """Return the share of the scout's trees that put each row in a wrong class."""
        votes, labels = np.empty(len(some)), self.rows.labels[some] % MOST_CLASSES
        n_classes = min(self.rows.n_classes, MOST_CLASSES)
        for run in blocks(len(some)):
            own = labels[run]
            shares = np.empty((n_classes, len(own)), np.float32)
            self.forest(block(self.X, self.positions[some[run]], self.columns), shares)
            shares[0] = 1 - shares[1:].sum(axis=0)
            votes[run] = shares[own, np.arange(len(own))]
        return (1 - votes).clip(0, 1)

    def credits(self, positions: Indices, labels: Indices, weights: Floats) -> Floats:
        """Credit each column by what the scout's splits on it do for rows of X."""
        n_classes = min(self.rows.n_classes, MOST_CLASSES)
        wanted = (labels[:, None] % n_classes == np.arange(n_classes)) - 1 / n_classes
        values = block(self.X, positions, self.columns)
        return self.forest.credit(values, wanted * weights[:, None])


def scout(
    X: Matrix, positions: Indices, rows: Rows, targets: Indices, rng: Generator
) -> CandidatePool:
    """Fit the scout on a random subset of `X[positions]`, whose facts are `rows`."""
    columns = np.arange(X.shape[1])
    if len(columns) > MOST_COLUMNS:
        wider = rows.draw_in_all(WIDER_ROWS, rng)
        columns = _most_informative(X[positions[wider]], rows[wider])
    least = min(LEAST_OF_A_CLASS, WIDER_ROWS // rows.n_classes)
    each = max(SCOUTED_ROWS // rows.n_classes, least)
    some = rows.draw(np.minimum(targets, each), rng)
    values, seen = dense(X, positions[some], columns), rows[some]
    forest, importances = extra_trees(
        values,
        seen.labels % MOST_CLASSES,
        seen.balanced_weights(),
        N_TREES,
        SHARE_TRIED,
        1,
        rng,
    )
    # A column's share of the squared distance is about its share of the importance.
    shares = importances + LEAST_IMPORTANCE / len(columns)
    near = leading(shares, MAX_DISTANCE_COLUMNS)
    total = shares[near] @ values[:, near].var(axis=0)
    scale = np.sqrt(shares / (total if total > 1e-12 else 1)).astype(np.float32)
    return CandidatePool(
        X, positions, rows, targets, columns, importances, scale, near, forest
    )


def _most_informative(X: Matrix, rows: Rows) -> Indices:
    """Return the columns that differ most between the classes, against their spread.

    Such a test misses interactions. So if only some columns are mostly filled, as
    measurements among indicators are, those are all kept.
    """
    weights = rows.balanced_weights().astype(np.float32)
    places = (rows.labels, np.arange(len(rows)))
    by_class = sparse.csr_matrix((weights, places), (rows.n_classes, len(rows)))
    by_class = by_class[rows.counts > 0]
    squares = X.multiply(X) if sparse.issparse(X) else X * X
    means, powers = (
        sparse.csr_matrix(by_class @ part).toarray() for part in (X, squares)
    )
    is_filled = np.ravel((X != 0).sum(axis=0)) > len(rows) / 2
    spreads = np.sqrt(np.maximum(powers - means**2, 0))
    differences = means.var(axis=0) + is_filled * spreads.var(axis=0)
    variances = powers.mean(axis=0) - means.mean(axis=0) ** 2
    scores = differences / np.maximum(variances, 1e-6)
    if is_filled.sum() <= MOST_COLUMNS / 2:
        scores[is_filled] = np.inf
    return leading(scores, MOST_COLUMNS)
