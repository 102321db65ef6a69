"""The page of an evaluation: the verdict and what to do, then drift, then details."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from umccm.decisions.significance import LARGE_PSI
from umccm.parsing.names import shown
from umccm.reporting import evaluation_figures as figures
from umccm.reporting import evaluation_tables as tables
from umccm.reporting.figures import figure_style
from umccm.reporting.measurements import Measurements
from umccm.reporting.pages import Banner, Section, fragment, write_page
from umccm.reporting.tables import from_columns
from umccm.reporting.verdict_wording import WEAK_ROC_AUC, advice, headline_parts
from umccm.reporting.wording import shorten

MAX_FINDINGS = 10  # The top of the page lists at most this many findings.
MAX_CLASS_LENGTH = 24  # A longer class name is shortened in a figure's title.


def write_evaluation(result: Measurements, path: Path) -> None:
    """Write the evaluation as one HTML file."""
    with figure_style():
        sections = [
            *_first_screen(result),
            _time_section(result),
            _subgroup_section(result),
            *_labelled_sections(result),
            _drift_section(result.drift),
        ]
        write_page(_banner(result), sections, path)


def for_notebook(result: Measurements) -> str:
    """Return the top of the page and its tables of scores, as a piece of HTML."""
    sections = [
        *_first_screen(result),
        _subgroup_section(result),
        Section("All scores", tables=tables.score_tables(result), style="folded"),
    ]
    return fragment(_banner(result), sections)


def _banner(result: Measurements) -> Banner:
    is_weak = result.verdict == "kept" and result.promised("roc_auc") < WEAK_ROC_AUC
    if result.verdict == "worse":
        tone = "bad"
    elif result.alarm or is_weak or result.verdict == "unclear":
        tone = "doubtful"
    else:
        tone = "good" if result.verdict == "kept" else "plain"
    return Banner(*headline_parts(result), advice(result), tone)


def _first_screen(result: Measurements) -> list[Section]:
    """Return the figures beside their promises, and what has drifted."""
    findings = result.findings
    n_more = len(findings) - MAX_FINDINGS
    if n_more > 0:
        findings[MAX_FINDINGS:] = [f"The table of drift marks {n_more:,} more."]
    style = "warning" if findings else ""
    if result.scores is None:  # The headline is about drift.
        flagged = Section("", [" ".join(result.performance), *result.notes])
        return [Section("", findings, style=style), flagged]
    return [
        Section("", tables=tables.promise_table(result), style="promise"),
        Section("", [f"{result.drift_headline}.", *findings], style=style),
        Section("", [*result.basis, *result.notes], style="notes"),
    ]


def _time_section(result: Measurements) -> Section:
    periods = result.over_time
    if periods is None:
        return Section("")  # The page leaves an empty section out.
    label = shorten(shown(str(result.label)), MAX_CLASS_LENGTH)
    text = ["Each point has about equally many rows. The band is its 95% interval."]
    plotted: dict[str, tuple[str, Any]] = {"flag_rate": ("Rows that it flags", np.nan)}
    if periods["positives"].any():
        recall = result.promised(f"recall_{result.label}")
        fp_rate = result.promised(f"fp_rate_{result.label}")
        if not np.isnan(fp_rate):
            text[0] += f" The more rows are {label}, the more flags should be right."
        true_positives = recall * periods["positives"]
        false_positives = fp_rate * (periods["labelled"] - periods["positives"])
        plotted = {
            "recall": (f"{label} rows that it finds", recall),
            "precision": (
                "Flags that are right",
                true_positives / (true_positives + false_positives),
            ),
        }
    captioned_figures = {
        f"{rate} over time": (
            figures.rate_over_time(periods, rate, title, promised),
            "",
        )
        for rate, (title, promised) in plotted.items()
    }
    return Section("Over time", text, figures=captioned_figures, style="panels")


def _subgroup_section(result: Measurements) -> Section:
    return Section("Subgroups", tables=tables.subgroup_table(result))


def _labelled_sections(result: Measurements) -> list[Section]:
    """Return the sections that need labels, as far as there is anything to show."""
    if result.scores is None or result.outcomes is None:
        return []
    label = shown(str(result.label))
    outcomes = result.outcomes
    text = [
        " ".join(result.performance),
        "G-means is the geometric mean of the classes' recalls. ROC AUC and average "
        f"precision say how well {label} is ranked above the rest: by chance they are "
        f"0.5 and {outcomes.is_positive.mean():.3g}, and at best 1. The Brier score is "
        "the mean squared error of its probability, so lower is better.",
        "In brackets are 95% intervals, from resampling "
        + " and ".join(result.resampled)
        + (", whichever is wider." if len(result.resampled) > 1 else "."),
    ]
    sections = [Section("How well it does", text, tables.score_tables(result))]
    if result.cuts is None or result.importances is None:
        return sections
    captioned_figures = {
        "precision and recall": (
            figures.precision_recall(outcomes),
            f"The precision at each recall of {label}; the dot is today's decision.",
        ),
        "calibration": (
            figures.calibration(outcomes),
            f"The share of rows that were {label}, against the probability that they "
            "were given. Points near the diagonal can be taken at their word.",
        ),
    }
    losses: dict[str, Any] = {
        "Column": map(shorten, result.importances.index),
        "ROC AUC lost": [f"{loss:z.3f}" for loss in result.importances],
    }
    columns = from_columns(
        "When the column's values are shuffled among the rows", losses
    )
    return [
        *sections,
        Section("Precision and calibration", figures=captioned_figures, style="panels"),
        Section("Other cuts", tables={"cuts": tables.cuts_table(result.cuts, label)}),
        Section("The columns that matter", tables={"columns": columns}),
    ]


def _drift_section(drift: pd.DataFrame) -> Section:
    if drift.empty:
        return Section("")
    text = [
        "The population stability index (PSI) is 0 for a column that is distributed as "
        f"in training. From {LARGE_PSI} on a change is worth a look, but a small "
        "sample can reach that by chance: an alarm is a change that chance does not "
        "explain. The time and identifiers are not watched."
    ]
    return Section("Drift", text, {"drift": tables.drift_table(drift)})
