"""Time every public feature, in Python and as a command, beside its nearest peer."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.metrics import geometric_mean_score
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.metrics import classification_report
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.data import generated
from benchmarks.speed import seconds
from umccm import UMCCMClassifier, UMCCMSampler, compare, datasets, load_model, metrics
from umccm.experiments.chc import CHCSampler


def cases(n_rows):
    """A table as a business keeps it: amounts, counts, categories, a date and gaps."""
    X, y = generated(n_rows, 20, rare=0.05)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X[:, :10].round(3)).add_prefix("x")
    table["visits"] = rng.poisson(3, n_rows)
    table["region"] = pd.cut(X[:, 10], 8, labels=[f"region {c}" for c in "abcdefgh"])
    table["day"] = pd.Timestamp("2024") + pd.to_timedelta(
        rng.integers(700, size=n_rows), "D"
    )
    table.loc[rng.random(n_rows) < 0.05, "x0"] = np.nan
    return table.assign(outcome=np.where(y, "fraud", "ok"))


def _python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def _start_up(folder):
    yield "umccm --help", _python("-m", "umccm", "--help"), "python", _python("-c", "")
    ours, theirs = "from umccm import UMCCMClassifier", "import imblearn.ensemble"
    yield "Import the classifier", _python("-c", ours), theirs, _python("-c", theirs)


def _metrics(folder):
    for n_rows in (100, 10**6):
        pair = np.random.default_rng(0).integers(3, size=(2, n_rows))
        for ours, theirs in (
            (metrics.g_mean, geometric_mean_score),
            (metrics.report, classification_report),
        ):
            job = f"{ours.__name__}, {n_rows:,} rows"
            yield job, partial(ours, *pair), theirs.__name__, partial(theirs, *pair)


def _files(folder):
    formats = {"csv": "csv", "parquet": "parquet", "xlsx": "excel"}
    for suffix, name in formats.items():
        options = {"engine": "calamine"} if suffix == "xlsx" else {}
        for n_rows in (300, 20_000 if suffix == "xlsx" else 500_000):
            path = folder / f"table.{suffix}"
            getattr(cases(n_rows), f"to_{name}")(path, index=False)
            theirs = partial(getattr(pd, f"read_{name}"), path, **options)
            job = f"read_table, {n_rows:,} rows of {suffix}"
            yield job, partial(datasets.read_table, path), f"pandas.read_{name}", theirs


def _models(folder):
    for n_rows in (1000, 100_000):
        data = generated(n_rows, rare=0.05)
        model, forest = (
            UMCCMClassifier().fit(*data),
            BalancedRandomForestClassifier().fit(*data),
        )
        ours, theirs, size = folder / "ours", folder / "theirs", f"{n_rows:,} rows"
        dump = partial(joblib.dump, forest, theirs)
        yield (
            f"save, model of {size}",
            partial(model.save, ours),
            "joblib.dump, forest",
            dump,
        )
        load = partial(joblib.load, theirs)
        yield (
            f"load_model, of {size}",
            partial(load_model, ours),
            "joblib.load, forest",
            load,
        )


def _awkward_fits(folder):
    forest = BalancedRandomForestClassifier()
    for n_rows, n_classes in ((2000, 10), (20_000, 10), (20_000, 50)):
        shares = 1 / np.arange(1, n_classes + 1)
        options = {"n_classes": n_classes, "weights": shares / shares.sum()}
        data = make_classification(n_rows, n_informative=10, random_state=0, **options)
        job, ours = (
            f"fit, {n_rows:,} rows in {n_classes} classes",
            UMCCMClassifier().fit,
        )
        yield (
            job,
            partial(ours, *data),
            "BalancedRandomForest",
            partial(forest.fit, *data),
        )
    encoder = OneHotEncoder(handle_unknown="ignore")
    theirs = make_pipeline(
        make_column_transformer((encoder, ["shop"]), remainder="passthrough"), forest
    )
    for n_rows in (5000, 200_000):
        X, y = generated(n_rows, 20, rare=0.02)
        shops = np.random.default_rng(0).zipf(1.2, n_rows) % 5000
        X = pd.DataFrame(X).add_prefix("x").assign(shop=shops.astype(str))
        job = f"fit, {n_rows:,} rows, {X['shop'].nunique():,} categories"
        peer = "one-hot, BalancedRandomForest"
        yield job, partial(UMCCMClassifier().fit, X, y), peer, partial(theirs.fit, X, y)


def _searches(folder):
    X, y = datasets.load_vehicle()
    ours, chc = UMCCMSampler(random_state=0), CHCSampler(random_state=0)
    yield (
        "fit_resample, Vehicle",
        partial(ours.fit, X, y),
        "our CHC",
        partial(chc.fit, X, y),
    )

    points, subsets = X.to_numpy(float), []

    def accuracy(_, labels, kept):
        subsets.append(kept)
        labels = labels.to_numpy()
        model = KNeighborsClassifier(1).fit(points[kept], labels[kept])
        return np.mean(model.predict(points) == labels)

    ours = UMCCMSampler(fitness=accuracy, max_iter=5, random_state=0)
    ours.fit(X, y)
    calls = list(subsets)
    job, peer = "fit_resample, own fitness, 5 generations", "the fitness calls alone"
    yield job, partial(ours.fit, X, y), peer, lambda: [accuracy(X, y, k) for k in calls]

    forest, folds = BalancedRandomForestClassifier(), StratifiedKFold(5)
    yield (
        "compare, a forest on Vehicle",
        partial(compare, {"vehicle": (X, y)}, [forest], cv=folds, verbose=False),
        "cross_validate",
        partial(
            cross_validate, forest, X, y, cv=folds, scoring=["accuracy", "roc_auc"]
        ),
    )


# What someone would write in place of each command: pandas around our estimators.
_SCRIPT = """
import sys, pandas as pd, umccm
job, data, model, out = sys.argv[1:]
table = pd.read_csv(data, parse_dates=["day"])
X, y = table.drop(columns="outcome"), table["outcome"]
if job == "fit":
    umccm.UMCCMClassifier(random_state=0).fit(X, y).save(out)
elif job == "predict":
    table[["fraud", "ok"]] = umccm.load_model(model).predict_proba(X)
    table.to_csv(out, index=False)
else:
    table.iloc[umccm.UMCCMSampler().fit(X, y).sample_indices_].to_csv(out, index=False)
"""


def _commands(folder):
    data, model, out = (folder / name for name in ("cases.csv", "model", "out.csv"))
    commands = {
        "fit": [data, "--model", model],
        "predict": [model, data, "--out", out],
        "resample": [data, "--out", out],
    }
    for n_rows in (300, 10**6):
        cases(n_rows).to_csv(data, index=False)
        for job, arguments in commands.items():
            ours = _python("-m", "umccm", job, *arguments)
            theirs = _python("-c", _SCRIPT, job, data, model, out)
            yield f"umccm {job}, {n_rows:,} rows", ours, "a script with pandas", theirs


def timings():
    UMCCMClassifier().fit(*datasets.load_german())  # Compile first.
    groups = [_start_up, _metrics, _files, _models, _awkward_fits, _searches, _commands]
    with tempfile.TemporaryDirectory() as folder:
        for group in groups:
            for job, ours, peer, theirs in group(Path(folder)):
                yield {
                    "job": job,
                    "ours": seconds(ours),
                    "peer": peer,
                    "theirs": seconds(theirs),
                }
