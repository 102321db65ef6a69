"""Test whether the other columns leak a row's unit, and through it the class.

Visits of one patient have the same age and much the same weight. A model recognises the
patient by those, and scores well on further visits, though it fails on new patients. So
a small forest scores each row twice: by trees that saw other rows of its unit, and by
trees that saw none. The *gap* is the difference in ROC AUC.
"""

import numpy as np
from numpy.random import Generator

from umccm.core.arrays import Bits, Floats, Indices, Points
from umccm.core.estimators import unchecked
from umccm.roles.sample import rows_by_value

# The forest is grown only if some other column has at least this likeness.
MIN_LIKENESS = 0.3
# A likeness counts as zero unless it is this many standard errors above zero.
MIN_LIKENESS_EVIDENCE = 5.0

# The forest is grown on this share of a table's rows, within limits.
FOREST_SHARE = 0.25
MIN_FOREST_ROWS = 1500
MAX_FOREST_ROWS = 6000
# Common rows are dropped first, down to this many for each rare row.
COMMON_PER_RARE_ROW = 4
N_TREES = 24
# Each tree leaves out one in this many units, and the same share of the rows of the
# other units.
UNIT_FOLDS = 4
LEAF_ROWS = 3

# A smaller gap is no leak: trees also gain a little from ordinary categories.
MIN_GAP = 0.07
MIN_GAP_EVIDENCE = 2.5  # The gap must also be this many standard errors above zero.
# A gap within this of `MIN_GAP` is measured again on other rows, up to `MAX_DRAWS`
# times in all, so that luck does not decide.
CLOSE_CALL = 0.035
MAX_DRAWS = 3


def likenesses(codes: Indices, others: Points) -> Floats:
    """Return how constant each other column is among rows of one value, from 0 to 1.

    This *likeness* is 1 − (mean rank difference between rows with the same value) ÷
    (that between rows with neighbouring values). Neighbours are the baseline because a
    measurement correlates with other columns too, but then so do its neighbours.
    `codes` ascend with the values, and `others` are ranks.
    """
    order = np.lexsort((np.random.default_rng(0).random(len(codes)), codes))
    in_order = codes[order]
    first = np.flatnonzero(in_order[:-1] == in_order[1:])
    # Skipping as many rows as the value has leads to a row with a higher value.
    beyond = first + np.bincount(codes)[in_order[first]]
    first, beyond = first[beyond < len(order)], beyond[beyond < len(order)]
    shares = np.zeros(others.shape[1])
    if len(first) < 2:
        return shares
    ranks = others[order[first]]
    to_sibling = abs(ranks - others[order[first + 1]])
    to_neighbour = abs(ranks - others[order[beyond]])
    gains = to_neighbour - to_sibling
    errors = gains.std(axis=0) / np.sqrt(len(first))
    is_significant = gains.mean(axis=0) > MIN_LIKENESS_EVIDENCE * errors
    shares[is_significant] = (
        gains.sum(axis=0)[is_significant] / to_neighbour.sum(axis=0)[is_significant]
    )
    return shares


def is_given_away(
    units: Indices, others: Points, is_rare: Bits, n_rows: int, rows_each: int
) -> bool:
    """Whether trees on the other columns do clearly better for units that they saw.

    The rows are a sample from a table of `n_rows`. The trees get at least `rows_each`
    of a unit, if it has them.
    """
    max_rows = int(np.clip(FOREST_SHARE * n_rows, MIN_FOREST_ROWS, MAX_FOREST_ROWS))
    rng, results = np.random.default_rng(0), []
    for _ in range(MAX_DRAWS):
        rows = _forest_rows(units, is_rare, max_rows, rows_each, rng)
        results.append(optimism(units[rows], others[rows], is_rare[rows], rng))
        gap, error = np.mean(results, axis=0)
        if abs(gap - MIN_GAP) > CLOSE_CALL:
            break
    return bool(gap >= MIN_GAP and gap >= MIN_GAP_EVIDENCE * error)


def optimism(
    units: Indices, others: Points, is_rare: Bits, rng: Generator
) -> tuple[float, float]:
    """Return the ROC AUC for known units less that for new ones, and its error."""
    units = np.unique(units, return_inverse=True)[1]
    if is_rare.all() or not is_rare.any():
        return 0.0, 0.0
    as_known, as_new = _held_out_scores(units, others, is_rare, rng)
    gaps = _pairs_won(as_known, is_rare) - _pairs_won(as_new, is_rare)
    gap = gaps[is_rare].mean()
    # DeLong's variance, with the rows of a unit taken together.
    class_sizes = np.where(is_rare, is_rare.sum(), (~is_rare).sum())
    by_unit = np.bincount(units, (gaps - gap) / class_sizes)
    return float(gap), float(np.sqrt(by_unit @ by_unit))


def _forest_rows(
    units: Indices, is_rare: Bits, max_rows: int, rows_each: int, rng: Generator
) -> Indices:
    """Return at most about `max_rows` rows, with enough rare ones."""
    n_rare = np.count_nonzero(is_rare)
    n_common_wanted = max(COMMON_PER_RARE_ROW * n_rare, max_rows - n_rare)
    is_kept = is_rare | (rng.random(len(units)) * (~is_rare).sum() < n_common_wanted)
    return rows_by_value(np.where(is_kept, units, -1), max_rows, rows_each, rng)


def _held_out_scores(
    units: Indices, X: Points, is_rare: Bits, rng: Generator
) -> tuple[Floats, Floats]:
    """Return each row's score by trees that saw its unit, and by trees that did not.

    No tree scores a row that it was trained on. The same trees give both scores, so
    that neither has the advantage of more rows to learn from.
    """
    from sklearn.tree import ExtraTreeRegressor  # Predicting never imports it.

    state = np.random.RandomState(rng.integers(2**32))
    tree = ExtraTreeRegressor(
        max_features=None, min_samples_leaf=LEAF_ROWS, random_state=state
    )
    y = is_rare.astype(float)
    as_known, as_new = np.zeros((2, len(units)))
    for number in range(N_TREES):
        if (turn := number % UNIT_FOLDS) == 0:
            unit_folds = rng.permutation(units.max() + 1)[units] % UNIT_FOLDS
            # In one of the other turns, each row is left out while its unit is not.
            row_turns = (
                unit_folds + rng.integers(1, UNIT_FOLDS, len(units))
            ) % UNIT_FOLDS
        is_new = unit_folds == turn
        is_known = row_turns == turn
        train = np.flatnonzero(~is_new & ~is_known)
        with unchecked():
            tree.fit(X[train], y[train], check_input=False)
        # A tree that happened to get many rare rows must not lift those that it scores.
        scores = tree.tree_.predict(X).ravel() - y[train].mean()
        as_known += scores * is_known
        as_new += scores * is_new
    return as_known, as_new


def _pairs_won(scores: Floats, is_rare: Bits) -> Floats:
    """Return, for each row, the share of its pairs across classes that rank right.

    Its mean over either class is the ROC AUC.
    """
    rare, common = np.sort(scores[is_rare]), np.sort(scores[~is_rare])

    def share_below(sorted_scores: Floats) -> Floats:
        n_below = sorted_scores.searchsorted(scores) + sorted_scores.searchsorted(
            scores, "right"
        )
        return np.asarray(n_below / (2 * len(sorted_scores)))  # A tie counts as half.

    return np.where(is_rare, share_below(common), 1 - share_below(rare))
