"""How closely onnxruntime follows `predict_proba`, on the business tables' test rows.

`agreement` yields dicts, and `report_agreement` turns their table into Markdown blocks.
"""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import business
from benchmarks.speed import seconds
from umccm import UMCCMClassifier, UMCCMPrototypeClassifier

MODELS = {"Classifier": UMCCMClassifier, "Prototypes": UMCCMPrototypeClassifier}
TOLERANCE = 1e-4


def inputs(model, X):
    """Return each column as the graph takes it, made with pandas alone."""
    found = {}
    for (name, column), kind in zip(X.items(), model.column_kinds_, strict=True):
        if kind == "category":
            found[name] = column.astype(object).fillna("").map(str).to_numpy(object)
        elif kind in ("date", "time"):
            since = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
            found[name] = since.dt.total_seconds().to_numpy()
        elif kind == "number":
            found[name] = column.to_numpy(float)
    return {name: values[:, None] for name, values in found.items()}


def compared(model, X, path):
    """Export a model, and score `X` both ways on one thread."""
    import onnxruntime

    model.to_onnx(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, feed = onnxruntime.InferenceSession(path, options), inputs(model, X)
    run, own = partial(session.run, None, feed), partial(model.predict_proba, X)
    (labels, probabilities), expected = run(), own()
    gaps = abs(probabilities - expected).max(axis=1)
    return {
        "rows": len(X),
        "within": np.mean(gaps <= TOLERANCE),
        "largest_gap": gaps.max(),
        "same_label": np.mean(labels == model.decide(expected)),
        "kilobytes": path.stat().st_size / 1000,
        "time_ratio": seconds(run) / seconds(own),
    }


def agreement(data, environment):
    with tempfile.TemporaryDirectory() as folder:
        for load in business.TABLES:
            table = load(0)
            train, test = table.split(0)
            for name, kind in MODELS.items():
                with warnings.catch_warnings(action="ignore"):
                    model = kind(random_state=0)
                    model.fit(table.X.iloc[train], table.y.iloc[train])
                found = compared(model, table.X.iloc[test], Path(folder, "m.onnx"))
                yield {"dataset": load.__name__, "model": name, **found}


def report_agreement(results):
    yield "## ONNX"
    yield (
        "onnxruntime against `predict_proba` and `predict`, on the business tables' "
        "test rows. The time is onnxruntime's, given its inputs ready, ÷ that of "
        "`predict_proba` on the raw frame; each has one thread."
    )
    columns = {
        "dataset": ("Table", "{}"),
        "model": ("Model", "{}"),
        "rows": ("Rows", "{:,}"),
        "within": (f"Within {TOLERANCE:g}", "{:.2%}"),
        "largest_gap": ("Largest gap", "{:.0e}"),
        "same_label": ("Same label", "{:.2%}"),
        "kilobytes": ("File, kB", "{:,.0f}"),
        "time_ratio": ("Time", "{:.1f}"),
    }
    shown = {title: results[c].map(form.format) for c, (title, form) in columns.items()}
    yield pd.DataFrame(shown).to_markdown(
        index=False, tablefmt="github", disable_numparse=True
    )
