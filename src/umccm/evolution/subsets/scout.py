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

# The forest. It is small, since each member of a committee fits its own.
N_TREES = 10
SHARE_TRIED = 0.5  # of the columns, at each split
SCOUTED_ROWS = 1200  # in all, shared among the classes
LEAST_OF_A_CLASS = 32  # rows, while that stays within MOST_ROWS
MOST_ROWS = 4 * SCOUTED_ROWS  # also those on which a wide table's columns are screened
MOST_CLASSES = 32  # More are merged, since each node holds a value for each.
MOST_COLUMNS = 500

LEAST_IMPORTANCE = 0.01  # shared among all columns, so that none has a scale of zero
_NO_SPREAD = 1e-12  # With less variance than this, all the rows are one point.
_LEAST_VARIANCE = 1e-6  # of a screened column, so that a constant one scores 0


@dataclass(frozen=True, kw_only=True)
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
    directions: Floats | None = None  # the monotone constraint on each of the columns

    def values(self, some: Indices) -> Points:
        """Return rows of the pool, in the columns that matter."""
        return dense(self.X, self.positions[some], self.columns)

    def points(self, some: Indices) -> Points:
        """Return rows of the pool, in the space of the search.

        It weighs the columns more evenly than `scale` does, since a subset has to serve
        any learner.
        """
        values = dense(self.X, self.positions[some], self.columns[self.near])
        return values * np.sqrt(self.scale[self.near])

    def error_rate(self, some: Indices) -> Floats:
        """Return the share of the scout's trees that put each row in a wrong class."""
        labels = _merged(self.rows.labels[some])
        n_classes = min(self.rows.n_classes, MOST_CLASSES)
        right_votes = np.empty(len(some))
        for run in blocks(len(some)):
            own = labels[run]
            votes = np.empty((n_classes, len(own)), np.float32)
            self.forest(block(self.X, self.positions[some[run]], self.columns), votes)
            votes[0] = 1 - votes[1:].sum(axis=0)  # Of two, trees fill only the second.
            right_votes[run] = votes[own, np.arange(len(own))]
        return (1 - right_votes).clip(0, 1)

    def credits(self, positions: Indices, labels: Indices, weights: Floats) -> Floats:
        """Credit each column by what the scout's splits on it do for rows of X."""
        n_classes = min(self.rows.n_classes, MOST_CLASSES)
        is_own_class = _merged(labels)[:, None] == np.arange(n_classes)
        # A split earns by raising a row's own class, and pays for raising another.
        wanted = is_own_class - 1 / n_classes
        values = block(self.X, positions, self.columns)
        return self.forest.credit(values, wanted * weights[:, None])


def _merged(labels: Indices) -> Indices:
    """Return the classes as the forest knows them: at most `MOST_CLASSES`."""
    return labels % MOST_CLASSES


def scout(
    X: Matrix,
    positions: Indices,
    rows: Rows,
    targets: Indices,
    rng: Generator,
    directions: Floats | None = None,
) -> CandidatePool:
    """Fit the scout on a random subset of `X[positions]`, whose facts are `rows`.

    Under monotone constraints, `directions` has 1, -1 or 0 for each column, as LightGBM
    takes them. A column with NaN cannot keep them, and stays out of the pool.
    """
    columns = np.arange(X.shape[1])
    if len(columns) > MOST_COLUMNS:
        screened = rows.draw_in_all(MOST_ROWS, rng)
        columns = _most_informative(X[positions[screened]], rows[screened])
    if directions is not None:
        columns = columns[~np.isnan(directions[columns])]
        directions = directions[columns]

    least_per_class = min(LEAST_OF_A_CLASS, MOST_ROWS // rows.n_classes)
    per_class = max(SCOUTED_ROWS // rows.n_classes, least_per_class)
    drawn = rows.draw(np.minimum(targets, per_class), rng)
    values = dense(X, positions[drawn], columns)
    seen = rows[drawn]
    forest, importances = extra_trees(
        values,
        _merged(seen.labels),
        seen.balanced_weights(),
        n_trees=N_TREES,
        max_features=SHARE_TRIED,
        least_rows=1,
        rng=rng,
        directions=directions,
    )

    # A column's share of the squared distance is about its share of the importance.
    shares = importances + LEAST_IMPORTANCE / len(columns)
    near = leading(shares, MAX_DISTANCE_COLUMNS)
    variance = shares[near] @ values[:, near].var(axis=0)
    if variance > _NO_SPREAD:
        shares = shares / variance  # The scaled rows then have a variance of 1 in all.
    return CandidatePool(
        X=X,
        positions=positions,
        rows=rows,
        targets=targets,
        columns=columns,
        importances=importances,
        scale=np.sqrt(shares).astype(np.float32),
        near=near,
        forest=forest,
        directions=directions,
    )


def _most_informative(X: Matrix, rows: Rows) -> Indices:
    """Return the columns that differ most between the classes, against their spread.

    Such a test misses interactions. So if only some columns are mostly filled, as
    measurements among indicators are, those are all kept.
    """
    squares = X.multiply(X) if sparse.issparse(X) else X * X
    means = _class_means(X, rows)
    mean_squares = _class_means(squares, rows)
    deviations = np.sqrt(np.maximum(mean_squares - means**2, 0))
    is_filled = np.ravel((X != 0).sum(axis=0)) > len(rows) / 2

    # An indicator's deviation follows from its mean, and so would add nothing.
    between_classes = means.var(axis=0) + is_filled * deviations.var(axis=0)
    overall = mean_squares.mean(axis=0) - means.mean(axis=0) ** 2
    scores = between_classes / np.maximum(overall, _LEAST_VARIANCE)
    if is_filled.sum() <= MOST_COLUMNS / 2:
        scores[is_filled] = np.inf
    return leading(scores, MOST_COLUMNS)


def _class_means(X: Matrix, rows: Rows) -> Points:
    """Return the columns' weighted means, for each class that has rows."""
    weights = rows.balanced_weights().astype(np.float32)
    cells = (rows.labels, np.arange(len(rows)))
    averaging = sparse.csr_matrix((weights, cells), (rows.n_classes, len(rows)))
    means = averaging[rows.counts > 0] @ X
    return np.asarray(means.toarray() if sparse.issparse(means) else means)
