"""Scores on labelled rows, with bootstrap intervals that keep related rows together.

In this module, a *unit* is the bootstrap's resampling unit: a row, a group of rows, or
a block of time.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse, stats
from sklearn.metrics import average_precision_score, roc_auc_score

from umccm.core.arrays import Bits, Floats, Indices
from umccm.decisions.uncertainty import effective_rows, wilson
from umccm.metrics import g_mean_of_recalls, ranking_areas

N_RESAMPLES = 1000
MAX_UNITS = 1000  # More are pooled at random, which leaves the variance as it is.
# The expected scores' intervals come from this many draws of held-out rows' weights.
N_REDRAWS = 400
# Scores are binned into levels, so that no resample needs a sort.
MAX_LEVEL_EDGES = 500
TAIL_SHARE = 0.025  # on each side of an interval of 95%

# The scores, in order: these overall ones, and then each of these rates for each class.
OVERALL = ["g_mean", "roc_auc", "average_precision", "brier"]
CLASS_RATES = ["recall", "fp_rate", "precision"]
_G_MEAN = OVERALL.index("g_mean")
_ROC_AUC = OVERALL.index("roc_auc")
_AVERAGE_PRECISION = OVERALL.index("average_precision")


class Outcomes(NamedTuple):
    """What came of each labelled row. Labels are positions among the classes."""

    labels: Indices
    decided: Indices
    scores: Floats  # the probability of class `k`
    k: int  # the class that is flagged
    classes: list[Any]

    @property
    def is_positive(self) -> Bits:
        """Whether each row is of class `k`."""
        return np.asarray(self.labels == self.k)


class Stratum(NamedTuple):
    """Consecutive rows of one class, which stand in for other rows."""

    shares: Floats  # of each row; they add up to 1
    n_rows: float  # that they stand in for
    size: float  # the effective rows on which the shares rest


class _Tallies(NamedTuple):
    """Counts from which every score follows, and which add up over rows.

    Each is a matrix with a line for each row; or once added up, for each resample.
    """

    hits: Any  # for each class, its rows that were decided rightly
    rows: Any  # for each class, its rows
    decided: Any  # for each class, the rows that were given it
    positives: Any  # for each level of the scores, from the top, the rows of class k
    negatives: Any  # the same, of the other classes
    squared_errors: Any  # of the scores; one column


def score_names(classes: list[Any]) -> list[str]:
    """Name the scores, in order."""
    return OVERALL + rate_names(classes)


def rate_names(classes: list[Any]) -> list[str]:
    """Name the scores that each of these classes has."""
    return [f"{rate}_{label}" for rate in CLASS_RATES for label in classes]


def score_table(
    outcomes: Outcomes, groupings: list[Indices], rng: Generator
) -> pd.DataFrame:
    """Return each score with the widest of its intervals.

    Each of the `groupings` has every row's unit, and gives one interval.
    """
    by_row = _tally(outcomes)
    totals = _Tallies(*(each.sum(axis=0)[None] for each in by_row))
    values = _scores(totals)[0]
    ends = [_bootstrap(by_row, outcomes.is_positive, units, rng) for units in groupings]
    ends.append(_wilson_ends(values, totals.rows[0], totals.decided[0]))

    # Binning the scores into levels blurs the ranking a little. So ROC AUC and average
    # precision are computed exactly, and their intervals are shifted to match.
    shift = np.zeros(len(values))
    if not np.isnan(values[_ROC_AUC]):
        for position, exact in [
            (_ROC_AUC, roc_auc_score),
            (_AVERAGE_PRECISION, average_precision_score),
        ]:
            value = exact(outcomes.is_positive, outcomes.scores)
            shift[position] = value - values[position]

    frame = _laid_out(values + shift, np.vstack(ends) + shift, outcomes.classes)
    if any(units.max() == 0 for units in groupings):  # One unit shows no variation.
        frame[["low", "high"]] = np.nan
    return frame


def stratified_score_table(
    outcomes: Outcomes, strata: list[Stratum], rng: Generator
) -> pd.DataFrame:
    """Return the scores of weighted rows, which are the `strata` end to end.

    The intervals show how well the shares are known. They come from the Bayesian
    bootstrap, which draws each stratum's shares from a Dirichlet distribution.
    """
    by_row = _tally(outcomes)

    def added_up(weights: list[Floats]) -> _Tallies:
        joined = np.atleast_2d(np.concatenate(weights, axis=-1))
        return _Tallies(*(joined @ each for each in by_row))

    values = _scores(added_up([each.shares * each.n_rows for each in strata]))[0]
    redrawn = [
        rng.dirichlet(each.shares * each.size, N_REDRAWS) * each.n_rows
        for each in strata
    ]
    ends = pd.DataFrame(_scores(added_up(redrawn))).quantile(
        [TAIL_SHARE, 1 - TAIL_SHARE]
    )
    effective = added_up([each.shares * each.size for each in strata])
    wilson_ends = _wilson_ends(values, effective.rows[0], effective.decided[0])
    return _laid_out(values, np.vstack([ends, wilson_ends]), outcomes.classes)


def _laid_out(values: Floats, ends: Floats, classes: list[Any]) -> pd.DataFrame:
    """Return each score, with an interval that spans it and all its `ends`."""
    all_ends = np.vstack([ends, values])
    table = {
        "value": values,
        "low": np.fmin.reduce(all_ends).clip(0),  # `fmin` passes over NaN.
        "high": np.fmax.reduce(all_ends).clip(None, 1),
    }
    return pd.DataFrame(table, pd.Index(score_names(classes), name="score"))


def _wilson_ends(values: Floats, n_rows: Floats, n_decided: Floats) -> Floats:
    """Return Wilson's ends, (2, scores), for the rates and G-means; NaN for the rest.

    A class that is never missed is missed in no resample, so the bootstrap alone would
    give its recall an interval of no width. `n_rows` and `n_decided` have a count for
    each class.
    """
    ends = np.full((2, len(values)), np.nan)
    rates = slice(len(OVERALL), None)
    n_of_others = n_rows.sum() - n_rows
    denominators = np.concatenate([n_rows, n_of_others, n_decided])  # as CLASS_RATES
    ends[:, rates] = wilson(values[rates], denominators)

    recall_positions = len(OVERALL) + np.flatnonzero(n_rows)  # of the classes with rows
    if len(recall_positions) > 1:
        # Each recall goes to its end in turn. Those of zero go every time, since any
        # one of them would hold G-means at zero.
        recalls = values[recall_positions]
        moves = np.eye(len(recalls), dtype=bool) | (recalls == 0)
        low, high = ends[:, recall_positions]
        ends[0, _G_MEAN] = g_mean_of_recalls(np.where(moves, low, recalls)).min()
        ends[1, _G_MEAN] = g_mean_of_recalls(np.where(moves, high, recalls)).max()
    return ends


def _tally(outcomes: Outcomes) -> _Tallies:
    """Return what each row adds to each count, as sparse matrices."""
    labels, decided, scores = outcomes.labels, outcomes.decided, outcomes.scores
    is_positive = outcomes.is_positive
    n_rows = len(labels)
    n_classes = len(outcomes.classes)
    levels, n_levels = _score_levels(scores, is_positive)

    def matrix(values: Any, columns: Indices, width: int) -> Any:
        """Return a matrix in which each row has one value, in the given column."""
        starts = np.arange(n_rows + 1)
        parts = (np.asarray(values, float), columns, starts)
        return sparse.csr_array(parts, shape=(n_rows, width))

    ones = np.ones(n_rows)
    first_column = np.zeros(n_rows, np.intp)
    return _Tallies(
        hits=matrix(labels == decided, labels, n_classes),
        rows=matrix(ones, labels, n_classes),
        decided=matrix(ones, decided, n_classes),
        positives=matrix(is_positive, levels, n_levels),
        negatives=matrix(~is_positive, levels, n_levels),
        squared_errors=matrix((scores - is_positive) ** 2, first_column, 1),
    )


def _score_levels(scores: Floats, is_positive: Bits) -> tuple[Indices, int]:
    """Bin the scores, the highest as level 0; return the levels, and their number.

    The edges are the positive rows' scores, as only the order against those counts.
    Each edge is a level, so that ties stay ties, and so is each gap beside one.
    """
    edges = np.unique(scores[is_positive])
    stride = len(edges) // MAX_LEVEL_EDGES + 1
    edges = edges[::stride]
    n_levels = 2 * len(edges) + 1
    from_bottom = edges.searchsorted(scores) + edges.searchsorted(scores, "right")
    return n_levels - 1 - from_bottom, n_levels


def _scores(totals: _Tallies) -> Floats:
    """Return every score, (resamples, scores). One without rows to rest on is NaN."""
    hits, rows, decided = totals.hits, totals.rows, totals.decided
    n_rows = rows.sum(axis=1, keepdims=True)
    is_present = rows.any(axis=0)
    roc_auc, average_precision = ranking_areas(totals.positives, totals.negatives)
    with np.errstate(invalid="ignore", divide="ignore"):
        recalls = hits / rows
        fp_rates = (decided - hits) / (n_rows - rows)
        precisions = hits / decided
        g_mean = g_mean_of_recalls(recalls[:, is_present])
    if is_present.sum() < 2:
        g_mean = np.full(len(rows), np.nan)
    brier = totals.squared_errors / n_rows
    overall = [g_mean, roc_auc, average_precision, brier]
    return np.column_stack([*overall, recalls, fp_rates, precisions])


def _bootstrap(
    by_row: _Tallies, is_positive: Bits, units: Indices, rng: Generator
) -> Floats:
    """Resample whole units, and return the lower and upper ends of each score."""
    units = rng.permutation(units.max() + 1)[units] % MAX_UNITS
    n_units = units.max() + 1
    n_rows = len(units)
    is_in_unit = sparse.csr_array((np.ones(n_rows), (units, np.arange(n_rows))))
    by_unit = [is_in_unit @ each for each in by_row]

    drawn = rng.integers(n_units, size=(N_RESAMPLES, n_units))
    times_drawn = np.array([np.bincount(d, minlength=n_units) for d in drawn], float)
    resampled = _scores(_Tallies(*(times_drawn @ each for each in by_unit)))

    positive_units = units[is_positive]
    tail = _widened_tail(effective_rows(np.ones(len(positive_units)), positive_units))
    # pandas passes over the NaN of a resample that lacks a class.
    return np.asarray(pd.DataFrame(resampled).quantile([tail, 1 - tail]))


def _widened_tail(n_units: float) -> float:
    """Return the share of resamples in each tail, given the effective units.

    Plain percentiles are too narrow when few units hold the class. These reach as far
    as Student's t does: Hesterberg's expanded percentile interval.
    """
    n_units = max(2.0, n_units)
    reach = stats.t.ppf(TAIL_SHARE, n_units - 1) * np.sqrt(n_units / (n_units - 1))
    return float(stats.norm.cdf(reach))
