"""Statistical tests on one column's values, to tell IDs from measurements."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtr, pdtr

from umccm.core.arrays import Bits, Floats, Indices
from umccm.core.labels import MAX_CLASSES, rare_mask

FEW_VALUES = 8  # A pattern is looked for only among at least this many distinct values.
# A column with more distinct values than this may hold IDs, not ordinary categories.
MANY_VALUES = 20
# A unit such as a patient is expected to have at most this many rows.
FEW_ROWS_EACH = 20
# A rule about "all" rows must hold for this share of them, as real tables have typos.
NEARLY_ALL = 0.9
# IDs may have up to this `unevenness`, as a numbering has gaps and early subjects often
# have more rows. A measurement's peak or tail gives more.
UNEVEN_NUMBERING = 0.15

# Values follow the time if their correlation with it is at least this.
_FOLLOWING = 0.9
# A histogram is smooth if its neighbouring bars have at least this correlation.
_SMOOTH = 0.8
# A number whose ROC AUC for some class is above this is taken for a measurement.
_PREDICTIVE_AUC = 0.65
# A lack of ties is evidence of IDs only if chance would give at least this many ties.
_MIN_EXPECTED_TIES = 8
# IDs may have 1 in this many of the ties that chance would give, from duplicated rows.
_CHANCE_TIES_PER_TIE = 10
# Ties are predicted from this share of the steps between values: the smallest, as ties
# arise where the values are densest.
_DENSEST_SHARE = 0.25
# Row counts are equal if they vary less than this share of chance's variance, and the
# difference is significant at this level.
_MAX_DISPERSION = 0.5
_MAX_P_VALUE = 1e-4
# A value has "one rare row" if rare rows have at most this share of the rare siblings
# that chance would give: two people may share a name. The p-value is lax, as a column
# that passes says nothing of the class, and is no loss.
_MAX_RARE_SIBLINGS = 0.5
_RARE_SIBLINGS_P_VALUE = 0.01
# A study has at most this many visits for each row of the unit that has the most rows.
_MAX_VISITS_PER_ROW = 2
# Classes lie in blocks if the class changes less than this share as often as by chance.
_BLOCKS_SHARE = 1 / 3
# This many labels of each class may be outside their block. The evidence must then be
# stronger.
_CORRECTED_LABELS = 2
_CORRECTED_BLOCKS_SHARE = 0.1
# To test for sorting, each row is compared with the one this share of the table later,
# as nearer rows may well be out of order. This share of the comparisons must agree.
_LAG_SHARE = 0.05
_SORTED_SHARE = 0.95

Codes = NDArray[np.integer[Any]]  # one for each distinct value, or for each class


def sizes_of(codes: Codes) -> Indices:
    """Return the number of rows of each value that occurs. Code -1 is no value."""
    sizes = np.bincount(codes[codes >= 0])
    return sizes[sizes > 0]


def is_near_unique(sizes: Indices) -> bool:
    """Whether nearly every row has a unique value, and no value is common."""
    return bool(len(sizes) >= NEARLY_ALL * sizes.sum() and sizes.max() <= FEW_ROWS_EACH)


def are_equally_many(sizes: Indices) -> bool:
    """Whether the values' row counts are more equal than chance would make them.

    So they are in a study that sees each subject equally often. Drawn at random, the
    rows beyond each value's first would vary as much as their mean (Poisson).
    """
    dispersion = sizes.var() / (sizes.mean() - 1)
    p_value = chdtr(len(sizes) - 1, dispersion * len(sizes))
    return bool(dispersion < _MAX_DISPERSION and p_value < _MAX_P_VALUE)


def has_histogram_shape(sizes: Indices) -> bool:
    """Whether neighbouring values have about as many rows, rising to a peak.

    That holds for a count. It does not for IDs: one patient's number of visits says
    nothing of the next patient's.
    """
    logs = np.log(sizes)
    if not (np.ptp(logs[:-1]) and np.ptp(logs[1:])):
        return False
    return bool(np.corrcoef(logs[:-1], logs[1:])[0, 1] >= _SMOOTH)


def has_too_few_ties(values: Floats) -> bool:
    """Whether whole numbers have too few ties to be measurements, and so are IDs.

    As in the birthday problem, measurements tie by chance long before their range is
    full. IDs do not, though a few ties are tolerated for rows that were entered twice.
    """
    distinct = np.unique(values.clip(-1e18, 1e18))  # So the steps fit into integers.
    n_ties = len(values) - len(distinct)
    if len(distinct) < FEW_VALUES or len(distinct) < NEARLY_ALL * len(values):
        return False
    steps = np.diff(distinct).astype(np.int64)
    steps //= np.gcd.reduce(steps)  # 10, 20, 30 are as crowded as 1, 2, 3.
    if steps.max() == 1:
        return True
    # Two random integers differ by 0 in one way, and by 1 to k in 2k ways (up or down).
    # So for every 2k steps of at most k, chance gives one tie.
    k = np.quantile(steps, _DENSEST_SHARE, method="lower")
    expected_ties = np.count_nonzero(steps <= k) / (2 * k)
    has_few_ties = n_ties <= expected_ties / _CHANCE_TIES_PER_TIE
    return bool(expected_ties >= _MIN_EXPECTED_TIES and has_few_ties)


def n_pairs(codes: Codes) -> int:
    """Count the pairs of rows that share a code."""
    sizes = np.bincount(codes)
    return int(sizes @ (sizes - 1)) // 2


def one_rare_row_each(codes: Codes, is_rare: Bits) -> bool:
    """Whether a value seldom has two rare rows, as a customer cancels only once."""
    n_siblings = np.bincount(codes)[codes] - 1
    is_judged = is_rare & (n_siblings > 0)
    if not is_judged.any():
        return False
    rate = is_rare[n_siblings > 0].mean()
    n_siblings = n_siblings[is_judged]
    n_rare_siblings = np.bincount(codes, is_rare)[codes[is_judged]] - 1
    # A count of pairs alone would mislead: a measurement's commonest value has most of
    # them, and may be safe. So each rare row also counts once, with its siblings' rate.
    are_few = np.mean(n_rare_siblings / n_siblings) <= _MAX_RARE_SIBLINGS * rate
    n_rare_pairs, n_by_chance = n_rare_siblings.sum() / 2, rate * n_siblings.sum() / 2
    is_significant = pdtr(n_rare_pairs, n_by_chance) < _RARE_SIBLINGS_P_VALUE
    return bool(are_few and is_significant and n_by_chance >= _MIN_EXPECTED_TIES)


def one_row_each_visit(codes: Codes, visits: Codes) -> bool:
    """Whether a value has at most one row in each of `visits`, as in a panel study.

    Rows that share a measurement would often share their visit too, by chance.
    """
    n_visits = visits.max() + 1
    if n_visits > _MAX_VISITS_PER_ROW * np.bincount(codes).max():
        return False  # No value is seen in most of them: they are no rounds of a study.
    share_in_one_visit = np.sum((np.bincount(visits) / len(visits)) ** 2)
    cells = pd.factorize(codes.astype(np.int64) * n_visits + visits)[0]
    n_ties, expected_ties = n_pairs(cells), n_pairs(codes) * share_in_one_visit
    has_few_ties = n_ties <= expected_ties / _CHANCE_TIES_PER_TIE
    return bool(expected_ties >= _MIN_EXPECTED_TIES and has_few_ties)


def unevenness(values: Floats) -> float:
    """Return the Kolmogorov-Smirnov distance from a uniform distribution."""
    n_outliers = len(values) // 100  # at each end; one would stretch the range
    values = np.sort(values)[n_outliers : len(values) - n_outliers]
    shares_of_range = (values - values[0]) / max(np.ptp(values), 1)
    return float(abs(shares_of_range - np.linspace(0, 1, len(values))).max())


def is_even(values: Floats, tolerated: float = 0.03) -> bool:
    """Whether values are uniform over their range, with no peak or tail.

    In a long column even a slight deviation is significant, so an `unevenness` of up to
    `tolerated` always passes.
    """
    by_chance = 1.6 / len(values) ** 0.5  # The critical value at the 1% level.
    return unevenness(values) < max(by_chance, tolerated)


def of_commonest_class(values: Floats, labels: Codes) -> Floats:
    """Return the values in the rows of the commonest class."""
    return np.asarray(values[~rare_mask(labels)])


def one_class_each(codes: Codes, labels: Codes) -> bool:
    """Whether the rarer classes' rows share their values with their own class only."""
    rare = np.flatnonzero(rare_mask(labels))
    pairs = pd.factorize(codes[rare].astype(np.int64) * MAX_CLASSES + labels[rare])[0]
    # For each rare row: the other rows with its value, and those of its class too.
    n_others = np.bincount(codes)[codes[rare]] - 1
    n_alike = np.bincount(pairs)[pairs] - 1
    shares_alike = n_alike[n_others > 0] / n_others[n_others > 0]
    can_tell = len(shares_alike) >= max(FEW_VALUES, len(rare)) / 2
    return can_tell and bool(shares_alike.mean() >= NEARLY_ALL)


