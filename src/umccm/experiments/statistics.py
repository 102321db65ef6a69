"""Ranks and tests, after Demšar (2006), "Statistical comparisons of classifiers".

A table has a row for each data set and a column for each method, and higher is better.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

LEVEL = 0.05


def settle(values: Any) -> Any:
    """Round off the error of summing, so that equal scores tie."""
    return np.round(values, 12)


def ranks(table: pd.DataFrame) -> pd.DataFrame:
    """Rank the methods on each data set; the best is 1, and ties share their ranks."""
    return settle(table).rank(axis=1, ascending=False)


def friedman(table: pd.DataFrame) -> tuple[float, float]:
    """Friedman's statistic, corrected for ties, and its p-value.

    Both are NaN with fewer than three methods or two data sets.
    """
    if table.shape[1] < 3 or len(table) < 2:
        return np.nan, np.nan
    ranked = ranks(table).to_numpy()
    if not np.ptp(ranked):
        return 0.0, 1.0
    statistic, p_value = stats.friedmanchisquare(*ranked.T)
    return float(statistic), float(p_value)


def critical_difference(n_datasets: int, n_methods: int) -> float:
    """The least gap between two mean ranks that Nemenyi's test calls significant."""
    q = stats.studentized_range.isf(LEVEL, n_methods, np.inf)
    return float(q * np.sqrt(n_methods * (n_methods + 1) / (12 * n_datasets)))


def wilcoxon(differences: ArrayLike) -> float:
    """Two-sided signed-ranks p-value; the two sides share the ranks of zeros."""
    differences = settle(differences)
    if not np.any(differences):
        return 1.0
    return float(stats.wilcoxon(differences, zero_method="zsplit").pvalue)


def corrected_t_test(differences: ArrayLike, test_to_train: float) -> float:
    """Two-sided p-value of Nadeau and Bengio's test for folds that overlap."""
    values = np.asarray(settle(differences))
    if len(values) < 2:
        return np.nan
    if not np.ptp(values):
        return 0.0 if values.any() else 1.0
    error = np.sqrt(values.var(ddof=1) * (1 / len(values) + test_to_train))
    return float(2 * stats.t.sf(abs(values.mean()) / error, len(values) - 1))


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's step-down correction. A test that could not be made does not count."""
    ordered = p_values.dropna().sort_values()
    scaled = ordered * np.arange(len(ordered), 0, -1)
    return scaled.cummax().clip(upper=1).reindex(p_values.index)
