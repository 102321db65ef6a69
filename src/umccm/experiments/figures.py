"""Figures of a comparison. Each is None where there is nothing to draw."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from umccm.experiments import statistics
from umccm.experiments.fold_result import FoldResult
from umccm.experiments.records import Run
from umccm.experiments.results import Comparison
from umccm.reporting import figures
from umccm.reporting.figures import COLOURS, Line, Panels, line_panels
from umccm.reporting.wording import shorten

Captioned: TypeAlias = tuple[Figure | None, str]
SweepCurve: TypeAlias = list[tuple[Any, str]]  # each x, with the method that ran there

N_CONVERGENCE_POINTS = 200  # A convergence curve is drawn through this many budgets.
# An axis label and a tick label are shortened to this many characters.
AXIS_LABEL_LENGTH = 34
TICK_LABEL_LENGTH = 16
# In inches: the width, the height without any method, and what each method adds.
RANKS_SIZE = 6.5, 0.8, 0.26
CRITICAL_DIFFERENCE_SIZE = 7.5, 1.5, 0.17
# A label stands this share of the axis away from its line in Demšar's diagram.
LABEL_MARGIN = 0.04
ZERO_WIDTH_SPACE = "\u200b"


def captioned(result: Comparison, *names: str) -> dict[str, Captioned]:
    """Draw some of `FIGURES`, and return each with its caption."""
    by_name = {}
    for name in names:
        draw, caption = FIGURES[name]
        by_name[name] = draw(result), caption
    return by_name


def roc(result: Comparison) -> Figure | None:
    """ROC curves of the positive class."""
    panels = _panels(result, partial(_pooled_curve, figures.roc_line, result))
    return line_panels(panels, "FP-rate", "TP-rate", unit=True)


def precision_recall(result: Comparison) -> Figure | None:
    """Precision-recall curves of the positive class."""
    curve = partial(_pooled_curve, figures.precision_recall_line, result)
    return line_panels(_panels(result, curve), "Recall", "Precision", unit=True)


def _panels(result: Comparison, line_of: Callable[[str, str], Line | None]) -> Panels:
    """Return a panel for each data set, with the line of each method that has one."""
    panels: dict[str, dict[str, Line]] = {}
    for dataset, g_means in result.table("g_mean").iterrows():
        panels[dataset] = {}
        for method in g_means.dropna().index:  # those that did not fail there
            line = line_of(dataset, method)
            if line is not None:
                panels[dataset][method] = line
    return panels


def _pooled_curve(
    trace: Callable[[Any, Any], Line], result: Comparison, dataset: str, method: str
) -> Line | None:
    """Trace the positive class's scores, from the test rows of all folds together."""
    folds = result.outcomes(dataset, method)
    scores = [fold.class_scores for fold in folds if fold.class_scores is not None]
    if not scores:
        return None
    positive = result.record.datasets[dataset].positive
    true = np.concatenate([fold.arrays["true"] for fold in folds])
    return trace(true == positive, np.concatenate(scores)[:, positive])


def convergence(result: Comparison) -> dict[str, Figure]:
    """Convergence curves. Each fitness has its own figure, as G is not comparable."""

    def progress(dataset: str, method: str) -> Line | None:
        return _progress(result.outcomes(dataset, method))

    by_fitness: dict[str, dict[str, dict[str, Line]]] = {}
    for dataset, lines in _panels(result, progress).items():
        for method, line in lines.items():
            fitness = result.record.methods[method].fitness or f"{method}'s fitness"
            panels = by_fitness.setdefault(fitness, {})
            panels.setdefault(dataset, {})[method] = line
    by_name = {
        fitness: line_panels(panels, "Evaluations", shorten(fitness, AXIS_LABEL_LENGTH))
        for fitness, panels in by_fitness.items()
    }
    return {
        fitness: figure for fitness, figure in by_name.items() if figure is not None
    }


def _progress(folds: list[FoldResult]) -> Line | None:
    """Return the best G by evaluations: its mean ± standard deviation over folds.

    A search that has ended keeps its last value.
    """
    searches = []
    for fold in folds:
        history = fold.history
        if history and all("n_evaluations" in g and "g_mean" in g for g in history):
            evaluations = np.array([entry["n_evaluations"] for entry in history])
            best_g = np.array([entry["g_mean"] for entry in history])
            searches.append((evaluations, best_g))
    if not searches:
        return None
    # From when every search has scored its first population, until the last one ends.
    start = max(evaluations[0] for evaluations, _ in searches)
    end = max(evaluations[-1] for evaluations, _ in searches)
    budgets = np.linspace(start, end, N_CONVERGENCE_POINTS)
    curves = []
    for evaluations, best_g in searches:
        last_within_budget = evaluations.searchsorted(budgets, "right") - 1
        curves.append(best_g[last_within_budget])
    mean = np.mean(curves, axis=0)
    spread = np.std(curves, axis=0, ddof=1) if len(curves) > 1 else 0
    return budgets, mean, mean - spread, mean + spread


