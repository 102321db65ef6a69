"""Lay out a comparison's scores and tests as tables."""

import numpy as np
import pandas as pd

from umccm.experiments.names import MEAN_RANK, METRICS, Metric
from umccm.reporting.tables import Cell, FormattedTable, format_numbers, from_columns

SUMMARY_METRICS = (
    "g_mean",
    "tp_rate",
    "tn_rate",
    "roc_auc",
    "average_precision",
    "fit_seconds",
)
SMALLEST_P = 0.001  # A smaller p-value is shown as "<0.001".


def mark_best(values: pd.Series, metric: Metric) -> list[Cell]:
    """Format the values of one score, or mean ranks, with the best marked."""
    cells = format_numbers(values, metric.decimals, metric.lower_is_better)
    return cells if metric.has_best else [Cell(cell.text) for cell in cells]


def by_dataset(
    values: pd.DataFrame, metric: Metric, caption: str, std: pd.DataFrame | None = None
) -> FormattedTable:
    """Lay out one score with a row per data set, and mark the best of each row."""
    rows = []
    for name, row in values.iterrows():
        cells = mark_best(row, metric)
        if std is not None:
            pairs = zip(cells, std.loc[name], strict=True)
            cells = [_with_spread(cell, spread, metric) for cell, spread in pairs]
        rows.append([Cell(name), *cells])
    return FormattedTable(caption, ["Data set", *values.columns], rows)


def _with_spread(cell: Cell, spread: float, metric: Metric) -> Cell:
    if np.isnan(spread):
        return cell
    return cell._replace(text=f"{cell.text} ± {spread:.{metric.decimals}f}")


def mark_failures(table: FormattedTable, failures: pd.DataFrame) -> None:
    """Say where a method failed, in a table from `by_dataset`."""
    rows = {row[0].text: row for row in table.rows}
    for dataset, method in failures[["dataset", "method"]].to_numpy():
        # The search skips the first column, whose title a method might share.
        column = table.header.index(method, 1)
        rows[dataset][column] = Cell("failed")


def add_totals(
    table: FormattedTable, means: pd.Series, ranks: pd.Series, metric: Metric
) -> None:
    """Put each method's mean and mean rank below a table from `by_dataset`."""
    methods = table.header[1:]
    mean_cells = mark_best(means.reindex(methods), metric)
    table.totals.append([Cell("Mean"), *mean_cells])
    if metric.has_best:
        rank_cells = mark_best(ranks.reindex(methods), MEAN_RANK)
        table.totals.append([Cell("Mean rank"), *rank_cells])


def by_method(values: pd.DataFrame, metric: Metric, caption: str) -> FormattedTable:
    """Lay out one score with a row per method, and mark the best of each column."""
    columns = {name: mark_best(column, metric) for name, column in values.items()}
    return from_columns(caption, {"Method": values.index, **columns})


def format_summary(
    summary: pd.DataFrame, ranked_by: dict[str, Metric], caption: str
) -> FormattedTable:
    """Lay out the main scores and the ranking metric, with a row per method."""
    metrics = {name: METRICS[name] for name in SUMMARY_METRICS} | ranked_by
    metrics["mean_rank"] = MEAN_RANK
    columns = {m.title: mark_best(summary[name], m) for name, m in metrics.items()}
    return from_columns(caption, {"Method": summary.index, **columns})


def format_tests(tests: pd.DataFrame, control: str, metric: Metric) -> FormattedTable:
    """Lay out `Comparison.significance`, with the significant p-values marked."""
    columns = {
        "Against": list(tests.index),
        "Difference": [f"{difference:+.3f}" for difference in tests["difference"]],
        "Wins": list(tests["wins"]),
        "Ties": list(tests["ties"]),
        "Losses": list(tests["losses"]),
    }
    if "r_plus" in tests:
        columns["R+"] = [f"{rank_sum:.1f}" for rank_sum in tests["r_plus"]]
        columns["R−"] = [f"{rank_sum:.1f}" for rank_sum in tests["r_minus"]]
    columns["p"] = [_p_value(p) for p in tests["p_value"]]
    columns["Holm's p"] = [
        Cell(_p_value(p), best=verdict != "undecided")
        for p, verdict in zip(tests["p_holm"], tests["verdict"], strict=True)
    ]
    caption = f"{control} against each method, by {metric.title}"
    if not tests.empty:
        caption += f" ({tests['test'].iloc[0]} test)"
    return from_columns(caption, columns)


def format_bayesian(
    chances: pd.DataFrame, control: str, metric: Metric, rope: float
) -> FormattedTable:
    """Lay out `Comparison.bayesian`, with the likeliest outcome of each row marked."""
    rows = [[Cell(name), *format_numbers(row)] for name, row in chances.iterrows()]
    caption = (
        f"Probability that {control} is better, equivalent or worse, by {metric.title} "
        f"(Bayesian signed-rank test; differences up to {rope:g} are equivalent)"
    )
    return FormattedTable(caption, ["Against", *map(str.title, chances.columns)], rows)


def format_rank_tests(tests: dict[str, tuple[float, float]]) -> FormattedTable:
    """Lay out each test's statistic and p-value, where it could be made."""
    rows = [
        [Cell(name), Cell(f"{statistic:.2f}"), Cell(_p_value(p))]
        for name, (statistic, p) in tests.items()
        if not np.isnan(p)
    ]
    return FormattedTable("Do the ranks differ?", ["Test", "Statistic", "p"], rows)


def _p_value(p: float) -> str:
    if np.isnan(p):
        return "n/a"
    return f"<{SMALLEST_P}" if p < SMALLEST_P else f"{p:.3f}"
