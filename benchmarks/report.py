"""Turn the saved results into the pages and pictures that docs/reference/ shows."""

import os
import platform
from importlib.metadata import version

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import (
    baselines,
    decisions,
    export,
    formulas,
    fresh,
    history,
    keel,
    monotone,
    roles,
    unseen,
    verdict,
    words,
)
from benchmarks import prototypes as controls
from benchmarks.accuracy import CALIBRATION
from benchmarks.business import FILE, FRAME
from benchmarks.data import SUITE
from benchmarks.peers import ENSEMBLES, OURS, PROTOTYPES, TWIN, UNEVOLVED
from benchmarks.run import (
    BASELINES,
    DECISIONS,
    FORMULAS,
    HISTORY,
    KEEL,
    ROLES,
    VERDICT,
    WORDS,
)
from benchmarks.tables import TITLES, by_set, markdown

LIBRARIES = """scikit-learn imbalanced-learn catboost lightgbm numpy numba pandas
deap""".split()  # noqa: SIM905
PREAMBLE = (
    "A benchmark run writes this page. "
    "[The benchmarks](benchmarks.md#method) have the method."
)
PAPER_TABLES = {
    "table-1": "Table 1",
    "sweep-g_mean": "The weight α′, as printed",
    "long-sweep-g_mean": "The weight α′, in a longer search",
    "resampling-g_mean": "Against classical resampling",
    "noise": "Label noise",
}


def _read(out, part):
    files = sorted(out.glob(f"{part}.*.csv"))
    if not files:
        return None
    table = pd.concat(map(pd.read_csv, files), ignore_index=True)
    if (
        "folds_checksum" in table
        and table.groupby("dataset")["folds_checksum"].nunique().max() > 1
    ):
        raise ValueError(f"the methods of {part} did not all get the same folds")
    return table


def _peers(grid):
    return grid.drop(columns=[OURS, TWIN, UNEVOLVED, PROTOTYPES], errors="ignore")


def _summary(scores):
    grid = by_set(scores)
    means = pd.DataFrame(
        {t: by_set(scores, m).mean(skipna=False) for m, t in TITLES.items()}
    )
    means.insert(1, "Median", grid.median())
    ranked = grid[[OURS, *_peers(grid)]]
    means.insert(2, "Mean rank", ranked.rank(axis=1, ascending=False).mean())
    means.loc["The best peer of each set, in hindsight", "G-means"] = (
        _peers(grid).max(axis=1).mean()
    )
    return means.sort_values("G-means", ascending=False).rename_axis("Method")


def _each_set(scores, metrics, digits=3):
    columns = {}
    for metric in metrics:
        grid, title = by_set(scores, metric), TITLES[metric]
        best = _peers(grid).max(axis=1)
        columns[title] = grid[OURS]
        columns[f"Best peer's {title}"] = best.map(f"{{:.{digits}f}}".format) + (
            " " + _peers(grid).idxmax(axis=1)
        )
        columns[f"Lead in {title}"] = grid[OURS] - best
    return markdown(pd.DataFrame(columns).rename_axis("Data set"), digits)


def _calibration(scores):
    names = ["mean_probability", "rate", "top_probability", "top_rate"]
    pooled = scores[scores["method"] == OURS].groupby("dataset")[names].first()
    return pd.DataFrame(
        {
            "All rows": pooled["mean_probability"] / pooled["rate"],
            "Top 1%": pooled["top_probability"] / pooled["top_rate"],
        }
    ).rename_axis("Mean probability ÷ true rate"), pooled


def suite(scores):
    yield "## The suite"
    yield markdown(_summary(scores))
    yield "Each set, against whichever peer is best on it. A negative lead is a loss."
    yield _each_set(scores, ["g_mean", "average_precision"])
    ratios, pooled = _calibration(scores)
    overall = ratios["All rows"]
    yield (
        f"Mean probability ÷ true rate runs from {overall.min():.2f} to "
        f"{overall.max():.2f} over these sets. Among each set's top 1% of scores, "
        "which is too few rows to judge alone, the mean probability is "
        f"{pooled['top_probability'].mean():.3f} and the true rate "
        f"{pooled['top_rate'].mean():.3f}, on average."
    )


