"""Ranks and tests, after Demšar (2006), "Statistical comparisons of classifiers".

A table has a row for each data set and a column for each method, and higher is better.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

SIGNIFICANCE_LEVEL = 0.05
# Scores that agree to this many decimals are tied: the rest is floating-point error.
TIE_DECIMALS = 12
# The t-test treats differences as constant if their range is below this.
MIN_SPREAD = 1e-10

# The Bayesian test, with the defaults of its authors' `baycomp`.
# Its prior is one pseudo-observation of a tie with this weight; a data set weighs 1.
PRIOR_STRENGTH = 0.5
N_POSTERIOR_DRAWS = 50_000


def round_off(values: Any) -> Any:
    """Round off floating-point error, so that equal scores tie."""
    return np.round(values, TIE_DECIMALS)


def ranks(table: pd.DataFrame) -> pd.DataFrame:
    """Rank the methods on each data set; the best is 1, and ties share their ranks."""
    return round_off(table).rank(axis=1, ascending=False)


def friedman(table: pd.DataFrame) -> tuple[float, float]:
    """Friedman's statistic, corrected for ties, and its p-value.

    Both are NaN with fewer than three methods or two data sets.
    """
    n_datasets, n_methods = table.shape
    if n_methods < 3 or n_datasets < 2:
        return np.nan, np.nan
    rank_matrix = ranks(table).to_numpy()
    if np.ptp(rank_matrix) == 0:  # All methods tie everywhere; SciPy would give NaN.
        return 0.0, 1.0
    statistic, p_value = stats.friedmanchisquare(*rank_matrix.T)
    return float(statistic), float(p_value)


def iman_davenport(table: pd.DataFrame) -> tuple[float, float]:
    """Iman and Davenport's F, less conservative than Friedman's χ², and its p-value."""
    n_datasets, n_methods = table.shape
    chi2, _ = friedman(table)
    highest_chi2 = n_datasets * (n_methods - 1)
    if np.isclose(chi2, highest_chi2):  # All data sets agree, so F is infinite.
        return np.inf, _chance_of_agreeing(table)
    statistic = (n_datasets - 1) * chi2 / (highest_chi2 - chi2)
    degrees_of_freedom = n_methods - 1, (n_methods - 1) * (n_datasets - 1)
    return statistic, float(stats.f.sf(statistic, *degrees_of_freedom))


def _chance_of_agreeing(table: pd.DataFrame) -> float:
    """The chance that all data sets rank the methods as the first does, by luck."""
    n_datasets, n_methods = table.shape
    tie_sizes = ranks(table).iloc[0].value_counts()
    n_orders = math.factorial(n_methods) // math.prod(map(math.factorial, tie_sizes))
    # Through logarithms, as the number of orders may be too large for a float.
    return math.exp(-(n_datasets - 1) * math.log(n_orders))


def critical_difference(n_datasets: int, n_methods: int) -> float:
    """The least difference of mean ranks that Nemenyi's test calls significant."""
    # Demšar's q is the studentized range over √2, so he has 6 where this has 12.
    q = stats.studentized_range.isf(SIGNIFICANCE_LEVEL, n_methods, np.inf)
    return float(q * np.sqrt(n_methods * (n_methods + 1) / (12 * n_datasets)))


def leads_of(table: pd.DataFrame, control: str) -> pd.DataFrame:
    """The control minus each other column; no columns if the control is missing."""
    if control not in table:
        return table.iloc[:, :0]
    rivals = table.drop(columns=control)
    return round_off(rivals.rsub(table[control], axis="index"))


