"""Time every public feature, in Python and as a command, beside its nearest peer.

Each group yields a job's name, our way to do it, the peer's name and its way.
"""

import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.metrics import geometric_mean_score
from lightgbm import LGBMClassifier
from scipy.io.arff import loadarff
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.metrics import (
    average_precision_score,
    classification_report,
    precision_recall_curve,
    roc_auc_score,
)
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from benchmarks.data import generated
from umccm import (
    UMCCMClassifier,
    UMCCMPrototypeClassifier,
    UMCCMSampler,
    compare,
    datasets,
    evaluate,
    load_model,
    metrics,
)
from umccm.experiments.chc import CHCSampler

SMALL, USUAL, TENFOLD = SIZES = 300, 50_000, 500_000  # rows
SLOW_SIZES = {SMALL: SMALL, USUAL: 2000, TENFOLD: 20_000}  # for reasons and workbooks
# Only the process itself can tell its peak: a child's rusage counts its parent's too.
_TELL_PEAK = """
import atexit, sys
if sys.platform == "linux":
    atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
"""
_UMCCM = "from umccm.cli import start; start()"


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


def _measured(job, budget):
    """Return the least CPU time of some calls, and the peak MB if it is a process."""
    import resource  # Not on Windows, where the other parts still run.

    def clock():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    times = []
    while not times or (sum(times) < budget and len(times) < 200):
        start, result = clock(), job()
        times.append(clock() - start)
    peak = re.search(rb"VmHWM:\s*(\d+)", getattr(result, "stderr", b""))
    return min(times), int(peak[1]) * 1024 / 1e6 if peak else np.nan


