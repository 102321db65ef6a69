"""The figures on the page of an evaluation."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from umccm.core.arrays import Floats, Indices
from umccm.decisions.uncertainty import wilson
from umccm.reporting.figures import COLOURS, precision_recall_line
from umccm.reporting.intervals import Outcomes

MAX_CALIBRATION_BINS = 10
# A calibration bin should expect this many positives, or its share is mostly noise.
POSITIVES_PER_BIN = 10

# Axes go a little beyond the data, so that a point at the end is not cut in half.
RATE_LIMITS = (0, 1.02)
CALIBRATION_HEADROOM = 1.05

# Each figure has one panel, in inches, so that it can be read on a phone too.
PANEL_SIZE = (4.4, 3)
BAND_OPACITY = 0.18
N_Y_INTERVALS = 5  # The y axis has at most this many intervals between ticks.


def _panel() -> tuple[Figure, Axes]:
    figure = Figure(figsize=PANEL_SIZE, layout="constrained")
    return figure, figure.subplots()


def rate_over_time(
    periods: pd.DataFrame, rate: str, title: str, promised: Any
) -> Figure:
    """Draw one of the rates in `Evaluation.over_time`, and its promise, if known."""
    figure, axes = _panel()
    time = periods.index
    axes.plot(time, periods[rate], "o-", c=COLOURS[0], ms=4, label="Now")
    low, high = periods[f"{rate}_low"], periods[f"{rate}_high"]
    axes.fill_between(time, low, high, color=COLOURS[0], alpha=BAND_OPACITY, lw=0)
    if np.isfinite(promised).any():
        promised = np.broadcast_to(promised, len(time))
        axes.plot(time, promised, "--", c=COLOURS[1], label="Promised")
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
    axes.set_ylim(bottom=0)
    axes.set_title(title, loc="left", fontweight="bold")
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.locator_params(axis="y", nbins=N_Y_INTERVALS)
    return figure


def precision_recall(outcomes: Outcomes) -> Figure:
    """Draw the curve, the precision of chance, and a dot for the model's decision."""
    figure, axes = _panel()
    is_positive = outcomes.is_positive
    is_flagged = outcomes.decided == outcomes.k
    axes.plot(*precision_recall_line(is_positive, outcomes.scores), c=COLOURS[0])
    axes.axhline(float(is_positive.mean()), c="grey", ls=":")
    if is_flagged.any():
        recall = is_flagged[is_positive].mean()
        precision = is_positive[is_flagged].mean()
        axes.plot(recall, precision, "o", c=COLOURS[1])
    axes.set(xlabel="Recall", ylabel="Precision", xlim=RATE_LIMITS, ylim=RATE_LIMITS)
    return figure


def calibration(outcomes: Outcomes) -> Figure:
    """Draw each bin's share of positives against its mean score, and the diagonal."""
    figure, axes = _panel()
    bins = _calibration_bins(outcomes.scores)
    sizes = np.bincount(bins)
    mean_scores = np.bincount(bins, outcomes.scores) / sizes
    positive_shares = np.bincount(bins, outcomes.is_positive) / sizes
    low, high = wilson(positive_shares, sizes)
    errors = [positive_shares - low, high - positive_shares]
    axes.errorbar(
        mean_scores, positive_shares, errors, fmt="o", c=COLOURS[0], ms=4, lw=1
    )

    limits = (0, CALIBRATION_HEADROOM * max(mean_scores.max(), high.max()))
    axes.plot(limits, limits, c="grey", ls=":")
    axes.set(xlabel="Probability given", ylabel="Share found", xlim=limits, ylim=limits)
    return figure


def _calibration_bins(scores: Floats) -> Indices:
    """Return each row's bin. The bins expect equally many positives.

    Bins of equally many rows would nearly all lie at a probability of zero.
    """
    ascending = np.sort(scores)
    n_expected = ascending.sum()
    n_bins = int(np.clip(n_expected // POSITIVES_PER_BIN, 2, MAX_CALIBRATION_BINS))
    totals_at_edges = np.arange(1, n_bins) * n_expected / n_bins
    edges = ascending[ascending.cumsum().searchsorted(totals_at_edges)]
    # Tied scores may leave a bin empty, so the bins are numbered anew.
    _, bins = np.unique(edges.searchsorted(scores), return_inverse=True)
    return bins
