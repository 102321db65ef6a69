"""Random draws of rows: weighted samples, and folds that keep groups whole."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from umccm.core.arrays import Floats, Indices
from umccm.core.rows import Rows

N_THRESHOLD_STEPS = 7  # of the iteration in `inclusion_threshold`
MAX_THRESHOLD_ROWS = 20_000  # It looks at this many rows at most, evenly spaced.
N_DEALS = 10  # The most shuffles that are tried, to get each class into two folds.
NO_FOLD = -1  # Such rows are always trained on, and never scored.


def sampling_keys(draw_weight: Floats, rng: Generator) -> Floats:
    """Return keys whose k lowest are a weighted draw without replacement.

    This is the method of Efraimidis and Spirakis (2006).
    """
    return rng.standard_exponential(draw_weight.shape) / draw_weight


def inclusion_probabilities(draw_weight: Floats, count: int) -> Floats:
    """Return each row's approximate chance to be among `count` that are drawn."""
    return np.asarray(-np.expm1(-inclusion_threshold(draw_weight, count) * draw_weight))


def inclusion_threshold(draw_weight: Floats, count: int) -> float:
    """Return the sampling key below which about `count` rows fall.

    A row's sampling key is below t with the chance 1 − exp(−t × weight). We iterate
    towards the threshold t at which those chances add up to `count`.
    """
    total = draw_weight.sum()
    sample = draw_weight[:: math.ceil(len(draw_weight) / MAX_THRESHOLD_ROWS)]
    count_in_sample = count * (sample.sum() / total)
    threshold = count / total
    for _ in range(N_THRESHOLD_STEPS):
        chances = -np.expm1(-threshold * sample)
        threshold *= count_in_sample / chances.sum()
    return float(threshold)


def cross_fitting_folds(rows: Rows, n_folds: int, rng: Generator) -> Indices:
    """Return each row's fold. Groups stay whole, and folds are stratified by class.

    A class that lands in a single fold, such as one row or one group, cannot be both
    learnt and tested. Its groups get `NO_FOLD`.
    """
    stratum_of_group = _rarest_class_ranks(rows)
    n_groups = len(stratum_of_group)
    groups_by_class = [rows.groups[each] for each in rows.by_class if len(each)]
    fold_of_group = np.empty(n_groups, np.intp)
    for _ in range(N_DEALS):
        # Assign groups to folds round-robin, one shuffled class after another.
        shuffled = rng.permutation(n_groups)
        order = shuffled[stratum_of_group[shuffled].argsort(kind="stable")]
        fold_of_group[order] = np.arange(n_groups) % n_folds

        # Where groups mix classes, a class's groups may share one fold by bad luck.
        # Another shuffle can mend that, unless the class has just one group.
        unsplit = [each for each in groups_by_class if _all_equal(fold_of_group[each])]
        if all(_all_equal(groups) for groups in unsplit):
            break
    for groups in unsplit:
        fold_of_group[groups] = NO_FOLD
    return fold_of_group[rows.groups]


def _rarest_class_ranks(rows: Rows) -> NDArray[np.uint16]:
    """Return for each group the rank by size, from 0, of the smallest class in it."""
    # NumPy sorts 16-bit integers in linear time.
    rank_of_class = rows.counts.argsort(kind="stable").argsort().astype(np.uint16)
    ranks = np.full(rows.groups.max() + 1, rows.n_classes, np.uint16)
    np.minimum.at(ranks, rows.groups, rank_of_class[rows.labels])
    return ranks


def _all_equal(values: Indices) -> bool:
    return bool(values.min() == values.max())
