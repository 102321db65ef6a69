"""Time every public feature, in Python and as a command, beside its nearest peer.

Each group yields a job's name, our way to do it, the peer's name and its way.
"""

import re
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
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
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

from benchmarks import feature_commands
from benchmarks.data import generated
from benchmarks.feature_tables import (
    NOTE_SIZES,
    SIZES,
    SLOW_SIZES,
    SMALL,
    TENFOLD,
    USUAL,
    cases,
    notes,
    payments,
    visits,
)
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

# The methods of `compare` that are written here, and not taken from a library.
OWN_METHODS = """rusboost smoteboost under-bagging smote-bagging self-paced
random-search hill-climbing""".split()  # noqa: SIM905
SEARCH_BUDGET = 1000  # evaluations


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


def _lightgbm():
    return LGBMClassifier(n_jobs=1, verbose=-1)


def _for_lightgbm(X):
    texts = X.select_dtypes(include=["object", "string"])
    return X.astype({"day": "int64"} | dict.fromkeys(texts, "category"))


def _estimators(folder, n_rows):
    """We get the raw table; LightGBM, at its defaults, gets dates as numbers."""
    y = (X := cases(n_rows)).pop("outcome")
    prepared, size = _for_lightgbm(X), f"{n_rows:,} rows"
    model = UMCCMClassifier(random_state=0)
    few = UMCCMPrototypeClassifier(random_state=0)
    peer = _lightgbm()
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
    by_region = partial(labelled, by="region", out=folder / "report.json")
    yield f"evaluate, by region, as JSON, {size}", by_region, "without them", labelled


def _one_row(folder):
    y = (X := cases(USUAL)).pop("outcome")
    model, row = UMCCMClassifier(random_state=0).fit(X, y), X[:1]
    as_text = row.astype({"day": str})
    prepared = _for_lightgbm(X)
    peer = partial(_lightgbm().fit(prepared, y).predict, prepared[:1])
    for form, given in (
        ("a frame", row),
        ("a frame with the date as text", as_text),
        ("a dict with the date as text", as_text.iloc[0].to_dict()),
    ):
        yield (
            f"predict, one row, {form}",
            partial(model.predict, given),
            "LightGBM",
            peer,
        )


def _options(folder, n_rows):
    """What invented columns, monotone constraints and units add to a fit."""
    y = (X := cases(n_rows)).pop("outcome")
    default = UMCCMClassifier(random_state=0)
    plain = UMCCMClassifier(max_formulas=0, random_state=0)
    monotone = UMCCMClassifier(monotone={"visits": 1, "x1": -1}, random_state=0)
    for option, ours, theirs in (
        ("invented columns", default, plain),
        ("monotone constraints", monotone, default),
    ):
        for method, arguments in (("fit", (X, y)), ("predict_proba", (X,))):
            yield (
                f"{method} with {option}, {n_rows:,} rows",
                partial(getattr(ours, method), *arguments),
                "without them",
                partial(getattr(theirs, method), *arguments),
            )
    y = (X := visits(n_rows)).pop("outcome")
    ours, theirs = (partial(default.fit, T, y) for T in (X, X.drop(columns="patient")))
    yield f"fit with units to find, {n_rows:,} rows", ours, "without them", theirs


def _history(folder, n_rows):
    """LightGBM gets the ids as numbers, and so works out no history."""
    y = (X := payments(n_rows)).pop("outcome")
    model = UMCCMClassifier(random_state=0)
    peer = "LightGBM", _lightgbm(), _for_lightgbm(X)
    yield from _life_cycle(model, X, y, *peer, f"{n_rows:,} payments", folder)
    export = partial(model.to_onnx, folder / "ours.onnx")
    save = partial(model.save, folder / "ours")
    yield f"to_onnx, model of {n_rows:,} payments", export, "save", save