def multiclass(scores):
    yield "## Several classes"
    yield markdown(_summary(scores))
    yield _each_set(scores, ["g_mean"])


def large(scores):
    compared = scores[scores["dataset"] != CALIBRATION]
    yield "## Large sets"
    yield markdown(_summary(compared))
    yield _each_set(compared, ["g_mean", "average_precision"], 4)
    yield markdown(_calibration(scores)[0], 2)


def business(results):
    yield "## Business tables"
    titles = {**TITLES, "seconds": "Seconds to fit"}
    for metric in ("g_mean", "average_precision", "seconds"):
        table = results.pivot_table(metric, "method", "dataset", sort=False)
        if metric == "seconds":
            table["Total"] = table.sum(axis=1)
            yield markdown(table.drop(FILE).rename_axis(titles[metric]), 2)
            continue
        table["Mean"] = table.mean(axis=1)
        if metric == "g_mean":
            ours = results[results["method"] == FRAME].groupby("dataset")["estimate"]
            table.loc["UMCCM's own estimate"] = ours.mean()
        yield markdown(table.rename_axis(titles[metric]), 4)


def prototypes(scores):
    means = by_set(scores).mean(skipna=False)
    table = means[[*controls.methods()]].to_frame("G-means")
    table["The prototypes' lead"] = means[controls.OURS] - table["G-means"]
    yield "## Prototypes"
    yield markdown(table.sort_values("G-means", ascending=False).rename_axis("Method"))


def field(scores):
    titles = {"g_mean": "G-means", "rows_kept": "Rows kept", "fit_seconds": "Seconds"}
    table = pd.DataFrame(
        {t: by_set(scores, m).mean(skipna=False) for m, t in titles.items()}
    )
    table["Rows kept"] = table["Rows kept"].map("{:,.0f} ".format)
    yield "## Evolutionary methods"
    yield markdown(table.sort_values("G-means", ascending=False).rename_axis("Method"))


def noise(scores):
    means = {
        f"{n:.0%} noise": by_set(part).mean() for n, part in scores.groupby("noise")
    }
    table = pd.DataFrame(means).rename_axis("Mean G-means on the suite")
    yield "## Noisy labels"
    yield markdown(table.sort_values(table.columns[-1], ascending=False))


def samplers(scores):
    scores = scores.assign(
        sampler=scores["method"].str.split(" + ", regex=False).str[0]
    )
    grid = by_set(scores, by="sampler")
    table = pd.DataFrame(
        {
            "Sets on which it ran": grid.count().astype(str),
            "G-means": grid.mean(),
            "UMCCMSampler's lead on those": grid.rsub(
                grid["UMCCMSampler"], axis=0
            ).mean(),
        }
    )
    yield "## The sampler alone"
    yield markdown(table.sort_values(table.columns[-1]).rename_axis("Sampler"))
    pair = scores[scores["sampler"].isin(["UMCCMSampler", "RandomUnderSampler"])]
    by_learner = {
        name: by_set(p, by="learner").mean() for name, p in pair.groupby("sampler")
    }
    yield markdown(pd.DataFrame(by_learner).T.rename_axis("G-means"))


def fit(times):
    grid = by_set(times, "seconds")
    small = grid.index.isin(SUITE)
    totals = grid[small].sum().sort_values().to_frame("Seconds for the whole suite")
    totals["UMCCM's time ÷ this"] = totals.iloc[:, 0][OURS] / totals.iloc[:, 0]
    ensembles = grid.columns.intersection(ENSEMBLES)
    big = grid.loc[~small, [OURS, PROTOTYPES, "CatBoost", *ensembles]]
    big["UMCCM ÷ the fastest ensemble"] = big[OURS] / big[ensembles].min(axis=1)
    big["UMCCM ÷ CatBoost"] = big[OURS] / big["CatBoost"]
    yield "## Fitting"
    yield markdown(totals.rename_axis("Method"), 2)
    yield markdown(big.rename_axis("Seconds"), 2)


