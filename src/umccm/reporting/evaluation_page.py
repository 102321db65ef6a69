"""The page of an evaluation: what has changed, then how well the model does."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from umccm.decisions.drift import LARGE_PSI, percent
from umccm.decisions.uncertainty import wilson
from umccm.parsing.names import shown
from umccm.reporting.figures import (
    COLOURS,
    figure_style,
    precision_recall_line,
    shorten,
)
from umccm.reporting.intervals import OVERALL, Outcomes
from umccm.reporting.pages import Section, write_page
from umccm.reporting.results import Evaluation
from umccm.reporting.tables import Cell, FormattedTable, from_columns

MOST_FINDINGS, MOST_DRIFT_ROWS = 10, 50
CALIBRATION_BINS, ROWS_PER_BIN = 10, 10  # Rows of the class that a bin should expect.
_TITLES = ["G-means", "ROC AUC", "Average precision", "Brier score"]


def write_evaluation(result: Evaluation, path: Path) -> None:
    """Write the evaluation as one HTML file."""
    findings = result.findings
    if (n_more := len(findings) - MOST_FINDINGS) > 0:
        findings[MOST_FINDINGS:] = [f"The table of drift marks {n_more:,} more."]
    with figure_style():
        sections = [
            Section("", findings, style="warning"),
            Section("", [" ".join(result.performance), *result.notes]),
            *_labelled_sections(result),
            _drift_section(result.drift),
        ]
        write_page(result.headline, sections, path)


def _labelled_sections(result: Evaluation) -> list[Section]:
    if result.scores is None or result.outcomes is None:
        return []
    label, outcomes = shown(str(result.label)), result.outcomes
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
    figures = {"precision-recall and calibration": (_curves(outcomes), caption)}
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
    classes, n_overall = result.outcomes.classes, len(OVERALL)
    counts = np.bincount(result.outcomes.labels, minlength=len(classes))
    rates = np.reshape(texts[n_overall:], (3, -1))
    each: dict[str, Any] = {
        "Class": [shorten(str(label)) for label in classes],
        "Rows": [f"{count:,}" for count in counts],
        **dict(zip(["Recall", "FP-rate", "Precision"], rates, strict=True)),
    }
    overall: dict[str, Any] = {"Score": _TITLES, "Value": texts[:n_overall]}
    return {
        "scores": from_columns("Overall", overall),
        "classes": from_columns("Each class against the rest", each),
    }


def _with_interval(value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return "n/a"
    digits = 4 if 0 < value < 0.01 else 3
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


def _curves(outcomes: Outcomes) -> Figure:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.1})
    is_positive, is_flagged = outcomes.is_positive, outcomes.decided == outcomes.k
    left.plot(*precision_recall_line(is_positive, outcomes.scores), c=COLOURS[0])
    left.axhline(is_positive.mean(), c="grey", ls=":")
    if is_flagged.any():
        now = is_flagged[is_positive].mean(), is_positive[is_flagged].mean()
        left.plot(*now, "o", c=COLOURS[1])
    left.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))

    given, found, sizes = _calibration(outcomes)
    errors = abs(np.array(wilson(found, sizes)) - found)
    right.errorbar(given, found, errors, fmt="o", c=COLOURS[0], ms=4, lw=1)
    limits = 0, 1.05 * max(given.max(), (found + errors[1]).max())
    right.plot(limits, limits, c="grey", ls=":")
    right.set(
        xlabel="Probability given", ylabel="Share found", xlim=limits, ylim=limits
    )
    return figure


def _calibration(outcomes: Outcomes) -> tuple[Any, Any, Any]:
    """Bin by equal sums of probability, as equal sizes would crowd at zero."""
    order = outcomes.scores.argsort()
    scores, is_positive = outcomes.scores[order], outcomes.is_positive[order]
    n_bins = int(np.clip(scores.sum() // ROWS_PER_BIN, 2, CALIBRATION_BINS))
    places = scores.cumsum().searchsorted(np.arange(1, n_bins) * scores.sum() / n_bins)
    bins = np.unique(scores[places].searchsorted(scores), return_inverse=True)[1]
    sizes = np.bincount(bins)
    return (
        np.bincount(bins, scores) / sizes,
        np.bincount(bins, is_positive) / sizes,
        sizes,
    )


def _drift_section(drift: pd.DataFrame) -> Section:
    if drift.empty:
        return Section("")
    text = [
        "The population stability index (PSI) is 0 for a column that is distributed as "
        f"in training. From {LARGE_PSI} on a change is worth a look, but a small "
        "sample can reach that by chance: an alarm is a change that chance does not "
        "explain. The time and identifiers are not watched."
    ]
    n_shown = max(MOST_DRIFT_ROWS, drift["alarm"].sum())
    caption = "The largest changes first"
    if len(drift) > n_shown:
        caption += f"; {len(drift) - n_shown:,} more have no alarm"
    top = drift.sort_values(["alarm", "psi"], ascending=False)[:n_shown]
    columns: dict[str, Any] = {
        "Column": [shorten(name, 32) for name in top.index],
        "Alarm": [Cell("yes" if alarm else "no", alarm) for alarm in top["alarm"]],
        "PSI": [f"{index:.3f}" for index in top["psi"]],
    }
    for name in ("missing", "missing_in_training", "unseen", "out_of_range"):
        texts = ["" if np.isnan(share) else percent(share) for share in top[name]]
        columns[name.replace("_", " ").capitalize()] = texts
    return Section("Drift", text, {"drift": from_columns(caption, columns)})