def against_control(
    table: pd.DataFrame, control: str, test_to_train: float | None = None
) -> pd.DataFrame:
    """Test the control against each other column.

    If `test_to_train` (test rows ÷ training rows) is given, the table's rows are one
    data set's folds, and the corrected t-test replaces Wilcoxon's.
    """
    leads = leads_of(table, control)
    rivals = leads.columns
    if test_to_train is None:
        test = "Wilcoxon"
        p_values = [wilcoxon(leads[rival]) for rival in rivals]
        r_plus, r_minus = _rank_sums(leads)
        rank_sums = {"r_plus": r_plus, "r_minus": r_minus}
        is_ahead = r_plus > r_minus
    else:
        test = "corrected t"
        p_values = [corrected_t_test(leads[rival], test_to_train) for rival in rivals]
        rank_sums = {}
        is_ahead = leads.mean() > 0
    tests = pd.DataFrame(
        {
            "difference": leads.mean(),
            "wins": (leads > 0).sum(),
            "ties": (leads == 0).sum(),
            "losses": (leads < 0).sum(),
            "p_value": pd.Series(p_values, rivals, float),
        }
    )
    p_holm = holm(tests["p_value"])
    side = np.where(is_ahead, "better", "worse")
    verdict = np.where(p_holm < SIGNIFICANCE_LEVEL, side, "undecided")
    return tests.assign(p_holm=p_holm, test=test, verdict=verdict, **rank_sums)


def _rank_sums(leads: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return each column's R+ and R−. A tie gives half of its rank to each."""
    total = len(leads) * (len(leads) + 1) / 2
    signed_sum = (np.sign(leads) * leads.abs().rank()).sum()
    return (total + signed_sum) / 2, (total - signed_sum) / 2


def wilcoxon(differences: ArrayLike) -> float:
    """Exact two-sided signed-ranks p-value. Zeros take ranks, but favour neither side.

    SciPy's is exact only without ties and zeros, or for a dozen differences.
    """
    values = np.asarray(round_off(differences))
    # Tied ranks may end in ½. Doubled, they are whole, and can index an array.
    doubled_ranks = (2 * stats.rankdata(np.abs(values))).astype(int)
    smaller_sum = min(doubled_ranks[values > 0].sum(), doubled_ranks[values < 0].sum())
    # The null distribution up to that sum: each rank is included with probability ½.
    chances = np.zeros(smaller_sum + 1)
    chances[0] = 1.0
    for rank in doubled_ranks[values != 0]:
        chances[rank:] += chances[:-rank]
        chances /= 2
    one_sided = float(chances.sum())
    return min(1.0, 2 * one_sided)


def bayesian_signed_rank(differences: ArrayLike, rope: float) -> tuple[float, ...]:
    """The chances that a difference is most often above, within or below ±`rope`.

    This is the test of Benavoli et al. (2014). It draws from a fixed seed.
    """
    observed = round_off(differences)
    values = np.append(0, observed)  # The prior is one pseudo-observation of a tie.
    strengths = np.append(PRIOR_STRENGTH, np.ones(len(observed)))
    # Each draw from the posterior gives every value a weight.
    weights = np.random.default_rng(0).dirichlet(strengths, N_POSTERIOR_DRAWS)

    # Where the mean of each pair of values lies. One on a border counts half each way.
    pair_means = round_off((values[:, None] + values) / 2)
    above = np.heaviside(pair_means - rope, 0.5)
    below = np.heaviside(-pair_means - rope, 0.5)
    within = 1 - above - below

    # A region's mass in a draw is the weight of its pairs. The heaviest wins the draw.
    masses = np.array(
        [
            ((weights @ region) * weights).sum(axis=1)
            for region in (above, within, below)
        ]
    )
    is_heaviest = masses == masses.max(axis=0)
    wins = is_heaviest / is_heaviest.sum(axis=0)
    return tuple(wins.mean(axis=1).tolist())


def corrected_t_test(differences: ArrayLike, test_to_train: float) -> float:
    """Two-sided p-value of Nadeau and Bengio's test for folds that overlap."""
    values = np.asarray(round_off(differences))
    n_folds = len(values)
    if n_folds < 2:
        return np.nan
    if np.ptp(values) < MIN_SPREAD:  # A variance of 0 leaves t undefined.
        return np.nan if values.any() else 1.0
    # The folds share training rows, so 1 / n_folds would understate the variance.
    standard_error = np.sqrt(values.var(ddof=1) * (1 / n_folds + test_to_train))
    t = abs(values.mean()) / standard_error
    return float(2 * stats.t.sf(t, df=n_folds - 1))


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's step-down correction. A test that could not be made does not count."""
    ascending_p = p_values.dropna().sort_values()
    n_tests_left = np.arange(len(ascending_p), 0, -1)
    corrected_p = ascending_p * n_tests_left
    # The running maximum keeps the corrected p-values in their original order.
    return corrected_p.cummax().clip(upper=1).reindex(p_values.index)