def class_changes(values: Floats, labels: Codes) -> int:
    """Count the changes of class along the sorted values."""
    return int(np.count_nonzero(np.diff(labels[np.argsort(values)])))


def in_class_blocks(values: Floats, labels: Codes) -> bool:
    """Whether each class has a range of the values to itself."""
    counts, n_changes = np.bincount(labels), class_changes(values, labels)
    by_chance = len(labels) - (counts @ counts) / len(labels)
    if n_changes < len(counts):
        return bool(0 < n_changes < _BLOCKS_SHARE * by_chance)
    # A label that was corrected after the numbering adds two changes.
    are_few = n_changes <= 2 * _CORRECTED_LABELS * len(counts)
    return bool(are_few and n_changes < _CORRECTED_BLOCKS_SHARE * by_chance)


def ranks_a_class(values: Floats, labels: Codes) -> bool:
    """Whether the values rank some class significantly high or low, by ROC AUC."""
    ranks = pd.Series(values).rank(pct=True).groupby(labels).agg(["mean", "count"])
    share_of_others = 1 - ranks["count"] / ranks["count"].sum()
    auc_above_half = ((ranks["mean"] - 0.5) / share_of_others).abs()
    # The standard error of a ROC AUC, for a class of this size (Mann and Whitney).
    error = (12 * ranks["count"] * share_of_others) ** -0.5
    is_predictive = (auc_above_half > _PREDICTIVE_AUC - 0.5) & (
        auc_above_half > 3 * error
    )
    return bool(is_predictive[share_of_others > 0].any())