def _words(folder, n_rows):
    y = (X := notes(NOTE_SIZES[n_rows])).pop("outcome")
    model = UMCCMClassifier(random_state=0)
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    peer = "TF-IDF, logistic", pipeline, X["note"]
    yield from _life_cycle(model, X, y, *peer, f"{len(X):,} notes", folder)
    names = pipeline[0].get_feature_names_out
    job = f"top_words, model of {len(X):,} notes"
    yield job, model.top_words, "get_feature_names_out", names


def _life_cycle(model, X, y, name, peer, prepared, size, folder):
    """Fit, score, explain, evaluate, save and load."""
    fit, predict = partial(model.fit, X, y), partial(model.predict_proba, X)
    yield f"fit, {size}", fit, name, partial(peer.fit, prepared, y)
    yield f"predict_proba, {size}", predict, name, partial(peer.predict_proba, prepared)
    some = X[: SLOW_SIZES[USUAL]]
    yield (
        f"explain, {len(some):,} of {size}",
        partial(model.explain, some),
        "predict_proba alone",
        partial(model.predict_proba, some),
    )
    yield (
        f"evaluate, {size}",
        partial(evaluate, model, X, y),
        "predict_proba alone",
        predict,
    )
    ours, theirs = folder / "ours", folder / "theirs"
    dump, load = partial(joblib.dump, peer, theirs), partial(joblib.load, theirs)
    yield f"save, model of {size}", partial(model.save, ours), "joblib.dump", dump
    yield f"load_model, model of {size}", partial(load_model, ours), "joblib.load", load


def _wide_reasons(folder):
    for n_columns in (100, 1000):
        X, y = generated(5000, n_columns, rare=0.05)
        model, rows = UMCCMClassifier(random_state=0).fit(X, y), X[y == 1][:20]
        yield (
            f"explain, {len(rows)} rows of {n_columns:,} columns",
            partial(model.explain, rows),
            "LightGBM's TreeSHAP",
            partial(_lightgbm().fit(X, y).predict, rows, pred_contrib=True),
        )


def _date_patterns(folder, n_rows):
    table, path, pattern = cases(n_rows), folder / "table.csv", "%d%b%Y"
    table.to_csv(path, index=False, date_format=pattern)
    yield (
        f"read_table, {n_rows:,} rows with a date pattern",
        partial(datasets.read_table, path, date_patterns={"day": pattern}),
        "read_csv",
        partial(pd.read_csv, path, parse_dates=["day"], date_format=pattern),
    )


def _own_methods(folder):
    """Two folds each, with the columns scaled as in KEEL's protocol."""
    for n_rows in (500, 5000):
        data = {"generated": generated(n_rows, 20, rare=0.05)}
        run = partial(compare, data, cv=2, preprocessing="minmax", verbose=False)
        for method in OWN_METHODS:
            is_search = method in ("random-search", "hill-climbing")
            budget = SEARCH_BUDGET if is_search else None
            yield (
                f"compare, {method}, {n_rows:,} rows",
                partial(run, [method], max_evaluations=budget),
                "balanced-forest",
                partial(run, ["balanced-forest"]),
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


def _warm_up(folder):
    """Compile the kernels, and import what is imported on first use."""
    X, y = datasets.load_german()
    for model in (UMCCMClassifier(), UMCCMPrototypeClassifier()):
        model.fit(X, y).to_onnx(folder / "warm.onnx")
        evaluate(model, X, y, out=folder / "warm.html")
    for make in (cases, payments, notes):
        y = (X := make(10_000)).pop("outcome")
        UMCCMClassifier(random_state=0).fit(X, y).explain(X[:2])


def timings():
    groups = [feature_commands.start_up, _metrics, _files, _saving, _awkward_fits]
    groups += [_searches, _own_methods, _one_row, _wide_reasons]
    for group in (_estimators, feature_commands.on_cases):
        groups += [partial(group, n_rows=n_rows) for n_rows in SIZES]
    for group in (
        _options,
        _history,
        _words,
        _date_patterns,
        feature_commands.on_other_tables,
    ):
        groups += [partial(group, n_rows=n_rows) for n_rows in (USUAL, TENFOLD)]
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