def sweep(result: Comparison, metrics: Sequence[str] = ()) -> Figure | None:
    """Plot `metrics` against the grid's first parameter, with a panel per data set.

    By default it shows the comparison's main metric.
    """
    record = result.record
    curves = _sweep_curves(record)
    if not curves:
        return None
    metrics = metrics or [record.settings.metric]
    titles = [result.metrics[metric].title for metric in metrics]
    panels: dict[str, dict[str, Line]] = {dataset: {} for dataset in record.datasets}
    for metric, title in zip(metrics, titles, strict=True):
        for dataset, means in result.table(metric).iterrows():
            for name, curve in curves.items():
                label = f"{title}, {name}" if len(metrics) > 1 else name
                xs = [x for x, _ in curve]
                methods = [method for _, method in curve]
                panels[dataset][label] = xs, means[methods].to_numpy()
    if len(panels) > 1:
        panels = {
            "Mean over the data sets": _mean_panel(list(panels.values())),
            **panels,
        }
    y_label = "Mean over the folds" if len(metrics) > 1 else titles[0]
    return line_panels(panels, shorten(record.settings.grid[0]), y_label, points=True)


def _sweep_curves(run: Run) -> dict[str, SweepCurve]:
    """Return the curves by name. A method outside the grid is a horizontal line."""
    points = {
        name: method.point for name, method in run.methods.items() if method.point
    }
    if not points:
        return {}
    curves: dict[str, SweepCurve] = {}
    for method, point in points.items():
        x = shorten(point.label, TICK_LABEL_LENGTH) if point.x is None else point.x
        curves.setdefault(point.curve, []).append((x, method))
    # Numbers run from left to right, and other values stay in the user's order.
    if all(point.x is not None for point in points.values()):
        curves = {name: sorted(curve) for name, curve in curves.items()}
    first_curve = next(iter(curves.values()))
    for method in run.methods:
        if method not in points:
            curves[method] = [(x, method) for x, _ in first_curve]
    return curves


def _mean_panel(panels: list[dict[str, Line]]) -> dict[str, Line]:
    """Average each line over panels that all have the same lines, at the same x."""
    mean_panel: dict[str, Line] = {}
    for name, (xs, _) in panels[0].items():
        lines = [panel[name] for panel in panels]
        mean_panel[name] = xs, np.mean([ys for _, ys in lines], axis=0)
    return mean_panel


def mean_ranks(result: Comparison) -> Figure | None:
    """Bars of the mean ranks, the best on top."""
    ranks = result.ranks().mean().sort_values()
    if len(ranks) < 2:
        return None
    figure = _figure_for(len(ranks), *RANKS_SIZE)
    axes = figure.add_subplot()
    labels = [shorten(name) for name in ranks.index]
    bars = axes.barh(range(len(ranks)), ranks, tick_label=labels, color=COLOURS[0])
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set_xlabel(f"Mean rank by {_metric_title(result)} (1 is best)")
    axes.invert_yaxis()
    return figure


def critical_difference(result: Comparison) -> Figure | None:
    """Demšar's diagram: a bar joins methods that Nemenyi's test cannot tell apart."""
    ranks = result.ranks()
    n_datasets, n_methods = ranks.shape
    if n_datasets < 2 or n_methods < 2:
        return None
    # Imported here: it loads seaborn, which takes half a second.
    from scikit_posthocs import critical_difference_diagram, posthoc_nemenyi_friedman

    p_values = posthoc_nemenyi_friedman(ranks.to_numpy())
    figure = _figure_for(n_methods, *CRITICAL_DIFFERENCE_SIZE)
    axes = figure.add_subplot()
    texts = [f"{shorten(name)} ({rank:.2f})" for name, rank in ranks.mean().items()]
    # The library identifies methods by their labels, and shortened names may coincide.
    labels = _made_distinct(texts)
    critical_difference_diagram(
        pd.Series(ranks.mean().to_numpy(), labels),
        pd.DataFrame(p_values.to_numpy(), labels, labels),
        ax=axes,
        label_fmt_left="{label} ",
        label_fmt_right=" {label}",
        elbow_props={"color": "#333333", "lw": 0.8},
        marker_props={"s": 12},
        crossbar_props={"color": COLOURS[0], "linewidth": 3},
        text_h_margin=LABEL_MARGIN * n_methods,  # The axis is in ranks.
    )
    axes.spines["top"].set_visible(True)
    difference = statistics.critical_difference(n_datasets, n_methods)
    title = f"Mean rank by {_metric_title(result)}; critical difference"
    axes.set_title(f"{title} {difference:.2f}", fontsize=10, pad=20)
    return figure


def _made_distinct(labels: list[str]) -> list[str]:
    """Pad each repeat of a label with one more invisible character."""
    return [
        label + ZERO_WIDTH_SPACE * labels[:position].count(label)
        for position, label in enumerate(labels)
    ]


def _figure_for(
    n_methods: int, width: float, base_height: float, height_per_method: float
) -> Figure:
    height = base_height + height_per_method * n_methods
    return Figure(figsize=(width, height), layout="constrained")


def _metric_title(result: Comparison) -> str:
    return result.metrics[result.record.settings.metric].title


# file name: (what draws it, its caption)
FIGURES: dict[str, tuple[Callable[[Comparison], Figure | None], str]] = {
    "critical-difference": (
        critical_difference,
        "A bar joins methods whose ranks do not differ by Nemenyi's test at 5%.",
    ),
    "ranks": (mean_ranks, "Mean rank over the data sets."),
    "roc": (roc, "ROC curves of the positive class, with all test folds pooled."),
    "precision-recall": (
        precision_recall,
        "Precision and recall of the positive class, with all test folds pooled.",
    ),
}
