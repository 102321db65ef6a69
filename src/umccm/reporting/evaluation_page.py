"""The page of an evaluation: what has changed, then how well the model does."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from umccm.core.arrays import Floats, Indices
from umccm.decisions.significance import LARGE_PSI
from umccm.decisions.uncertainty import wilson
from umccm.parsing.names import shown
from umccm.reporting.figures import (
    COLOURS,
    figure_style,
    precision_recall_line,
    shorten,
)
from umccm.reporting.intervals import CLASS_RATES, OVERALL, Outcomes
from umccm.reporting.pages import Section, write_page
from umccm.reporting.results import Evaluation
from umccm.reporting.tables import Cell, FormattedTable, from_columns
from umccm.reporting.wording import percent

MAX_FINDINGS = 10  # at the top of the page
MAX_DRIFT_TABLE_ROWS = 50  # unless more have an alarm
MAX_DRIFT_NAME_LENGTH = 32  # That table is wide already.

MAX_CALIBRATION_BINS = 10
POSITIVES_PER_BIN = 10  # that a bin should expect, for its share to mean something

# Axes go a little beyond the data, so that a point at the end is not cut in half.
RATE_LIMITS = (0, 1.02)
CALIBRATION_HEADROOM = 1.05

_OVERALL_TITLES = ["G-means", "ROC AUC", "Average precision", "Brier score"]
_RATE_TITLES = ["Recall", "FP-rate", "Precision"]


def write_evaluation(result: Evaluation, path: Path) -> None:
    """Write the evaluation as one HTML file."""
    findings = result.findings
    n_more = len(findings) - MAX_FINDINGS
    if n_more > 0:
        findings[MAX_FINDINGS:] = [f"The table of drift marks {n_more:,} more."]
    with figure_style():
        sections = [
            Section("", findings, style="warning"),
            Section("", [" ".join(result.performance), *result.notes]),
            *_labelled_sections(result),
            _drift_section(result.drift),
        ]
        write_page(result.headline, sections, path)


def _labelled_sections(result: Evaluation) -> list[Section]:
    """Return the sections that take labels, as far as there is anything to show."""
    if result.scores is None or result.outcomes is None:
        return []
    label = shown(str(result.label))
    outcomes = result.outcomes
    text = [
        "G-means is the geometric mean of the classes' recalls. ROC AUC and average "
        f"precision say how well {label} is ranked above the rest: by chance they are "
        f"0.5 and {outcomes.is_positive.mean():.3g}, and at best 1. The Brier score is "
        "the mean squared error of its probability, so lower is better.",
        "In brackets are 95% intervals, from resampling "
        + " and ".join(result.resampled)
        + (", whichever is wider." if len(result.resampled) > 1 else "."),
    ]
    sections = [Section("How well it does", text, score_tables(result))]
    if result.cuts is None or result.importances is None:
        return sections
    caption = (
        f"Left: the precision at each recall of {label}; the dot is today's decision. "
        "Right: the share of rows that were so, against the probability that they were "
        "given. Points near the diagonal can be taken at their word."
    )
    figures = {"precision-recall and calibration": (_figure(outcomes), caption)}
    lost: dict[str, Any] = {
        "Column": map(shorten, result.importances.index),
        "ROC AUC lost": [f"{loss:z.3f}" for loss in result.importances],
    }
    columns = from_columns("When the column's values are shuffled among the rows", lost)
    return [
        *sections,
        Section("Precision and calibration", figures=figures),
        Section("Other cuts", tables={"cuts": _cuts_table(result.cuts, label)}),
        Section("The columns that matter", tables={"columns": columns}),
    ]


def score_tables(result: Evaluation) -> dict[str, FormattedTable]:
    """Lay out the overall scores, and each class's rates."""
    if result.scores is None or result.outcomes is None:
        return {}
    texts = [_with_interval(*row) for row in result.scores.to_numpy()]
    classes = result.outcomes.classes
    n_overall = len(OVERALL)
    counts = np.bincount(result.outcomes.labels, minlength=len(classes))
    rates = np.reshape(texts[n_overall:], (len(CLASS_RATES), len(classes)))
    by_class: dict[str, Any] = {
        "Class": [shorten(str(label)) for label in classes],
        "Rows": [f"{count:,}" for count in counts],
        **dict(zip(_RATE_TITLES, rates, strict=True)),
    }
    overall: dict[str, Any] = {"Score": _OVERALL_TITLES, "Value": texts[:n_overall]}
    return {
        "scores": from_columns("Overall", overall),
        "classes": from_columns("Each class against the rest", by_class),
    }