def resample(times):
    times = times.set_index("dataset")
    table = times.mul(1000).set_axis(
        ["UMCCMSampler", "BalancedRandomForest's fit"], axis=1
    )
    table["Ratio"] = times["ours"] / times["peer"]
    worst = table[table.index.isin(SUITE)]["Ratio"].idxmax()
    shown = table[~table.index.isin(SUITE) | table.index.isin(["vehicle", worst])]
    yield "## Resampling"
    yield f"Of the suite, Vehicle is shown, and {worst}, which has the worst ratio."
    yield markdown(shown.rename_axis("Milliseconds"), 2)


def predict(times):
    table = pd.DataFrame(
        {
            "Input": times["form"],
            "Rows": times["rows"].map("{:,} ".format),
            "UMCCM, ms": times["ours"] * 1000,
            "BalancedRandomForest, ms": times["peer"] * 1000,
            "Times as fast": times["peer"] / times["ours"],
            "Prototypes, times as fast": times["peer"] / times["prototypes"],
        }
    )
    yield "## Predicting"
    yield markdown(table.set_axis(times["dataset"]).rename_axis("Trained on"), 2)


def jobs(times):
    table = times.set_index("dataset").set_axis(["n_jobs=1", "n_jobs=2"], axis=1)
    table["Times as fast"] = table["n_jobs=1"] / table["n_jobs=2"]
    yield "## Two cores"
    yield markdown(table.rename_axis("Seconds to fit"), 2)


def scaling(times):
    ratios = times.assign(ratio=times["after"] / times["before"])
    table = ratios.pivot_table("ratio", "step", "estimator", sort=False)
    yield "## Ten times the data"
    yield markdown(table.rename_axis("Factor on the time"), 1)


def start(values):
    yield "## First use and memory"
    yield markdown(values.set_index("measure").rename_axis("Measure"), 1)


def features(times):
    table = times.set_index("job").rename_axis("Job")
    table["Ratio"] = table["ours"] / table["theirs"]
    table[["ours", "theirs"]] *= 1000
    yield "## Every feature"
    yield "CPU time and, for a whole process, its peak memory."
    titles = ["Ours, ms", "Nearest peer", "Its ms", "Our MB", "Its MB", "Ratio"]
    yield markdown(table.set_axis(titles, axis=1), 2)


def reporting(times):
    table = times.pivot_table("seconds", "job", "rows", sort=False)
    yield "## The time of a report"
    yield "Seconds of one core, for 30 generated data sets × 15 methods × 10 folds."
    titles = "{:,} rows a set".format
    yield markdown(table.rename(columns=titles).rename_axis("Job"), 1)


