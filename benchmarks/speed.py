"""The speed parts. Each yields seconds, to be compared only within one run."""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.ensemble import BalancedRandomForestClassifier
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.data import LARGE, SUITE, VERY_LARGE, WIDE, generated
from umccm import UMCCMClassifier, UMCCMPrototypeClassifier, UMCCMSampler, compare
from umccm.encoding import TableEncoder
from umccm.experiments.report import write_report
from umccm.experiments.results import Comparison


def seconds(job, budget=1.0):
    """Return the least time of as many calls as fit in the budget, one at least."""
    times = []
    while sum(times) < budget and len(times) < 200:
        times.append(timeit.timeit(job, number=1))
    return min(times)


def _warm(*estimators):
    for estimator in estimators:
        clone(estimator).fit(*generated(400, rare=0.2))


def fit(data, environment):
    """Our time includes the encoding; the peers get their matrix ready-made."""
    methods = peers.classifiers(environment)
    if environment == "main":
        methods[peers.PROTOTYPES] = UMCCMPrototypeClassifier()
    ours = (peers.OURS, peers.PROTOTYPES)
    _warm(*methods.values())
    for name, (X, y) in data.each([*SUITE, *VERY_LARGE]):
        encoded = TableEncoder().fit_transform(X)
        for key, method in methods.items():
            if key in (peers.TWIN, peers.UNEVOLVED):
                continue
            if name in SUITE or key in (*ours, "CatBoost", *peers.ENSEMBLES):
                job = partial(method.fit, X if key in ours else encoded, y)
                spent = seconds(job, 0.3 if name in SUITE else 3)
                yield {"dataset": name, "method": key, "seconds": spent}


def resample(data, environment):
    sampler, forest = UMCCMSampler(), BalancedRandomForestClassifier()
    _warm(sampler, forest)
    for name, (X, y) in data.each([*SUITE, *LARGE, *WIDE]):
        encoded = TableEncoder().fit_transform(X)
        yield {
            "dataset": name,
            "ours": seconds(partial(sampler.fit_resample, X, y), 0.4),
            "peer": seconds(partial(forest.fit, encoded, y), 0.4),
        }


def predict(data, environment):
    """Where a table has categories, the peer needs the encoder in front of it."""
    for name, (X, y) in data.each(["generated-100k", "cover", "vehicle", "german"]):
        forms = {"DataFrame": pd.DataFrame(X).rename(columns=str)}
        forest = BalancedRandomForestClassifier(random_state=0)
        if name == "german":
            forest = make_pipeline(TableEncoder(), forest)
        else:
            forms["array"] = np.asarray(X, float)
        for form, table in forms.items():
            kinds = UMCCMClassifier, UMCCMPrototypeClassifier
            models = [*(kind(random_state=0) for kind in kinds), forest]
            models = [model.fit(table, y) for model in models]
            for n_rows in (1, 100_000):
                rows = table.take(
                    np.random.default_rng(0).choice(len(y), n_rows), axis=0
                )
                ours, few, peer = (seconds(partial(m.predict, rows)) for m in models)
                yield {
                    "dataset": name,
                    "form": form,
                    "rows": n_rows,
                    "ours": ours,
                    "prototypes": few,
                    "peer": peer,
                }


def jobs(data, environment):
    names = ["glass2", "vehicle", "satimage", "ada", *LARGE]
    _warm(UMCCMClassifier())
    for name, (X, y) in data.each(names):
        models = [UMCCMClassifier(n_jobs=n, random_state=0) for n in (1, 2)]
        with threadpool_limits(2):
            one, two = (seconds(partial(model.fit, X, y), 4) for model in models)
        yield {"dataset": name, "one": one, "two": two}


def scaling(data, environment):
    _warm(UMCCMClassifier())
    steps = [
        ((1000, 30), (10_000, 30)),
        ((10_000, 30), (100_000, 30)),
        ((100_000, 30), (1_000_000, 30)),
        ((10_000, 30), (10_000, 300)),
        ((10_000, 300), (10_000, 3000)),
    ]
    for estimator in (UMCCMClassifier(random_state=0), UMCCMSampler(random_state=0)):
        times = {
            shape: seconds(partial(estimator.fit, *generated(*shape)))
            for shape in dict.fromkeys(shape for step in steps for shape in step)
        }
        for small, big in steps:
            yield {
                "estimator": type(estimator).__name__,
                "step": "{:,} × {:,} to {:,} × {:,}".format(*small, *big),
                "before": times[small],
                "after": times[big],
            }


_FIRST_USE = """
import time, umccm
from umccm import UMCCMClassifier
X, y = umccm.datasets.load_german()
times = []
for _ in range(2):
    start = time.perf_counter()
    UMCCMClassifier(random_state=0).fit(X, y).predict(X)
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""
_MEMORY = """
import sys, numpy as np
from umccm import UMCCMClassifier
def status(field):  # Linux reports these in kB.
    lines = open("/proc/self/status").read().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))
X, y = np.load(sys.argv[1]), np.load(sys.argv[2])
UMCCMClassifier().fit(X[:2000], y[:2000])
before = status("VmRSS")
UMCCMClassifier().fit(X, y)
print((status("VmHWM") - before) * 1024 / 1e6)
"""


def start(data, environment):
    """First use and peak memory, each in a new process."""

    def run(script, *arguments, **variables):
        command = [sys.executable, "-c", script, *arguments]
        return float(subprocess.check_output(command, env=os.environ | variables))

    with tempfile.TemporaryDirectory() as folder:
        for when in ("First fit, nothing cached", "First fit of a later process"):
            spent = run(_FIRST_USE, NUMBA_CACHE_DIR=folder)
            yield {"measure": f"{when}: extra seconds", "value": spent}
        if sys.platform == "linux":
            files = [Path(folder, name) for name in ("X.npy", "y.npy")]
            for file, array in zip(files, generated(10**6), strict=True):
                np.save(file, array)
            peak = run(_MEMORY, *files)
            yield {
                "measure": "Fit on 1,000,000 × 30: MB above the input",
                "value": peak,
            }


def reporting(data, environment):
    """Time what is done with a paper's worth of saved fits."""
    methods = {f"bayes {k}": GaussianNB(var_smoothing=2.0**-k) for k in range(15)}
    for n_rows in (1000, 10_000):
        sets = {f"set {k}": generated(n_rows, 30 + k, rare=0.1) for k in range(30)}
        with tempfile.TemporaryDirectory() as folder:
            result = compare(sets, methods, cv=10, out=folder, report=False)
            jobs = {
                "`Comparison.load`": partial(Comparison.load, folder),
                "`select`": partial(result.select, list(methods)[:10]),
                "`with_scores`": partial(result.with_scores, {"own": _share_right}),
                "The page, tables and figures": partial(write_report, result, folder),
            }
            for name, job in jobs.items():
                yield {"job": name, "rows": n_rows, "seconds": seconds(job)}


def _share_right(y_true, y_pred):
    """Not `accuracy_score`, whose input checks would be timed as ours."""
    return np.mean(y_true == y_pred)