def _with_interval(value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return "n/a"
    digits = 4 if 0 < value < 0.01 else 3  # A small value still shows two figures.
    within = "" if np.isnan(low) else f" ({low:.{digits}f} to {high:.{digits}f})"
    return f"{value:.{digits}f}{within}"


def _cuts_table(cuts: pd.DataFrame, label: str) -> FormattedTable:
    columns = {"Cut": [f"{cut:.4g}" for cut in cuts["cut"]]}
    for name in ("flag_rate", "recall", "precision"):
        figures = cuts[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        columns[name.replace("_", " ").capitalize()] = [
            _with_interval(*row) for row in figures
        ]
    caption = f"Flagging the rows whose probability of {label} reaches the cut"
    return from_columns(caption, columns)


def _figure(outcomes: Outcomes) -> Figure:
    """Draw the precision-recall curve and the calibration, side by side."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.1})
    _plot_precision_recall(left, outcomes)
    _plot_calibration(right, outcomes)
    return figure


def _plot_precision_recall(axes: Axes, outcomes: Outcomes) -> None:
    """Draw the curve, the precision of chance, and a dot for the model's decision."""
    is_positive = outcomes.is_positive
    is_flagged = outcomes.decided == outcomes.k
    axes.plot(*precision_recall_line(is_positive, outcomes.scores), c=COLOURS[0])
    axes.axhline(float(is_positive.mean()), c="grey", ls=":")
    if is_flagged.any():
        recall = is_flagged[is_positive].mean()
        precision = is_positive[is_flagged].mean()
        axes.plot(recall, precision, "o", c=COLOURS[1])
    axes.set(xlabel="Recall", ylabel="Precision", xlim=RATE_LIMITS, ylim=RATE_LIMITS)


def _plot_calibration(axes: Axes, outcomes: Outcomes) -> None:
    """Draw each bin's share of positives against its mean score, and the diagonal."""
    bins = _calibration_bins(outcomes.scores)
    sizes = np.bincount(bins)
    given = np.bincount(bins, outcomes.scores) / sizes
    found = np.bincount(bins, outcomes.is_positive) / sizes
    low, high = wilson(found, sizes)
    errors = [found - low, high - found]
    axes.errorbar(given, found, errors, fmt="o", c=COLOURS[0], ms=4, lw=1)

    limits = (0, CALIBRATION_HEADROOM * max(given.max(), high.max()))
    axes.plot(limits, limits, c="grey", ls=":")
    axes.set(xlabel="Probability given", ylabel="Share found", xlim=limits, ylim=limits)


def _calibration_bins(scores: Floats) -> Indices:
    """Return each row's bin. The bins expect equally many positives.

    Bins of equally many rows would nearly all lie at a probability of zero.
    """
    rising = np.sort(scores)
    n_expected = rising.sum()
    n_bins = int(np.clip(n_expected // POSITIVES_PER_BIN, 2, MAX_CALIBRATION_BINS))
    totals_at_edges = np.arange(1, n_bins) * n_expected / n_bins
    edges = rising[rising.cumsum().searchsorted(totals_at_edges)]
    # Tied scores may leave a bin empty, so the bins are numbered anew.
    _, bins = np.unique(edges.searchsorted(scores), return_inverse=True)
    return bins


def _drift_section(drift: pd.DataFrame) -> Section:
    if drift.empty:
        return Section("")  # The page leaves an empty section out.
    text = [
        "The population stability index (PSI) is 0 for a column that is distributed as "
        f"in training. From {LARGE_PSI} on a change is worth a look, but a small "
        "sample can reach that by chance: an alarm is a change that chance does not "
        "explain. The time and identifiers are not watched."
    ]
    n_shown = max(MAX_DRIFT_TABLE_ROWS, drift["alarm"].sum())
    caption = "The largest changes first"
    if len(drift) > n_shown:
        caption += f"; {len(drift) - n_shown:,} more have no alarm"
    top = drift.sort_values(["alarm", "psi"], ascending=False)[:n_shown]
    columns: dict[str, Any] = {
        "Column": [shorten(name, MAX_DRIFT_NAME_LENGTH) for name in top.index],
        # A "best" cell is set in bold, which here makes an alarm stand out.
        "Alarm": [Cell("yes" if alarm else "no", alarm) for alarm in top["alarm"]],
        "PSI": [f"{index:.3f}" for index in top["psi"]],
    }
    for name in ("missing", "missing_in_training", "unseen", "out_of_range"):
        texts = ["" if np.isnan(share) else percent(share) for share in top[name]]
        columns[name.replace("_", " ").capitalize()] = texts
    return Section("Drift", text, {"drift": from_columns(caption, columns)})
