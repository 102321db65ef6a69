"""The paper's experiments, on our reconstruction of its method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from umccm.experiments import figures, report, store, tables
from umccm.experiments.baselines.variants import as_printed
from umccm.experiments.comparison import compare
from umccm.experiments.names import METRICS
from umccm.experiments.results import Comparison
from umccm.reporting.figures import figure_style, line_panels
from umccm.reporting.pages import Section, publish


@dataclass(frozen=True)
class Effort:
    """How much cross-validation each experiment gets."""

    folds: int
    vehicle_runs: int  # repeats of the sweep on Vehicle; the paper has ten
    other_runs: int  # repeats of the sweep on each other data set
    noise: tuple[float, ...]  # the levels of label noise


class Sweep(NamedTuple):
    """One way to run the sweep of α′."""

    name: str
    n_iter_no_change: int
    title: str


FULL = Effort(folds=10, vehicle_runs=10, other_runs=3, noise=(0.1, 0.2, 0.3))
QUICK = Effort(folds=3, vehicle_runs=2, other_runs=1, noise=(0.2,))

ALPHAS = {a: float(Fraction(a)) for a in ("4/5", "2/3", "1/2", "1/3", "1/4", "1/5")}
PAPERS_BEST_ALPHA = "2/3"
# As printed, the search may stop before α′ has any effect, so a longer one is run too.
SWEEPS = (
    Sweep("sweep", 1, "in the algorithm as printed"),
    Sweep(
        "long-sweep",
        10,
        "when the search stops only after ten generations without gain",
    ),
)
SWEEP_RATES = ("g_mean", "tp_rate", "tn_rate")

OUR_SAMPLERS = ("umccm-sampler", "umccm-paper")
CLASSICAL_SAMPLERS = ("rus", "ros", "smote", "tomek", "enn", "oss", "ncr", "nearmiss")
METHODS = (*OUR_SAMPLERS, "umccm", "umccm-prototypes", "none", *CLASSICAL_SAMPLERS)
G_MEAN = METRICS["g_mean"]


def run_paper(
    data: Mapping[str, Any],
    effort: Effort,
    out: Path,
    announce: Callable[[str], None],
    **options: Any,
) -> list[Section]:
    """Run each experiment into a folder of `out`, and sum them up in `report.html`.

    `data` must hold `"vehicle"`. The options are `compare`'s.
    """

    def run(name: str, datasets: Any, methods: Any, **more: Any) -> Comparison:
        announce(name)
        return compare(
            datasets, methods, cv=effort.folds, out=out / name, **more, **options
        )

    with store.claim(out):
        sweeps = {sweep: _run_sweep(sweep, data, effort, run) for sweep in SWEEPS}
        clean = run("resampling", data, METHODS)
        noisy = {
            level: run(f"noise-{level:g}", data, METHODS, noise=level, report=False)
            for level in effort.noise
        }
        with figure_style():
            sections = [
                _setting_section(clean, effort),
                *(_sweep_section(sweep, *results) for sweep, results in sweeps.items()),
                _resampling_section(clean),
                _noise_section(clean, noisy),
            ]
            publish("The paper's experiments, on our reconstruction", sections, out)
    return sections


def _run_sweep(
    sweep: Sweep,
    data: Mapping[str, Any],
    effort: Effort,
    run: Callable[..., Comparison],
) -> tuple[Comparison, Comparison]:
    """Sweep α′, the weight of G against a subset's size.

    The paper sweeps it on Vehicle. The other sets get fewer repeats.
    """
    others = dict(data)
    vehicle = {"vehicle": others.pop("vehicle")}
    options = {
        "methods": {"umccm-paper": as_printed(n_iter_no_change=sweep.n_iter_no_change)},
        "grid": {"alpha": ALPHAS},
        "control": f"alpha={PAPERS_BEST_ALPHA}",
        "report": False,
    }
    return (
        run(f"{sweep.name}-vehicle", vehicle, repeats=effort.vehicle_runs, **options),
        run(f"{sweep.name}-others", others, repeats=effort.other_runs, **options),
    )


def _setting_section(result: Comparison, effort: Effort) -> Section:
    learner = result.record.methods["rus"].learner  # All samplers have the same.
    text = [
        f"Samplers are followed by the learner {learner}, in {effort.folds}-fold cross-"
        f"validation. Runs of each sweep: {effort.vehicle_runs} on Vehicle, "
        f"{effort.other_runs} on the other sets.",
        "umccm-paper is the algorithm as printed, umccm-sampler our default sampler, "
        "umccm the classifier, and umccm-prototypes its model of a few rows.",
    ]
    return Section("Table 1", text, {"table-1": report.describe_data(result)})


def _sweep_section(sweep: Sweep, vehicle: Comparison, others: Comparison) -> Section:
    """Say which α′ is best on each data set, with a table for each score."""

    def means_by_alpha(metric: str) -> pd.DataFrame:
        means = pd.concat([vehicle.table(metric), others.table(metric)])
        return means.set_axis(list(ALPHAS), axis="columns")

    best = "; ".join(
        f"{_best_alphas(g_means)} on {dataset}"
        for dataset, g_means in means_by_alpha("g_mean").dropna().iterrows()
    )
    _, *evidence = vehicle.answer()  # Its headline would repeat `best`.
    text = [
        f"The paper finds α′ = {PAPERS_BEST_ALPHA} best. "
        f"Here the best G-means is at {best}.",
        *(f"Vehicle: {sentence}" for sentence in evidence),
        *_distinct_notes([vehicle, others]),
    ]
    named_tables = {}
    for name in (*SWEEP_RATES, "rows_kept"):
        metric = METRICS[name]
        named_tables[f"{sweep.name}-{name}"] = tables.by_dataset(
            means_by_alpha(name), metric, caption=f"{metric.title} by alpha"
        )
    title = f"The weight α′, {sweep.title}"
    named_figures = {
        sweep.name: (figures.sweep(vehicle, SWEEP_RATES), f"{title}."),
        f"{sweep.name}-others": (figures.sweep(others, SWEEP_RATES), f"{title}."),
    }
    return Section(title, text, named_tables, named_figures)


def _best_alphas(g_means: pd.Series) -> str:
    """Name the values of α′ that the table marks as best."""
    cells = tables.mark_best(g_means, G_MEAN)
    best = [alpha for alpha, cell in zip(ALPHAS, cells, strict=True) if cell.best]
    return "any value" if len(best) == len(ALPHAS) else " = ".join(best)


def _resampling_section(result: Comparison) -> Section:
    named_tables = {
        "resampling": result.formatted_summary(),
        "resampling-g_mean": tables.by_method(result.table().T, G_MEAN, "G-means"),
    }
    text = result.answer() + result.notes
    named_figures = figures.captioned(result, "roc")
    return Section("Against classical resampling", text, named_tables, named_figures)


def _noise_section(clean: Comparison, noisy: dict[float, Comparison]) -> Section:
    """Show how each method's G-means drops as more training labels are swapped."""
    by_level = {0.0: clean, **noisy}
    means = pd.DataFrame(
        {
            f"{level:.0%}": result.summary()["g_mean"]
            for level, result in by_level.items()
        }
    )
    text = [
        "The paper claims to withstand noise better than classical resampling.",
        *_losses_to_noise(means.dropna()),
        *_distinct_notes(list(noisy.values())),
    ]
    table = tables.by_method(means, G_MEAN, "Mean G-means by label noise")

    levels = list(by_level)
    scores = pd.concat([result.table() for result in by_level.values()])
    panels = {}
    for dataset in clean.record.datasets:
        at_each_level = scores.loc[[dataset]]
        panels[dataset] = {method: (levels, ys) for method, ys in at_each_level.items()}
    figure = line_panels(panels, "Share of rare labels swapped", "G-means", points=True)
    caption = "In training, rare rows swap labels with as many common rows."
    return Section("Label noise", text, {"noise": table}, {"noise": (figure, caption)})


def _losses_to_noise(means: pd.DataFrame) -> list[str]:
    """Say how much the highest noise hurts our samplers, and the best classical one.

    `means` has a row for each method, and a column for each noise level, ascending.
    """
    no_noise, highest_noise = means.columns[0], means.columns[-1]
    best_classical = means[highest_noise].filter(CLASSICAL_SAMPLERS).nlargest(1).index
    sentences = []
    for name in [*means.index.intersection(OUR_SAMPLERS), *best_classical]:
        aside = "" if name in OUR_SAMPLERS else ", the best classical sampler there,"
        before, after = means.loc[name, no_noise], means.loc[name, highest_noise]
        sentences.append(
            f"With {highest_noise} noise, {name}{aside} goes from a G-means of "
            f"{before:.3f} to {after:.3f}."
        )
    return sentences


def _distinct_notes(results: list[Comparison]) -> list[str]:
    return list(dict.fromkeys(note for result in results for note in result.notes))
