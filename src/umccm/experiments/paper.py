"""The paper's experiments, on our reconstruction of its method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from umccm.experiments import figures, report, store, tables
from umccm.experiments.comparison import compare
from umccm.experiments.methods import as_printed
from umccm.experiments.names import METRICS
from umccm.experiments.results import Comparison
from umccm.reporting.figures import figure_style, line_panels
from umccm.reporting.pages import Section, publish

ALPHAS = {a: float(Fraction(a)) for a in ("4/5", "2/3", "1/2", "1/3", "1/4", "1/5")}
# As printed, the search may stop before α′ has any effect, so it is also left to run.
# name: (n_iter_no_change, title)
SWEEPS = {
    "sweep": (1, "in the algorithm as printed"),
    "long-sweep": (10, "when the search stops only after ten generations without gain"),
}
G_MEAN = METRICS["g_mean"]
OURS = ("umccm-sampler", "umccm-paper")
CLASSICAL = ("rus", "ros", "smote", "tomek", "enn", "oss", "ncr", "nearmiss")


@dataclass(frozen=True)
class Effort:
    """How much cross-validation each experiment gets."""

    folds: int
    vehicle_runs: int  # of the sweep; the paper has ten runs of ten folds
    other_runs: int
    noise: tuple[float, ...]


FULL = Effort(folds=10, vehicle_runs=10, other_runs=3, noise=(0.1, 0.2, 0.3))
QUICK = Effort(folds=3, vehicle_runs=2, other_runs=1, noise=(0.2,))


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
    with store.claim(out):
        sections = _run(data, effort, out, announce, cv=effort.folds, **options)
        with figure_style():
            publish("The paper's experiments, on our reconstruction", sections, out)
    return sections


def _run(
    data: Mapping[str, Any],
    effort: Effort,
    out: Path,
    announce: Callable[[str], None],
    **options: Any,
) -> list[Section]:
    def run(name: str, sets: Any, methods: Any, **more: Any) -> Comparison:
        announce(name)
        return compare(sets, methods, out=out / name, **more, **options)

    others = dict(data)
    vehicle = {"vehicle": others.pop("vehicle")}
    sweeps: dict[str, list[Comparison]] = {}
    for name, (patience, _) in SWEEPS.items():
        sweep = partial(
            run,
            methods={"umccm-paper": as_printed(n_iter_no_change=patience)},
            grid={"alpha": ALPHAS},
            control="alpha=2/3",
            report=False,
        )
        sweeps[name] = [
            sweep(f"{name}-vehicle", vehicle, repeats=effort.vehicle_runs),
            sweep(f"{name}-others", others, repeats=effort.other_runs),
        ]
    methods = [*OURS, "umccm", "umccm-prototypes", "none", *CLASSICAL]
    noisy = {0.0: run("resampling", data, methods)} | {
        level: run(f"noise-{level:g}", data, methods, noise=level, report=False)
        for level in effort.noise
    }
    with figure_style():
        return [
            _setting(noisy[0], effort),
            *(_sweep(name, results) for name, results in sweeps.items()),
            _resampling(noisy[0]),
            _noise(noisy),
        ]


def _setting(result: Comparison, effort: Effort) -> Section:
    learner = result.run["methods"]["rus"]["learner"]
    text = [
        f"Samplers are followed by the learner {learner}, in {effort.folds}-fold cross-"
        f"validation. Runs of each sweep: {effort.vehicle_runs} on Vehicle, "
        f"{effort.other_runs} on the other sets.",
        "umccm-paper is the algorithm as printed, umccm-sampler our default sampler, "
        "umccm the classifier, and umccm-prototypes its model of a few rows.",
    ]
    return Section("Table 1", text, {"table-1": report.describe_data(result)})


def _sweep(name: str, results: list[Comparison]) -> Section:
    rates = ("g_mean", "tp_rate", "tn_rate")
    means = {m: pd.concat([r.table(m) for r in results]) for m in (*rates, "rows_kept")}
    scores = means["g_mean"].dropna()
    best = "; ".join(f"{_best(row)} on {dataset}" for dataset, row in scores.iterrows())
    text = [f"The paper finds α′ = 2/3 best. Here the best G-means is at {best}."]
    text += [f"Vehicle: {sentence}" for sentence in results[0].answer()[1:]]
    text += _notes(results)
    drawn = [figures.sweep(result, rates) for result in results]
    title = f"The weight α′, {SWEEPS[name][1]}"
    laid_out = {
        f"{name}-{m}": tables.by_dataset(
            table.set_axis([*ALPHAS], axis=1),
            METRICS[m],
            f"{METRICS[m].title} by alpha",
        )
        for m, table in means.items()
    }
    names = name, f"{name}-others"
    shown = {n: (figure, f"{title}.") for n, figure in zip(names, drawn, strict=True)}
    return Section(title, text, laid_out, shown)


def _best(scores: pd.Series) -> str:
    cells = tables.mark_best(scores, G_MEAN)
    best = [alpha for alpha, cell in zip(ALPHAS, cells, strict=True) if cell.best]
    return "any value" if len(best) == len(ALPHAS) else " = ".join(best)


def _resampling(result: Comparison) -> Section:
    summary = result.formatted_summary()
    g_means = tables.by_method(result.table().T, G_MEAN, "G-means")
    laid_out = {"resampling": summary, "resampling-g_mean": g_means}
    draw, caption = figures.FIGURES["roc"]
    text, roc = result.answer() + result.notes, {"roc": (draw(result), caption)}
    return Section("Against classical resampling", text, laid_out, roc)


def _noise(results: dict[float, Comparison]) -> Section:
    g_means = {f"{level:.0%}": r.summary()["g_mean"] for level, r in results.items()}
    means = pd.DataFrame(g_means)
    most = means.columns[-1]
    text = ["The paper claims to withstand noise better than classical resampling."]
    ran = means.dropna()
    best_classical = ran[most].filter(CLASSICAL).nlargest(1).index
    for name in [*ran.index.intersection(OURS), *best_classical]:
        role = "" if name in OURS else ", the best classical sampler there,"
        before, after = ran.loc[name].iloc[[0, -1]]
        text.append(
            f"With {most} noise, {name}{role} goes from a G-means of {before:.3f} "
            f"to {after:.3f}."
        )
    scores = pd.concat({level: result.table() for level, result in results.items()})
    panels = {
        dataset: {method: ([*results], line) for method, line in levels.items()}
        for dataset, levels in scores.groupby(level=1, sort=False)
    }
    figure = line_panels(panels, "Share of rare labels swapped", "G-means", points=True)
    table = tables.by_method(means, G_MEAN, "Mean G-means by label noise")
    caption = "In training, rare rows swap labels with as many common rows."
    text += _notes(list(results.values())[1:])
    return Section("Label noise", text, {"noise": table}, {"noise": (figure, caption)})


def _notes(results: list[Comparison]) -> list[str]:
    return list(dict.fromkeys(note for result in results for note in result.notes))
