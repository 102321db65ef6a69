"""Write a comparison's tables and figures, and the page that leads with its answer."""

import os
from itertools import product
from pathlib import Path

from umccm.experiments import figures, store, tables
from umccm.experiments.figures import Captioned
from umccm.experiments.records import Run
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
    """Replace the folder's report, and delete an earlier one's tables and figures.

    Unlike `write_report`, it expects the caller to hold the folder's lock already.
    """
    headline, *details = result.answer()
    _remove_earlier(folder)
    with figure_style():
        publish(headline, _sections(result, details), folder)


def describe_data(result: Comparison) -> FormattedTable:
    """Lay out each data set's size and imbalance, like the paper's Table 1."""
    header = [
        "Data set",
        "Attributes",
        "Positive class",
        "Positive rows",
        "Other rows",
        "Imbalance ratio",
    ]
    rows = []
    for name, data in result.record.datasets.items():
        n_positive = data.counts[data.positive]
        counts = [count for count in data.counts if count]  # A fold may lack a class.
        texts = [
            name,
            str(data.columns),
            str(data.classes[data.positive]),
            f"{n_positive:,}",
            f"{sum(counts) - n_positive:,}",
            f"{max(counts) / min(counts):.2f}",
        ]
        rows.append([Cell(text) for text in texts])
    return FormattedTable("The data sets", header, rows)


def _sections(result: Comparison, evidence: list[str]) -> list[Section]:
    """Lay the page out. Each table and figure is also saved, under its key."""
    others = [name for name in result.metrics if name != result.record.settings.metric]
    return [
        Section(
            "",
            evidence,
            tables={"summary": result.formatted_summary()},
            figures={
                "sweep": (figures.sweep(result), "Mean over the folds, along the grid.")
            },
        ),
        Section("Notes and failures", result.notes, style="warning"),
        Section(
            "Are the differences real?",
            tables=_test_tables(result),
            figures=figures.captioned(result, "critical-difference", "ranks"),
        ),
        Section(
            "Each data set",
            tables=_main_tables(result),
            figures=figures.captioned(result, "roc", "precision-recall")
            | _convergence_figures(result),
        ),
        Section(
            "The other scores",
            tables={name: result.formatted(name) for name in others},
            style="folded",
        ),
        Section(
            "Their standard deviations",
            tables={f"{name}-std": result.formatted(name, std=True) for name in others},
            style="folded",
        ),
        Section(
            "How to repeat it",
            _how_to_repeat(result.record),
            tables={"data": describe_data(result)},
            style="folded",
        ),
    ]


def _remove_earlier(folder: Path) -> None:
    """Delete an earlier run's tables and figures that this one might not overwrite.

    That run may have had more scores, seeds or searches. Its scores are recognised by
    their `-std` tables, so the user's own files stay.
    """
    scores = [
        path.name.removesuffix("-std.md") for path in folder.glob("tables/*-std.md")
    ]
    endings = (".md", ".tex", "-whole.tex")
    for score, kind, ending in product(scores, ("", "-std", "-seeds"), endings):
        (folder / "tables" / f"{score}{kind}{ending}").unlink(missing_ok=True)
    for suffix in ("pdf", "png"):
        for path in folder.glob(f"figures/convergence*.{suffix}"):
            path.unlink()


def _main_tables(result: Comparison) -> dict[str, FormattedTable]:
    """The main metric, alone and with its standard deviations."""
    settings = result.record.settings
    main = {
        settings.metric: result.formatted(),
        f"{settings.metric}-std": result.formatted(std=True),
    }
    if settings.seeds > 1:
        main[f"{settings.metric}-seeds"] = result.formatted(std="seeds")
    return main


def _test_tables(result: Comparison) -> dict[str, FormattedTable]:
    settings = result.record.settings
    control, metric = settings.control, result.metrics[settings.metric]
    omnibus_tests = {
        "Friedman": result.friedman(),
        "Iman-Davenport": result.iman_davenport(),
    }
    return {
        "rank-tests": tables.format_rank_tests(omnibus_tests),
        "significance": tables.format_tests(result.significance(), control, metric),
        "bayesian-test": tables.format_bayesian(
            result.bayesian(), control, metric, settings.rope
        ),
    }


def _convergence_figures(result: Comparison) -> dict[str, Captioned]:
    """A figure for each fitness, called `convergence`, `convergence-2` and so on."""
    by_name: dict[str, Captioned] = {}
    for number, (fitness, figure) in enumerate(figures.convergence(result).items(), 1):
        name = "convergence" if number == 1 else f"convergence-{number}"
        caption = (
            f"G of the best subset, measured as {fitness}: the mean over the folds, "
            "with a band of one standard deviation."
        )
        by_name[name] = figure, caption
    return by_name


def _how_to_repeat(run: Run) -> list[str]:
    """Give the settings, the versions, and each method with its parameters."""
    settings = run.settings
    folds = ", ".join(f"{name} {data.n_folds}" for name, data in run.datasets.items())
    overview = (
        f"Seed {settings.random_state}; label noise {settings.noise:g}; "
        f"preprocessing {settings.preprocessing}. "
        f"Folds: {folds}. Seeds on each fold: {settings.seeds}, listed in run.json."
    )
    if settings.max_evaluations:
        overview += f" Each search may make {settings.max_evaluations:,} evaluations."
    versions = ", ".join(f"{name} {number}" for name, number in run.versions.items())
    methods = [
        f"{name}: {', then '.join(method.steps)}"
        for name, method in run.methods.items()
    ]
    return [overview, f"Versions: {versions}.", *methods]
