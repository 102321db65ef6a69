"""Scores on labelled rows, with bootstrap intervals that keep related rows together."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse, stats
from sklearn.metrics import average_precision_score, roc_auc_score

from umccm.core.arrays import Floats, Indices
from umccm.decisions.uncertainty import wilson
from umccm.metrics import g_mean_of_recalls, ranking_areas

N_RESAMPLES = 1000
MOST_UNITS = 1000  # More are pooled at random, which leaves the variance as it is.
MOST_LEVELS = 500  # of the scores, in a resample
TAIL = 0.025
OVERALL = ["g_mean", "roc_auc", "average_precision", "brier"]


class Outcomes(NamedTuple):
    """What came of each labelled row. Labels are positions among the classes."""

    labels: Indices
    decided: Indices
    scores: Floats  # the probability of class `k`
    k: int
    classes: list[Any]

    @property
    def is_positive(self) -> Any:
        return self.labels == self.k


def score_table(
    outcomes: Outcomes, groupings: list[Indices], rng: Generator
) -> pd.DataFrame:
    """Return each score with the widest of its intervals, by each way to group rows."""
    cells = _cells(outcomes)
    totals = [each.sum(axis=0)[None] for each in cells]
    values = _scores(*totals)[0]
    bounds = [_bootstrap(cells, units, rng) for units in groupings]
    # Levels blur the ranking a little, so its scores are worked out anew.
    shift = np.zeros(len(values))
    if not np.isnan(values[1]):
        ranked = outcomes.is_positive, outcomes.scores
        exact = roc_auc_score(*ranked), average_precision_score(*ranked)
        shift[1:3] = exact - values[1:3]
    by_rows = _wilson_bounds(values, totals[1][0], totals[2][0])
    every = np.vstack([*bounds, by_rows, values]) + shift
    table = {
        "value": values + shift,
        "low": np.fmin.reduce(every).clip(0),
        "high": np.fmax.reduce(every).clip(None, 1),
    }
    rates = ("recall", "fp_rate", "precision")
    names = [f"{rate}_{label}" for rate in rates for label in outcomes.classes]
    frame = pd.DataFrame(table, pd.Index(OVERALL + names, name="score"))
    if min(units.max() for units in groupings) == 0:  # One group shows no variation.
        frame[["low", "high"]] = np.nan
    return frame


def _wilson_bounds(values: Floats, n_rows: Floats, n_decided: Floats) -> Floats:
    """Bound the rates and G-means: what is never missed, no resample misses either."""
    bounds, rates = np.full((2, len(values)), np.nan), slice(len(OVERALL), None)
    bounds[:, rates] = wilson(
        values[rates], np.r_[n_rows, n_rows.sum() - n_rows, n_decided]
    )
    if len(present := len(OVERALL) + np.flatnonzero(n_rows)) > 1:
        # Each recall goes to its bound in turn, and those of zero all together.
        moves = np.eye(len(present), dtype=bool) | (values[present] == 0)
        low, high = (
            g_mean_of_recalls(np.where(moves, ends, values[present]))
            for ends in bounds[:, present]
        )
        bounds[:, 0] = low.min(), high.max()
    return bounds


def _cells(outcomes: Outcomes) -> list[Any]:
    """Return sparse tables, a line for each row, whose totals give every score."""
    labels, decided, scores, _, classes = outcomes
    is_positive, n_rows = outcomes.is_positive, len(labels)
    edges = np.unique(scores[is_positive])
    edges = edges[:: len(edges) // MOST_LEVELS + 1]
    levels = edges.searchsorted(scores) + edges.searchsorted(scores, "right")

    def table(values: Any, places: Indices, width: int) -> Any:
        parts = np.asarray(values, float), places, np.arange(n_rows + 1)
        return sparse.csr_array(parts, (n_rows, width))

    ones, n_levels = np.ones(n_rows), 2 * len(edges) + 1
    return [
        table(labels == decided, labels, len(classes)),
        table(ones, labels, len(classes)),
        table(ones, decided, len(classes)),
        table(is_positive, n_levels - 1 - levels, n_levels),
        table(~is_positive, n_levels - 1 - levels, n_levels),
        table((scores - is_positive) ** 2, np.zeros(n_rows, np.intp), 1),
    ]


def _scores(*totals: Floats) -> Floats:
    """Turn totals of `_cells`, a line for each resample, into the scores."""
    hits, rows, decided, positives, negatives, squares = totals
    n_rows = rows.sum(axis=1, keepdims=True)
    auc, average = ranking_areas(positives, negatives)
    with np.errstate(invalid="ignore", divide="ignore"):
        recalls, is_there = hits / rows, rows.any(axis=0)
        g_mean = g_mean_of_recalls(recalls[:, is_there])
        rates = recalls, (decided - hits) / (n_rows - rows), hits / decided
    g_mean = g_mean if is_there.sum() > 1 else g_mean * np.nan
    return np.column_stack([g_mean, auc, average, squares / n_rows, *rates])


def _bootstrap(cells: list[Any], units: Indices, rng: Generator) -> Floats:
    """Resample whole units, and return the lower and upper ends of each score."""
    units = rng.permutation(units.max() + 1)[units] % MOST_UNITS
    n_units, n_rows = units.max() + 1, len(units)
    pooling = sparse.csr_array((np.ones(n_rows), (units, np.arange(n_rows))))
    drawn = rng.integers(n_units, size=(N_RESAMPLES, n_units))
    draws = np.array([np.bincount(each, minlength=n_units) for each in drawn], float)
    resampled = _scores(*(draws @ (pooling @ each) for each in cells))
    # Percentiles are too narrow if few units hold the class: widen them as Student did.
    weights = (pooling @ cells[3]).sum(axis=1)
    n_few = max(2.0, weights.sum() ** 2 / max(1, weights @ weights))
    reach = stats.t.ppf(TAIL, n_few - 1) * np.sqrt(n_few / (n_few - 1))
    tail = stats.norm.cdf(reach)
    return np.asarray(pd.DataFrame(resampled).quantile([tail, 1 - tail]))