def _python(program, *arguments):
    command = [sys.executable, "-c", _TELL_PEAK + program, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def _start_up(folder):
    yield "umccm --help", _python(_UMCCM, "--help"), "python", _python("")
    ours, theirs = "from umccm import UMCCMClassifier", "import imblearn.ensemble"
    yield "Import the classifier", _python(ours), theirs, _python(theirs)


def _metrics(folder):
    for n_rows in (100, 10**6):
        pair = np.random.default_rng(0).integers(3, size=(2, n_rows))
        for ours, theirs in (
            (metrics.g_mean, geometric_mean_score),
            (metrics.report, classification_report),
        ):
            job = f"{ours.__name__}, {n_rows:,} rows"
            yield job, partial(ours, *pair), theirs.__name__, partial(theirs, *pair)


def _write_arff(table, path):
    lines = [
        "@relation cases",
        *(f"@attribute {c} numeric" for c in table.columns[:-3]),
    ]
    lines += [
        "@attribute region {a,b,c,d,e,f,g,h}",
        "@attribute day date yyyy-MM-dd",
        "@attribute outcome {fraud,ok}",
        "@data",
    ]
    table = table.assign(region=table["region"].str[-1])
    lines.append(table.to_csv(header=False, index=False, na_rep="?"))
    path.write_text("\n".join(lines))


def _files(folder):
    frame = pd.DataFrame
    formats = {
        "csv": (partial(frame.to_csv, index=False), pd.read_csv, {}),
        "parquet": (frame.to_parquet, pd.read_parquet, {}),
        "xlsx": (
            partial(frame.to_excel, index=False),
            pd.read_excel,
            {"engine": "calamine"},
        ),
        "arff": (_write_arff, loadarff, {}),
    }
    for suffix, (write, read, options) in formats.items():
        path = folder / f"table.{suffix}"
        for n_rows in SLOW_SIZES.values() if suffix in ("xlsx", "arff") else SIZES:
            write(cases(n_rows), path)
            yield (
                f"read_table, {n_rows:,} rows of {suffix}",
                partial(datasets.read_table, path),
                read.__name__,
                partial(read, path, **options),
            )


def _saving(folder):
    ours, theirs = folder / "ours", folder / "theirs"
    for n_rows in (1000, 100_000):
        data, size = generated(n_rows, rare=0.05), f"model of {n_rows:,} rows"
        model = UMCCMClassifier().fit(*data)
        forest = BalancedRandomForestClassifier().fit(*data)
        dump, load = partial(joblib.dump, forest, theirs), partial(joblib.load, theirs)
        yield f"save, {size}", partial(model.save, ours), "joblib.dump, forest", dump
        yield f"load_model, {size}", partial(load_model, ours), "joblib.load", load
        export = partial(model.to_onnx, folder / "ours.onnx")
        yield f"to_onnx, {size}", export, "joblib.dump, forest", dump


def _estimators(folder, n_rows):
    """We get the raw table; LightGBM, at its defaults, gets dates as numbers."""
    y = (X := cases(n_rows)).pop("outcome")
    prepared, size = X.assign(day=X["day"].astype("int64")), f"{n_rows:,} rows"
    model = UMCCMClassifier(random_state=0)
    few = UMCCMPrototypeClassifier(random_state=0)
    peer = LGBMClassifier(n_jobs=1, verbose=-1)
    peer_fit = partial(peer.fit, prepared, y)
    peer_predict = partial(peer.predict_proba, prepared)
    for name, ours in (("", model), ("Prototypes' ", few)):
        yield f"{name}fit, {size}", partial(ours.fit, X, y), "LightGBM", peer_fit
        predict = partial(ours.predict_proba, X)
        yield f"{name}predict_proba, {size}", predict, "LightGBM", peer_predict
    some = SLOW_SIZES[n_rows]
    yield (
        f"explain, {some:,} rows",
        partial(model.explain, X[:some]),
        "LightGBM's TreeSHAP",
        partial(peer.predict, prepared[:some], pred_contrib=True),
    )
    is_rare, held_out = y == "fraud", np.nan_to_num(model.oob_decision_function_[:, 0])
    curve = partial(precision_recall_curve, is_rare, held_out)
    job = f"operating_points, model of {size}"
    yield job, model.operating_points, "precision_recall_curve", curve

    def scores():
        rare = model.predict_proba(X)[:, 0]
        return roc_auc_score(is_rare, rare), average_precision_score(is_rare, rare)

    drift, labelled = partial(evaluate, model, X), partial(evaluate, model, X, y)
    predict = partial(model.predict_proba, X)
    yield f"evaluate, no labels, {size}", drift, "predict_proba alone", predict
    yield f"evaluate, {size}", labelled, "two scores, no intervals", scores
    page = partial(labelled, out=folder / "page.html")
    yield f"evaluate, with the page, {size}", page, "without it", labelled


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
_OPENING = """
import sys, numpy as np, pandas as pd, umccm
data, model, out = sys.argv[1:]
def read():
    table = pd.read_csv(data, parse_dates=["day"])
    return table, table.drop(columns="outcome", errors="ignore"), table.get("outcome")
"""
_SCORE = """
table, X, y = read()
model = umccm.load_model(model)
table[["fraud", "ok"]] = model.predict_proba(X)
"""
_WRITE = "table.to_csv(out, index=False)"
_FIT = "umccm.{}(random_state=0).fit(*read()[1:]).save({})"
_TOP = 'table["flag"] = table["fraud"].rank(method="first", ascending=False) <= 50\n'
_REASONS = """
effects = model.explain(X).to_numpy()
table[["first", "second", "third"]] = X.columns.to_numpy()[np.argsort(-effects)[:, :3]]
"""
_EVALUATE = "print(umccm.evaluate(umccm.load_model(model), *read()[1:], out={}))"
_RESAMPLE = """
table, X, y = read()
table = table.iloc[umccm.UMCCMSampler(random_state=0).fit(X, y).sample_indices_]
"""
_COMMANDS = {  # In order: the first makes the model.
    "fit": ("{data} --model {model}", _FIT.format("UMCCMClassifier", "model")),
    "fit --prototypes 24": (
        "{data} --model {out}.umccm",
        _FIT.format("UMCCMPrototypeClassifier", "out"),
    ),
    "predict": ("{model} {data} --out {out}", _SCORE + _WRITE),
    "predict --top 50": ("{model} {data} --out {out}", _SCORE + _TOP + _WRITE),
    "predict --reasons 3": ("{model} {data} --out {out}", _SCORE + _REASONS + _WRITE),
    "evaluate": ("{model} {data}", _EVALUATE.format(None)),
    "evaluate --out": ("{out}.html {model} {data}", _EVALUATE.format("out + '.html'")),
    "export": ("{model} --out {out}.onnx", "umccm.load_model(model).to_onnx(out)"),
    "resample": ("{data} --out {out}", _RESAMPLE + _WRITE),
}


def _commands(folder, n_rows):
    """Whole processes. `evaluate` gets no labels, unless it is to write its page."""
    table, few = cases(n_rows), SLOW_SIZES[n_rows]
    tables = {
        "evaluate": table.drop(columns="outcome"),
        "predict --reasons 3": table[:few],
    }
    table.to_csv(folder / "cases.csv", index=False)
    for job, (arguments, script) in _COMMANDS.items():
        data = folder / ("other.csv" if job in tables else "cases.csv")
        if job in tables:
            tables[job].to_csv(data, index=False)
        files = {"data": data, "model": folder / "model", "out": folder / "out.csv"}
        words = [word.format(**files) for word in f"{job} {arguments}".split()]
        yield (
            f"umccm {job}, {len(tables.get(job, table)):,} rows",
            _python(_UMCCM, *words),
            "a script with pandas",
            _python(_OPENING + script, *files.values()),
        )


def _warm_up(folder):
    """Compile the kernels, and import what is imported on first use."""
    X, y = datasets.load_german()
    for model in (UMCCMClassifier(), UMCCMPrototypeClassifier()):
        model.fit(X, y).to_onnx(folder / "warm.onnx")
        evaluate(model, X, y, out=folder / "warm.html")


def timings():
    groups = [_start_up, _metrics, _files, _saving, _awkward_fits, _searches]
    groups += [partial(g, n_rows=n) for g in (_estimators, _commands) for n in SIZES]
    with tempfile.TemporaryDirectory() as folder:
        _warm_up(Path(folder))
        for group in groups:
            for job, ours, peer, theirs in group(Path(folder)):
                # One short process is too noisy for the job that has a target.
                budget = 5 if job == f"umccm predict, {SMALL} rows" else 0.3
                spent, peak = _measured(ours, budget)
                its_time, its_peak = _measured(theirs, budget)
                yield {
                    "job": job,
                    "ours": spent,
                    "peer": peer,
                    "theirs": its_time,
                    "our_megabytes": peak,
                    "their_megabytes": its_peak,
                }
