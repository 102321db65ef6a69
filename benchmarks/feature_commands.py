"""The jobs of `features.py` that are whole processes."""

import subprocess
import sys
from functools import partial

from benchmarks.feature_tables import NOTE_SIZES, SLOW_SIZES, cases, notes, payments

# Only the process itself can tell its peak: a child's rusage counts its parent's too.
_TELL_PEAK = """
import atexit, sys
if sys.platform == "linux":
    atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
"""
_UMCCM = "from umccm.cli import start; start()"


def _python(program, *arguments):
    command = [sys.executable, "-c", _TELL_PEAK + program, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def start_up(folder):
    yield "umccm --help", _python(_UMCCM, "--help"), "python", _python("")
    ours, theirs = "from umccm import UMCCMClassifier", "import imblearn.ensemble"
    yield "Import the classifier", _python(ours), theirs, _python(theirs)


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
_RISING = 'umccm.UMCCMClassifier(monotone={"visits": 1}).fit(*read()[1:]).save(out)'
_BY = """
table, X, y = read()
print(umccm.evaluate(umccm.load_model(model), X, y, by="region", out=out + ".json"))
"""
_COMMANDS = {  # In order: the first makes the model.
    "fit": ("{data} --model {model}", _FIT.format("UMCCMClassifier", "model")),
    "fit --prototypes 24": (
        "{data} --model {out}.umccm",
        _FIT.format("UMCCMPrototypeClassifier", "out"),
    ),
    "fit --rising visits": ("{data} --model {out}.umccm", _RISING),
    "predict": ("{model} {data} --out {out}", _SCORE + _WRITE),
    "predict --top 50": ("{model} {data} --out {out}", _SCORE + _TOP + _WRITE),
    "predict --reasons 3": ("{model} {data} --out {out}", _SCORE + _REASONS + _WRITE),
    "evaluate": ("{model} {data}", _EVALUATE.format(None)),
    "evaluate --out": ("{out}.html {model} {data}", _EVALUATE.format("out + '.html'")),
    "evaluate --by region": ("{model} {data} --out {out}.json", _BY),
    "export": ("{model} --out {out}.onnx", "umccm.load_model(model).to_onnx(out)"),
    "resample": ("{data} --out {out}", _RESAMPLE + _WRITE),
}


def _command(job, data, rows):
    """Return the job's name, the command, and the script's name and the script."""
    arguments, script = _COMMANDS[job]
    folder = data.parent
    files = {"data": data, "model": folder / "model", "out": folder / "out.csv"}
    words = [word.format(**files) for word in f"{job} {arguments}".split()]
    return (
        f"umccm {job}, {rows}",
        _python(_UMCCM, *words),
        "a script with pandas",
        _python(_OPENING + script, *files.values()),
    )


def on_cases(folder, n_rows):
    """Plain `evaluate` gets no labels."""
    table, few = cases(n_rows), SLOW_SIZES[n_rows]
    tables = {
        "evaluate": table.drop(columns="outcome"),
        "predict --reasons 3": table[:few],
    }
    table.to_csv(folder / "cases.csv", index=False)
    for job in _COMMANDS:
        data = folder / ("other.csv" if job in tables else "cases.csv")
        if job in tables:
            tables[job].to_csv(data, index=False)
        yield _command(job, data, f"{len(tables.get(job, table)):,} rows")


def on_other_tables(folder, n_rows):
    tables = {"payments": payments(n_rows), "notes": notes(NOTE_SIZES[n_rows])}
    for name, table in tables.items():
        data = folder / f"{name}.csv"
        table.to_csv(data, index=False)
        for job in ("fit", "predict"):
            yield _command(job, data, f"{len(table):,} {name}")
