"""What do monotone constraints cost, where they are true? And do they hold?"""

import time
import warnings

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold

from benchmarks.monotone_tables import TUNED_ON, UNSEEN
from benchmarks.tables import markdown
from umccm import UMCCMClassifier

FREE, CONSTRAINED = "Free", "Constrained"
DEFAULT, CAREFUL = "LightGBM", "LightGBM, stopped early"
N_FOLDS, N_REPEATS = 5, 2
# Small steps and small trees, with as many of them as cross-validation finds useful.
CAREFUL_SETTINGS = {"learning_rate": 0.05, "num_leaves": 8, "feature_fraction": 0.7}
MAX_TREES, PATIENCE, N_INNER_FOLDS = 1000, 30, 3
SWEPT_ROWS, SWEPT_VALUES = 50, 30  # of each test fold, and of each constrained column


def _ours(X, y, monotone, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They are about the columns' roles.
        model = UMCCMClassifier(monotone=monotone, random_state=seed).fit(X, y)
    return lambda rows: model.predict_proba(rows)[:, 1]


def _lightgbm(X, y, monotone, seed, is_careful):
    texts = X.select_dtypes(exclude="number")
    types = {name: pd.CategoricalDtype(X[name].dropna().unique()) for name in texts}
    settings = {
        "objective": "binary",
        "monotone_constraints": [monotone.get(name, 0) for name in X],
        "seed": seed,
        "num_threads": 1,
        "verbose": -1,
    }
    if is_careful:
        settings |= CAREFUL_SETTINGS
        inner = StratifiedKFold(N_INNER_FOLDS, shuffle=True, random_state=seed)
        folds = list(inner.split(X, y))
        data = lightgbm.Dataset(X.astype(types), y)
        stopping = [lightgbm.early_stopping(PATIENCE, verbose=False)]
        losses = lightgbm.cv(settings, data, MAX_TREES, folds, callbacks=stopping)
        settings["num_iterations"] = len(losses["valid binary_logloss-mean"])
    booster = lightgbm.train(settings, lightgbm.Dataset(X.astype(types), y))

    def risk(rows):
        known = {name: rows[name].astype("category") for name in texts}
        return booster.predict(rows.assign(**known), num_threads=1)

    return risk


def _breached_share(risk, X, monotone):
    """Return the share of rows whose risk moves the wrong way at any step."""
    is_breached = np.zeros(SWEPT_ROWS, bool)
    for column, sign in monotone.items():
        values = X[column].quantile(np.linspace(0, 1, SWEPT_VALUES)).to_numpy()
        rows = X.iloc[np.arange(SWEPT_ROWS).repeat(SWEPT_VALUES)]
        risks = risk(rows.assign(**{column: np.tile(values, SWEPT_ROWS)}))
        is_breached |= (sign * np.diff(risks.reshape(SWEPT_ROWS, -1)) < 0).any(axis=1)
    return is_breached.mean()


def _fold(table, train, test, seed):
    """Yield each method's scores on one fold."""
    X, y, monotone = table.X.iloc[train], table.y.iloc[train], table.monotone
    fitters = {
        FREE: lambda: _ours(X, y, None, seed),
        CONSTRAINED: lambda: _ours(X, y, monotone, seed),
        DEFAULT: lambda: _lightgbm(X, y, monotone, seed, is_careful=False),
        CAREFUL: lambda: _lightgbm(X, y, monotone, seed, is_careful=True),
    }
    new, truth = table.X.iloc[test], table.y.iloc[test]
    for method, fit in fitters.items():
        start = time.process_time()
        risk = fit()
        seconds = time.process_time() - start
        risks = risk(new)
        yield {
            "method": method,
            "seconds": seconds,
            "roc_auc": roc_auc_score(truth, risks),
            "average_precision": average_precision_score(truth, risks),
            "breached": _breached_share(risk, new, monotone),
        }


def monotone(data, environment):
    """Cross-validate on each table, with and without its constraints."""
    folds = RepeatedStratifiedKFold(
        n_splits=N_FOLDS, n_repeats=N_REPEATS, random_state=1
    )
    for load in [*TUNED_ON, *UNSEEN]:
        table = load()
        records = [
            record
            for seed, (train, test) in enumerate(folds.split(table.X, table.y))
            for record in _fold(table, train, test, seed)
        ]
        yield pd.DataFrame(records).assign(dataset=load.__name__)


def report_monotone(results):
    def grid(measure, how="mean"):
        return results.pivot_table(measure, "dataset", "method", how, sort=False)

    yield "## Monotone constraints"
    yield (
        f"ROC AUC over {N_REPEATS} × {N_FOLDS} folds of the real tables in "
        f"`benchmarks/monotone_tables.py`. The last {len(UNSEEN)} "
        "played no part in the design. LightGBM has the same constraints: at its "
        "defaults, and with small trees whose number is cross-validated. The last "
        "column is the share of rows for which the free model breaches a constraint, "
        f"as each number goes through {SWEPT_VALUES} quantiles."
    )
    table = grid("roc_auc")
    table["Breached if free"] = grid("breached")[FREE]
    table.loc["Mean"] = table.mean()
    yield markdown(table.rename_axis("Table"), 4)
    breached = grid("breached")[CONSTRAINED].mean()
    precision = grid("average_precision").mean()
    seconds = grid("seconds", "median").sum()
    yield (
        f"For the constrained model that share is {breached:.4f}. Its mean average "
        f"precision is {precision[CONSTRAINED]:.3f}, against {precision[FREE]:.3f} if "
        f"free and {precision[CAREFUL]:.3f} for LightGBM stopped early. It fits in "
        f"{seconds[CONSTRAINED] / seconds[FREE]:.2f} of the free model's time."
    )