def picture(scores, times):
    """Mean G-means on the suite against mean fit time."""
    seconds = by_set(times[times["dataset"].isin(SUITE)], "seconds").mean()
    seconds = seconds.drop(PROTOTYPES, errors="ignore")
    accuracy = by_set(scores).mean()
    figure = Figure(figsize=(7.5, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    crowded = {
        "BalancedRandomForest": (-6, 2, "right"),
        "BalancedBagging": (4, 6, "left"),
    }
    crowded["RandomUnderSampler + forest"] = (-7, -3, "right")
    for name, spent in seconds.items():
        colour, weight = ("#c0392b", "bold") if name == OURS else ("#34495e", "normal")
        *offset, side = crowded.get(name, (7, -3, "left"))
        axes.scatter(spent, accuracy[name], color=colour, s=70 if name == OURS else 30)
        style = {"textcoords": "offset points", "ha": side, "size": 9}
        axes.annotate(
            name, (spent, accuracy[name]), offset, color=colour, weight=weight, **style
        )
    axes.set(
        xscale="log", xlabel="Mean seconds to fit, on one core", ylabel="Mean G-means"
    )
    axes.set_title(
        f"{scores['dataset'].nunique()} imbalanced data sets, default settings",
        loc="left",
    )
    axes.set_xlim(right=seconds.max() * 5)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def rows_picture(scores, suite_scores):
    """Mean G-means against the rows kept, evolved beside random."""
    means, whole = by_set(scores).mean(), by_set(suite_scores).mean()
    means["evolved, 24"], means["random, 24"] = means[[controls.OURS, "Random rows"]]
    figure = Figure(figsize=(7.5, 4), dpi=130, layout="constrained")
    axes, places = figure.subplots(), np.log2([*controls.SIZES, 4 * controls.SIZES[-1]])
    for arm, ensemble, colour in (
        ("evolved", OURS, "#c0392b"),
        ("random", TWIN, "#34495e"),
    ):
        line = [*(means[f"{arm}, {size}"] for size in controls.SIZES), whole[ensemble]]
        axes.plot(places[:-1], line[:-1], "o-", color=colour, label=f"{arm} rows")
        axes.plot(places[-2:], line[-2:], "o:", color=colour)
    axes.set_xticks(places, [*map(str, controls.SIZES), "The full\nensemble"])
    axes.set(xlabel="Rows kept", ylabel="Mean G-means")
    axes.set_title("The fewer rows a model keeps, the more the search adds", loc="left")
    axes.legend(frameon=False, loc="lower right")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _write_page(path, title, blocks):
    """Write a whole page of the manual, unless there is nothing to show."""
    if blocks:
        text = "\n\n".join([f"# {title}", PREAMBLE, *blocks])
        path.write_text(text + "\n", encoding="utf-8")
        print(f"wrote {path}")


def _keel_blocks(out):
    blocks = []
    homes = dict.fromkeys(KEEL, keel) | dict.fromkeys(BASELINES, baselines)
    for name, home in homes.items():
        if (results := _read(out, name)) is not None:
            blocks += getattr(home, f"report_{name}")(results)
    return blocks


def _paper_blocks(out):
    """Gather the tables that `umccm paper --out OUT/paper` has written."""
    blocks = []
    for name, heading in PAPER_TABLES.items():
        path = out / "paper" / "tables" / f"{name}.md"
        if path.exists():
            blocks += [f"## {heading}", path.read_text(encoding="utf-8").rstrip()]
    return blocks


def write(out):
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    machine = f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores"
    blocks = [f"{machine}; Python {platform.python_version()}, {libraries}."]
    accuracy = [business, suite, multiclass, large, prototypes, field, noise, samplers]
    speed = [fit, resample, predict, jobs, scaling, start, features, reporting]
    parts = {part.__name__: part for part in [*accuracy, *speed]}
    parts |= {name: getattr(decisions, f"report_{name}") for name in DECISIONS}
    parts |= {name: getattr(verdict, f"report_{name}") for name in VERDICT}
    parts |= {"unseen": unseen.report_unseen, "fresh": fresh.report_fresh}
    parts |= {name: getattr(roles, f"report_{name}") for name in ROLES}
    parts |= {name: getattr(words, f"report_{name}") for name in WORDS}
    parts |= {name: getattr(history, f"report_{name}") for name in HISTORY}
    parts |= {name: getattr(formulas, f"report_{name}") for name in FORMULAS}
    parts["monotone"] = monotone.report_monotone
    parts["agreement"] = export.report_agreement
    for name, part in parts.items():
        if (results := _read(out, name)) is not None:
            blocks += part(results)
            note = out / f"{name}.skipped.txt"
            if note.exists() and (skipped := note.read_text().split()):
                blocks.append(
                    f"Skipped, for want of their files: {', '.join(skipped)}."
                )
    _write_page(out / "figures.md", "Benchmark figures", blocks)
    _write_page(out / "keel.md", "Figures on KEEL's sets", _keel_blocks(out))
    paper_title = "Figures of the paper's experiments"
    _write_page(out / "paper-figures.md", paper_title, _paper_blocks(out))
    scores, times = _read(out, "suite"), _read(out, "fit")
    if scores is not None and times is not None:
        picture(scores, times).savefig(out / "accuracy-time.png")
    if scores is not None and (few := _read(out, "prototypes")) is not None:
        rows_picture(few, scores).savefig(out / "rows-kept.png")
