"""Lay out a comparison's scores and tests as tables."""

import numpy as np
import pandas as pd

from umccm.experiments.names import MEAN_RANK, METRICS, Metric
from umccm.reporting.tables import Cell, FormattedTable, format_numbers, from_columns

_MAIN = ["g_mean", "tp_rate", "tn_rate", "roc_auc", "average_precision", "fit_seconds"]


def mark_best(values: pd.Series, metric: Metric) -> list[Cell]:
    """Format the values of one score, or mean ranks."""
    return format_numbers(values, metric.decimals, metric.sign < 0)


def by_dataset(
    values: pd.DataFrame, metric: Metric, caption: str, std: pd.DataFrame | None = None
) -> FormattedTable:
    """Lay out one score with a row a data set, and mark the best of each row."""
    rows = []
    for name, row in values.iterrows():
        cells = mark_best(row, metric)
        for i, spread in enumerate(() if std is None else std.loc[name]):
            if not np.isnan(spread):
                text = f"{cells[i].text} ± {spread:.{metric.decimals}f}"
                cells[i] = cells[i]._replace(text=text)
        rows.append([Cell(name), *cells])
    return FormattedTable(caption, ["Data set", *values.columns], rows)


def mark_failures(table: FormattedTable, failures: pd.DataFrame) -> None:
    """Say where a method failed, in a table from `by_dataset`."""
    rows = {row[0].text: row for row in table.rows}
    for dataset, method in failures[["dataset", "method"]].to_numpy():
        rows[dataset][table.header.index(method, 1)] = Cell("failed")


def add_totals(
    table: FormattedTable, means: pd.Series, ranks: pd.Series, metric: Metric
) -> None:
    """Put each method's mean and mean rank below a table from `by_dataset`."""
    for title, row, kind in [("Mean", means, metric), ("Mean rank", ranks, MEAN_RANK)]:
        cells = mark_best(row.reindex(table.header[1:]), kind)
        table.totals.append([Cell(title), *cells])


def by_method(values: pd.DataFrame, metric: Metric, caption: str) -> FormattedTable:
    """Lay out one score with a row a method, and mark the best of each column."""
    columns = {name: mark_best(column, metric) for name, column in values.items()}
    return from_columns(caption, {"Method": values.index, **columns})


def format_summary(
    summary: pd.DataFrame, ranked_by: dict[str, Metric], caption: str
) -> FormattedTable:
    """Lay out the main scores and the one that ranks go by, with a row a method."""
    shown = {name: METRICS[name] for name in _MAIN} | ranked_by
    shown["mean_rank"] = MEAN_RANK
    columns = {m.title: mark_best(summary[name], m) for name, m in shown.items()}
    return from_columns(caption, {"Method": summary.index, **columns})


def format_tests(tests: pd.DataFrame, control: str, metric: Metric) -> FormattedTable:
    """Lay out `Comparison.significance`, with the significant p-values marked."""
    significant = tests["verdict"] != "undecided"
    sums = {"R+": "r_plus", "R−": "r_minus"} if "r_plus" in tests else {}
    columns = {
        "Against": tests.index,
        "Difference": map("{:+.3f}".format, tests["difference"]),
        **{name.title(): tests[name] for name in ("wins", "ties", "losses")},
        **{title: map("{:.1f}".format, tests[name]) for title, name in sums.items()},
        "p": map(_p_value, tests["p_value"]),
        "Holm's p": map(Cell, map(_p_value, tests["p_holm"]), significant),
    }
    test = "".join(f" ({name} test)" for name in set(tests["test"]))
    caption = f"{control} against each method, by {metric.title}{test}"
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
    return "n/a" if np.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
