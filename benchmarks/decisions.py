"""Reasons, operating points, intervals and drift, each against an independent truth.

Each part yields dicts, and `report_<part>` turns their table into Markdown blocks.
"""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks import business
from benchmarks.data import LARGE, generated
from benchmarks.speed import seconds
from benchmarks.tables import markdown
from umccm import UMCCMClassifier, evaluate
from umccm.reporting.intervals import Outcomes, score_table
from umccm.roles.splits import time_blocks

EXPLAINED_ROWS, KERNEL_ROWS, KERNEL_BACKGROUND, TRUE_BACKGROUND = 100, 12, 100, 2000
ASKED = {"recall": (0.5, 0.8), "precision": (0.3, 0.7), "flag_rate": (0.01, 0.05, 0.2)}
N_SIMULATIONS, N_SPLITS, SPLIT_SIZES = 200, 10, (50, 200, 1000, 5000)


def _fit(X, y):
    with warnings.catch_warnings(action="ignore"):
        return UMCCMClassifier(random_state=0).fit(X, y)


def _rows(X, y, some):
    return X.take(some, axis=0), np.asarray(y)[some]


def _shuffled(n_rows, seed=0):
    order = np.random.default_rng(seed).permutation(n_rows)
    return map(np.sort, np.split(order, [3 * n_rows // 4]))


def _converged(score, rows, background, n_pairs):
    """Shapley values by brute force: random orders, each also in reverse."""
    rng, n_columns = np.random.default_rng(1), rows.shape[1]
    turns = rng.random((n_pairs, n_columns)).argsort(axis=1)
    turns = np.r_[turns, n_columns - 1 - turns]
    partners = np.tile(np.resize(background, (n_pairs, n_columns)), (2, 1))[:, None]
    is_own = turns[:, None] < np.arange(n_columns + 1)[:, None]
    values = []
    for row in rows:
        scores = score(np.where(is_own, row, partners).reshape(-1, n_columns))
        steps = np.diff(scores.reshape(len(turns), -1))
        values.append(np.take_along_axis(steps, turns, axis=1).mean(axis=0))
    return np.array(values)


def _log_odds(model, rows):
    return logit(model.predict_proba(rows)[:, 1])


def reasons(data, environment):
    """Flagged rows of 20 columns. Errors are shares of the true values' size."""
    import shap

    tables = {"generated": generated(40_000, 20, 0.02), **dict(data.each(["campaign"]))}
    for name, (X, y) in (tables | dict(data.each(["satimage"]))).items():
        X, (train, test) = np.asarray(X, float), _shuffled(len(y))
        leading = np.argsort(-_fit(*_rows(X, y, train)).feature_importances_)[:20]
        X, rng = X[:, leading], np.random.default_rng(0)
        model = _fit(*_rows(X, y, train))
        rows = X[test][model.predict(X[test]) == 1][:EXPLAINED_ROWS]
        score, drawn = partial(_log_odds, model), X[rng.permutation(train)]
        own = model.reference_.background.numbers
        exact = _converged(score, rows, own, 600)
        true = _converged(score, rows[:KERNEL_ROWS], drawn, TRUE_BACKGROUND)
        bulk = X[rng.integers(len(X), size=60_000)]
        per_row = seconds(partial(model.predict_proba, bulk)) / len(bulk)
        spent = seconds(partial(model.explain, rows)) / len(rows)
        found = {"explain": (model.explain(rows).to_numpy(), spent, exact)}
        for key, background, options in [
            ("KernelExplainer, 100 rows", drawn[:KERNEL_BACKGROUND], {}),
            ("The same, l1_reg=False", drawn[:KERNEL_BACKGROUND], {"l1_reg": False}),
            ("The same, on our background", own, {"l1_reg": False}),
        ]:
            np.random.seed(0)  # noqa: NPY002 (shap draws from it)
            start, explainer = (
                time.perf_counter(),
                shap.KernelExplainer(score, background),
            )
            values = explainer.shap_values(rows[:KERNEL_ROWS], silent=True, **options)
            spent = (time.perf_counter() - start) / KERNEL_ROWS
            same = (
                exact
                if background is own
                else _converged(score, rows[:KERNEL_ROWS], background, 1000)
            )
            found[key] = values, spent, same[:KERNEL_ROWS]
        for key, (values, spent, same) in found.items():
            yield {
                "dataset": name,
                "method": key,
                "milliseconds": 1000 * spent,
                "scored_rows": spent / per_row,
                "own_error": np.linalg.norm(values - same) / np.linalg.norm(same),
                "error": np.linalg.norm(values[:KERNEL_ROWS] - true)
                / np.linalg.norm(true),
                "leading": np.mean(abs(values).argmax(1) == abs(same).argmax(1)),
            }


def report_reasons(results):
    yield "## Reasons"
    yield (
        f"Flagged rows of three tables of 20 columns: {EXPLAINED_ROWS} of each for "
        f"`explain`, and {KERNEL_ROWS} for shap. An error is the root mean square gap "
        "to converged Shapley values, as a share of their size: for the method's own "
        f"background, and for {TRUE_BACKGROUND:,} training rows as the background."
    )
    titles = {
        "milliseconds": "ms a row",
        "scored_rows": "In rows scored",
        "own_error": "Error, own background",
        "error": "Error, training rows",
        "leading": "Same leading column",
    }
    means = results.groupby("method", sort=False)[list(titles)].mean()
    yield markdown(means.rename(columns=titles).rename_axis("Mean of the tables"))
    each = results[results["method"] == "explain"].set_index("dataset")[list(titles)]
    yield markdown(each.rename(columns=titles).rename_axis("explain"))


def _splits(data):
    for seed in business.SEEDS:
        for load in business.TABLES:
            table, name = load(seed), load.__name__
            yield name, "random", table.X, table.y, *_shuffled(len(table.y), seed)
            if table.date and not seed:
                yield name, "later", table.X, table.y, *table.split(0)
    for name, (X, y) in data.each(LARGE):
        for seed in business.SEEDS:
            yield name, "random", X, y, *_shuffled(len(y), seed)


def operating_points(data, environment):
    """A precision is asked for that a cut of the given recall has on held-out rows."""
    for name, split, X, y, train, test in _splits(data):
        model, (X, y) = _fit(*_rows(X, y, train)), _rows(X, y, test)
        probabilities, y = model.predict_proba(X), y.astype(bool)
        table = model.operating_points()
        for measure, levels in ASKED.items():
            for level in levels:
                asked = level
                if measure == "precision":
                    asked = np.interp(level, table["recall"], table["precision"])
                model.set_params(operating_point={measure: asked})
                flagged = model.decide(probabilities).astype(bool)
                of_rows = {"recall": flagged[y], "precision": y[flagged]}
                counted = of_rows.get(measure, flagged)
                yield {
                    "dataset": name,
                    "split": split,
                    "measure": measure,
                    "level": level,
                    "asked": asked,
                    "found": counted.mean(),
                    "chance": np.sqrt(2 / np.pi * (1 - asked) / asked / len(counted)),
                }


def report_operating_points(results):
    yield "## Operating points"
    yield (
        "What the test rows gave ÷ what was asked. The precisions are those of the "
        "cuts with a recall of 0.3 and 0.7. *Random* is the mean of three splits, and "
        "a miss is taken on each. *Later* test rows follow training in time, so they "
        "show how drift moves a cut."
    )
    results = results.assign(
        ratio=results["found"] / results["asked"],
        request=results["measure"].str.replace("_", " ")
        + results["level"].map(" {:g}".format),
        rows=results["dataset"] + ", " + results["split"],
    )
    grid = results.pivot_table("ratio", "rows", "request", sort=False)
    misses = results.assign(miss=abs(results["ratio"] - 1))
    means = misses.pivot_table("miss", "split", "request", sort=False)
    chance = results[results["split"] == "random"].groupby("request")["chance"].mean()
    means = means.rename("**Mean miss, {}**".format)
    means.loc["A perfect cut's, by chance"] = chance
    yield markdown(pd.concat([grid, means]), 2)


def _simulated(n_rows, design, rng):
    """A score and a label that share an effect of the row's group, or of its days."""
    units = {"rows": np.arange(n_rows)}
    shared = rng.normal(size=(2, n_rows))
    if design == "groups":
        units["rows"] = np.arange(n_rows) // 20
        shared = shared[:, units["rows"]]
    if design == "time":
        units["time"] = time_blocks(np.arange(n_rows, dtype=float))
        shared = shared[:, (np.arange(n_rows) + rng.integers(30)) // 30]
    odds = shared[0] + rng.normal(size=n_rows) - 3.5
    labels = (rng.random(n_rows) < expit(odds + shared[1])).astype(np.intp)
    decided = (odds > -2.8).astype(np.intp)
    return Outcomes(labels, decided, expit(odds), 1, [0, 1]), list(units.values())


def intervals(data, environment):
    """The truth is that of four million rows. About 8% of the rows are rare."""
    rng = np.random.default_rng(0)
    truth = score_table(*_simulated(4_000_000, "rows", rng), rng)["value"]
    for design, n_rows in [
        ("rows", 300),
        ("rows", 2000),
        ("groups", 2000),
        ("time", 2000),
    ]:
        tables = [
            score_table(*_simulated(n_rows, design, rng), rng)
            for _ in range(N_SIMULATIONS)
        ]
        covered = pd.concat(
            [truth.between(t["low"], t["high"]) for t in tables], axis=1
        )
        yield {"design": f"{n_rows:,} rows, by {design}", **covered.mean(axis=1)}


def report_intervals(results):
    yield "## Intervals"
    yield (
        f"The share of {N_SIMULATIONS} simulations in which a 95% interval held the "
        "truth. Groups have 20 rows; in time, runs of 30 rows are alike."
    )
    shown = ["g_mean", "roc_auc", "average_precision", "brier"]
    shown += ["recall_1", "fp_rate_1", "precision_1"]
    table = results.set_index("design")[shown]
    yield markdown(table.rename(columns=lambda name: name.removesuffix("_1")), 2)


def _faults(model, X):
    """Yield tables with one fault each, its column, and the words that name it."""
    watched = evaluate(model, X).drift.index
    kinds = dict(zip(X.columns, model.column_kinds_, strict=True))
    numbers = [c for c in watched if kinds.get(c) == "number" and X[c].median() != 0]
    words = [c for c in watched if kinds.get(c) == "category"]
    if numbers:
        yield "unit", X.assign(**{numbers[0]: 100 * X[numbers[0]]}), numbers[0], "unit"
    yield "empty", X.assign(**{watched[0]: np.nan}), watched[0], "gone empty"
    if words:
        column = X[words[0]].astype(object).where(np.arange(len(X)) % 4 > 0, "new")
        yield "category", X.assign(**{words[0]: column}), words[0], "new categories"


def drift(data, environment):
    """Reports on random test rows: as they are, and with faults."""
    tables = [(load.__name__, load(0)) for load in business.TABLES]
    tables = [(name, (table.X, table.y)) for name, table in tables]
    others = ["satimage", "ada", "hypothyroid", "nursery", "german", "vehicle"]
    for name, (X, y) in [*tables, *data.each(others)]:
        X, rng = pd.DataFrame(X).rename(columns=str), np.random.default_rng(0)
        for seed in range(2):
            train, test = _shuffled(len(y), seed)
            model = _fit(*_rows(X, y, train))
            for size in (size for size in SPLIT_SIZES if size <= len(test)):
                about = {"dataset": name, "rows": size}
                for _ in range(min(N_SPLITS, len(test) // size)):
                    new = X.take(rng.choice(test, size, replace=False))
                    alarm = evaluate(model, new).drift["alarm"].any()
                    yield {**about, "fault": "none", "alarm": alarm}
                for fault, changed, column, words in _faults(model, new):
                    finding = evaluate(model, changed).drift.loc[column, "finding"]
                    yield {**about, "fault": fault, "alarm": words in finding}


def report_drift(results):
    yield "## Drift"
    n_reports, n_tables = (
        (results["fault"] == "none").sum(),
        results["dataset"].nunique(),
    )
    yield (
        f"Random test rows of {n_tables} tables. The share of {n_reports} reports on "
        "unchanged rows that raised any alarm, and the share of faults that were named."
    )
    titles = {
        "none": "False alarms",
        "unit": "A column × 100",
        "empty": "An empty column",
        "category": "A new category in a quarter of the rows",
    }
    shares = results.pivot_table("alarm", "rows", "fault")[list(titles)]
    yield markdown(shares.rename(columns=titles, index="{:,} rows".format))
