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

# The forest is small, since it only guides the search.
N_TREES = 10
SHARE_TRIED = 0.5  # Each split tries this share of the columns.
SCOUTED_ROWS = 1200  # It is fitted on this many rows, divided equally among classes.
# With many classes, each still gets this many rows, as long as the total stays within
# MAX_ROWS. A wide table's columns are screened on MAX_ROWS rows too.
MIN_OF_A_CLASS = 32
MAX_ROWS = 4 * SCOUTED_ROWS
# Classes beyond this many are merged, since each node holds a value for each class.
MAX_SCOUTED_CLASSES = 32
MAX_COLUMNS = 500  # A wider table is first screened down to this many columns.

# This much importance is divided among all columns, so that none gets a weight of 0.
MIN_IMPORTANCE = 0.01
_NO_SPREAD = 1e-12  # With less variance than this, all the rows are one point.
# Screening divides by at least this variance, so that a constant column scores 0.
_MIN_VARIANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class CandidatePool:
    """Rows from which a subset is to be picked, with what the scout learnt of them.

    Subsets, and each method's `some`, are positions within the pool and not in `X`.
    """

    X: Matrix
    positions: Indices  # rows of X
    rows: Rows  # their labels, weights and groups
    targets: Indices  # how many to keep of each class
    columns: Indices  # the columns of X that passed the screening
    importances: Floats  # of these columns
    scale: Points  # the factor by which each of them is multiplied in a distance
    near: Indices  # the positions in `columns` of those that distances use
    forest: Trees
    directions: Floats | None = None  # the monotone constraint on each of the columns

    def values(self, some: Indices) -> Points:
        """Return rows of the pool, in its `columns` only."""
        return dense(self.X, self.positions[some], self.columns)

    def points(self, some: Indices) -> Points:
        """Return rows of the pool, scaled for the search's distances.

        The square root of `scale` weighs the columns more evenly, since a subset has to
        suit any learner.
        """
        values = dense(self.X, self.positions[some], self.columns[self.near])
        return values * np.sqrt(self.scale[self.near])

    def error_rate(self, some: Indices) -> Floats:
        """Return the share of the scout's trees that put each row in a wrong class."""
        labels = _merged(self.rows.labels[some])
        n_classes = min(self.rows.n_classes, MAX_SCOUTED_CLASSES)
        right_votes = np.empty(len(some))
        for batch in blocks(len(some)):
            true_classes = labels[batch]
            votes = np.empty((n_classes, len(true_classes)), np.float32)
            self.forest(block(self.X, self.positions[some[batch]], self.columns), votes)
            # With two classes, the trees give only the second class's votes.
            votes[0] = 1 - votes[1:].sum(axis=0)
            right_votes[batch] = votes[true_classes, np.arange(len(true_classes))]
        return (1 - right_votes).clip(0, 1)

    def credits(self, positions: Indices, labels: Indices, weights: Floats) -> Floats:
        """Return the importance of each of `columns`, measured on held-out rows.

        It is how much the forest's splits on the column raise the probability of the
        true class, summed over the rows with `weights`. `positions` are rows of `X`,
        outside the pool. The classifier's `feature_importances_` are made from these.
        """
        n_classes = min(self.rows.n_classes, MAX_SCOUTED_CLASSES)
        is_true_class = _merged(labels)[:, None] == np.arange(n_classes)
        # Raising the true class's probability is a gain, and raising another's a loss.
        directions = is_true_class - 1 / n_classes
        values = block(self.X, positions, self.columns)
        return self.forest.credit(values, directions * weights[:, None])


def _merged(labels: Indices) -> Indices:
    """Return the classes as the forest knows them: at most `MAX_SCOUTED_CLASSES`."""
    return labels % MAX_SCOUTED_CLASSES


def scout(
    X: Matrix,
    positions: Indices,
    rows: Rows,
    targets: Indices,
    rng: Generator,
    directions: Floats | None = None,
    n_trees: int = N_TREES,
) -> CandidatePool:
    """Fit the scout on a random subset of `X[positions]`, which `rows` describes.

    Under monotone constraints, `directions` has 1, -1 or 0 for each column, as LightGBM
    takes them. NaN marks a column that would break them: it is left out of the pool.
    """
    columns = np.arange(X.shape[1])
    if len(columns) > MAX_COLUMNS:
        screening_rows = rows.draw_in_all(MAX_ROWS, rng)
        columns = _most_informative(X[positions[screening_rows]], rows[screening_rows])
    if directions is not None:
        columns = columns[~np.isnan(directions[columns])]
        directions = directions[columns]

    least_per_class = min(MIN_OF_A_CLASS, MAX_ROWS // rows.n_classes)
    per_class = max(SCOUTED_ROWS // rows.n_classes, least_per_class)
    drawn = rows.draw(np.minimum(targets, per_class), rng)
    values = dense(X, positions[drawn], columns)
    sample = rows[drawn]
    forest, importances = extra_trees(
        values,
        _merged(sample.labels),
        sample.balanced_weights(),
        n_trees=n_trees,
        max_features=SHARE_TRIED,
        min_rows=1,
        rng=rng,
        directions=directions,
    )

    # A column's share of the squared distance is about its share of the importance.
    shares = importances + MIN_IMPORTANCE / len(columns)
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
    """Return the columns that differ most between classes, relative to their spread.

    Such a test misses interactions. So if only a few columns are dense (mostly
    nonzero), as measurements among one-hot columns are, those are all kept.
    """
    squares = X.multiply(X) if sparse.issparse(X) else X * X
    means = _class_means(X, rows)
    mean_squares = _class_means(squares, rows)
    deviations = np.sqrt(np.maximum(mean_squares - means**2, 0))
    is_dense = np.ravel((X != 0).sum(axis=0)) > len(rows) / 2

    # An indicator's deviation follows from its mean, and so would add nothing.
    between_variance = means.var(axis=0) + is_dense * deviations.var(axis=0)
    total_variance = mean_squares.mean(axis=0) - means.mean(axis=0) ** 2
    scores = between_variance / np.maximum(total_variance, _MIN_VARIANCE)
    if is_dense.sum() <= MAX_COLUMNS / 2:
        scores[is_dense] = np.inf
    return leading(scores, MAX_COLUMNS)


def _class_means(X: Matrix, rows: Rows) -> Points:
    """Return the columns' weighted means, for each class that has rows."""
    weights = rows.balanced_weights().astype(np.float32)
    cells = (rows.labels, np.arange(len(rows)))
    averaging = sparse.csr_matrix((weights, cells), (rows.n_classes, len(rows)))
    means = averaging[rows.counts > 0] @ X
    return np.asarray(means.toarray() if sparse.issparse(means) else means)
