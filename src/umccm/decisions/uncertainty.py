"""How far a rate that was measured on some rows can be trusted."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from umccm.core.arrays import Floats, Indices
from umccm.core.rows import Rows, effective_size

Z_95 = 1.96  # This many standard errors on each side make an interval of 95%.


def wilson(share: Any, n_rows: Any) -> tuple[Floats, Floats]:
    """Return the ends of Wilson's 95% interval, for a share of `n_rows` rows."""
    variance = np.clip(share * (1 - share), 0, 1)  # Rounding may put a share above 1.
    centre = share * n_rows + Z_95**2 / 2
    half_width = Z_95 * np.sqrt(n_rows * variance + Z_95**2 / 4)
    low = (centre - half_width) / (n_rows + Z_95**2)
    high = (centre + half_width) / (n_rows + Z_95**2)
    # Rounding must neither take an end beyond 0 or 1, nor leave the share outside.
    return np.minimum(low.clip(0), share), np.maximum(high.clip(None, 1), share)


def effective_rows(weights: Floats, groups: Indices) -> float:
    """Return how many independent rows these are worth: Kish's effective sample size.

    A group counts as one row that has the weight of all of its rows.
    """
    totals = np.bincount(groups, weights).astype(float)
    return effective_size(totals) if len(totals) else 0.0


class DesignEffects(NamedTuple):
    """For each of some sets of rows, how many of them are worth one independent row."""

    measured: Floats  # at least 1; NaN if all the set's rows are in one bin
    if_alike: Floats  # what it would be if each group's rows shared a bin


def design_effects(
    bins: Indices, groups: Indices, sets: Indices, n_sets: int
) -> DesignEffects:
    """Return how far the groups widen the error of each set's shares of the `bins`.

    That is the cluster-robust variance of the bins' counts, over the variance that
    independent rows would have. A set of one group gets 1: its shares are about that
    group alone, and not about groups like it.
    """
    # A cluster is the rows of one group in one set.
    clusters, keys = pd.factorize(groups * n_sets + sets)
    set_of_cluster = keys % n_sets

    def total(of_clusters: Any) -> Floats:
        return np.asarray(np.bincount(set_of_cluster, of_clusters, n_sets), float)

    sizes = np.bincount(clusters)
    n_rows, n_groups = total(sizes), total(np.ones(len(keys)))
    observed, if_independent = np.zeros((2, n_sets))
    with np.errstate(invalid="ignore", divide="ignore"):  # A set may have no rows.
        for number in np.flatnonzero(np.bincount(bins)):
            counts = np.bincount(clusters, bins == number)
            shares = total(counts) / n_rows
            observed += total((counts - sizes * shares[set_of_cluster]) ** 2)
            if_independent += n_rows * shares * (1 - shares)
        unbiased = observed * n_groups / (n_groups - 1)  # Bessel's correction
        measured = np.maximum(unbiased / if_independent, 1)
        if_alike = total(sizes**2) / n_rows
    measured[n_groups == 1] = if_alike[n_groups == 1] = 1
    return DesignEffects(measured, if_alike)


def class_sizes(rows: Rows) -> Floats:
    """Return (classes, 2): the effective rows of each class, and of all the classes."""
    of_all = effective_rows(rows.weights, rows.groups)
    sizes = [
        (effective_rows(rows.weights[class_rows], rows.groups[class_rows]), of_all)
        for class_rows in rows.by_class
    ]
    return np.array(sizes)


def effective_flagged_rows(flag_rate: Floats, frequency: float, sizes: Any) -> Floats:
    """Return the effective rows that are flagged, on which a precision rests.

    `frequency` is the class's share of the weight; `sizes` is its row of `class_sizes`.
    """
    n_of_class, n_of_all = sizes
    if not n_of_class:
        return np.zeros_like(flag_rate)
    # If the class comes in larger groups than the rest do, its rows set the limit.
    return flag_rate * float(min(n_of_all, n_of_class / frequency))
