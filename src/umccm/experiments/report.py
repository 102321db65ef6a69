"""Write a comparison's tables and figures, and the page that leads with its answer."""

import os
from itertools import product
from pathlib import Path
from typing import Any

from umccm.experiments import figures, store, tables
from umccm.experiments.results import Comparison
from umccm.reporting.figures import figure_style
from umccm.reporting.pages import Section, publish
from umccm.reporting.tables import Cell, FormattedTable


def write_report(result: Comparison, folder: str | os.PathLike[str]) -> None:
    """Write `report.html`, `tables/` and `figures/` for a result or a selection of it.

    Examples
    --------
    >>> write_report(result.select(["rus", "smote"]), "two")  # doctest: +SKIP
    """
    with store.claim(Path(folder)):
        publish_report(result, Path(folder))


def publish_report(result: Comparison, folder: Path) -> None:
    """Write the report into a folder that has been claimed."""
    metric = result.run["metric"]
    rest = [name for name in result.metrics if name != metric]
    others = {name: result.formatted(name) for name in rest}
    spreads = {f"{name}-std": result.formatted(name, std=True) for name in rest}
    main = {metric: result.formatted(), f"{metric}-std": result.formatted(std=True)}
    if result.run["seeds"] > 1:
        main[f"{metric}-seeds"] = result.formatted(std="seeds")
    summary = result.formatted_summary()
    data = {"data": describe_data(result)}
    headline, *evidence = result.answer()
    _remove_earlier(folder)
    with figure_style():
        drawn = {k: (draw(result), text) for k, (draw, text) in figures.FIGURES.items()}
        ranking = {name: drawn.pop(name) for name in ("critical-difference", "ranks")}
        sweep = figures.sweep(result), "Mean over the folds, along the grid."
        sections = [
            Section("", evidence, {"summary": summary}, {"sweep": sweep}),
            Section("Notes and failures", result.notes, style="warning"),
            Section("Are the differences real?", [], _tests(result), ranking),
            Section("Each data set", [], main, drawn | _convergence(result)),
            Section("The other scores", [], others, style="folded"),
            Section("Their standard deviations", [], spreads, style="folded"),
            Section("How to repeat it", _settings(result.run), data, style="folded"),
        ]
        publish(headline, sections, folder)


def _remove_earlier(folder: Path) -> None:
    """An earlier run may have had more scores, seeds or searches than this one."""
    scores = [
        path.name.removesuffix("-std.md") for path in folder.glob("tables/*-std.md")
    ]
    for score, kind, suffix in product(scores, ("", "-std", "-seeds"), ("md", "tex")):
        (folder / "tables" / f"{score}{kind}.{suffix}").unlink(missing_ok=True)
    for path in folder.glob("figures/convergence*.p[dn][fg]"):
        path.unlink()


def _tests(result: Comparison) -> dict[str, FormattedTable]:
    run = result.run
    about = run["control"], result.metrics[run["metric"]]
    overall = {"Friedman": result.friedman(), "Iman-Davenport": result.iman_davenport()}
    return {
        "rank-tests": tables.format_rank_tests(overall),
        "significance": tables.format_tests(result.significance(), *about),
        "bayesian-test": tables.format_bayesian(result.bayesian(), *about, run["rope"]),
    }


def _convergence(result: Comparison) -> dict[str, Any]:
    return {
        "convergence" + (f"-{number}" if number > 1 else ""): (
            figure,
            f"G of the best subset, measured as {fitness}: the mean over the folds, "
            "with a band of one standard deviation.",
        )
        for number, (fitness, figure) in enumerate(
            figures.convergence(result).items(), 1
        )
    }


def describe_data(result: Comparison) -> FormattedTable:
    """Lay out each data set's size and imbalance, like the paper's Table 1."""
    rows = []
    for name, data in result.run["datasets"].items():
        label, rare = (data[key][data["positive"]] for key in ("classes", "counts"))
        counts = [count for count in data["counts"] if count]
        sizes = (
            f"{rare:,}",
            f"{sum(counts) - rare:,}",
            f"{max(counts) / min(counts):.2f}",
        )
        rows.append([Cell(str(x)) for x in (name, data["columns"], label, *sizes)])
    header = ["Data set", "Attributes", "Positive class", "Positive rows", "Other rows"]
    return FormattedTable("The data sets", [*header, "Imbalance ratio"], rows)


def _settings(run: dict[str, Any]) -> list[str]:
    folds = [f"{name} {len(data['seeds'])}" for name, data in run["datasets"].items()]
    budget = run["max_evaluations"]
    return [
        f"Seed {run['random_state']}; label noise {run['noise']:g}. "
        f"Folds: {', '.join(folds)}. Seeds on each fold: {run['seeds']}, listed in "
        "run.json."
        + (f" Each search may make {budget:,} evaluations." if budget else ""),
        f"Versions: {', '.join(map(' '.join, run['versions'].items()))}.",
        *(f"{n}: {', then '.join(m['steps'])}" for n, m in run["methods"].items()),
    ]
