"""A quick forest that tells which columns matter and which rows are hard."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse

from umccm.compiled import Floats, Indices, Matrix, Points
from umccm.encoding import batches
from umccm.rows import Rows, dense
from umccm.trees import Trees, extra_trees

N_TREES = 10
MOST_ROWS = 1200  # in all, shared among the classes
MOST_COLUMNS = 200


@dataclass(frozen=True)
class Offer:
    """Rows from which a subset is to be picked, with what the scout learnt of them.

    Subsets, and the `some` of each method, are positions in `pool`.
    """

    X: Matrix
    pool: Indices  # rows of X
    rows: Rows  # the facts of those rows
    targets: Indices  # how many to keep of each class
    columns: Indices  # those that matter
    importances: Floats  # of these columns
    scale: Points  # their factors, in the space where distances are taken
    forest: Trees

    def values(self, some: Indices) -> Points:
        """Return the columns that matter."""
        return dense(self.X, self.pool[some], self.columns)

    def points(self, some: Indices) -> Points:
        """Return the columns that matter, scaled by their importance."""
        return self.values(some) * self.scale

    def doubts(self, some: Indices) -> Floats:
        """Return the share of the scout's trees that put each row in a wrong class."""
        votes = np.empty(len(some))
        for part in batches(len(some), len(self.columns)):
            shares = self.forest(self.values(some[part]), self.rows.n_classes)
            shares[:, 0] = 1 - shares[:, 1:].sum(axis=1)
            votes[part] = shares[np.arange(len(shares)), self.rows.labels[some[part]]]
        return (1 - votes).clip(0, 1)


def scout(
    X: Matrix, pool: Indices, rows: Rows, targets: Indices, rng: Generator
) -> Offer:
    """Fit the scout on a random subset of `X[pool]`, whose facts are `rows`."""
    columns = np.arange(X.shape[1])
    if len(columns) > MOST_COLUMNS:
        wider = rows.draw(max(32, 4 * MOST_ROWS // rows.n_classes), rng)
        columns = _most_telling(X[pool[wider]], rows[wider])
    some = rows.draw(np.minimum(targets, max(32, MOST_ROWS // rows.n_classes)), rng)
    values, seen = dense(X, pool[some], columns), rows[some]
    forest, importances = extra_trees(
        values, seen.labels, seen.balanced_weights(), N_TREES, rng
    )
    # A column's share of the squared distance is about its share of the importance.
    shares = importances + 0.01 / len(columns)
    total = shares @ values.var(axis=0)
    scale = np.sqrt(shares / (total if total > 1e-12 else 1)).astype(np.float32)
    return Offer(X, pool, rows, targets, columns, importances, scale, forest)


def _most_telling(X: Matrix, rows: Rows) -> Indices:
    """Return the columns whose class means differ most, against their spread."""
    weights = rows.balanced_weights().astype(np.float32)
    places = (rows.labels, np.arange(len(rows)))
    by_class = sparse.csr_matrix((weights, places), (rows.n_classes, len(rows)))
    by_class = by_class[rows.counts > 0]
    squares = X.multiply(X) if sparse.issparse(X) else X * X
    means, powers = (
        sparse.csr_matrix(by_class @ part).toarray() for part in (X, squares)
    )
    spread = powers.mean(axis=0) - means.mean(axis=0) ** 2
    scores = means.var(axis=0) / np.maximum(spread, 1e-6)
    return np.sort(np.argsort(-scores, kind="stable")[:MOST_COLUMNS])