def follows_rows(values: Floats) -> bool:
    """Whether values are nearly sorted, ascending or descending, in row order."""
    values = values[~np.isnan(values)]
    lag = max(1, int(_LAG_SHARE * len(values)))
    steps = values[lag:] - values[:-lag]
    n_rising, n_falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(n_rising, n_falling) > _SORTED_SHARE * (n_rising + n_falling))


def reach(values: Floats) -> float:
    """Return the range (max − min) of the finite values; 0 if there are none."""
    values = values[np.isfinite(values)]
    return float(np.ptp(values)) if len(values) else 0.0


def follows(values: Floats, time: Floats) -> bool:
    """Whether values correlate so strongly with the time that they restate it."""
    is_known = np.isfinite(values) & np.isfinite(time)
    values, time = values[is_known], time[is_known]
    if not (reach(values) and reach(time)):
        return False
    return bool(abs(np.corrcoef(values, time)[0, 1]) >= _FOLLOWING)


def returning_share(codes: Codes, time: Floats) -> float:
    """Return the share of the last quarter's rows whose value the first half had."""
    middle, late = np.quantile(time, [0.5, 0.75])
    is_seen = np.zeros(codes.max() + 1, bool)
    is_seen[codes[time <= middle]] = True
    return float(is_seen[codes[time >= late]].mean()) if late > middle else np.nan
