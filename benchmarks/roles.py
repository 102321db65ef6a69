"""Do the columns' roles follow from the values, and what does deciding them cost?

Each part returns a frame, and can be run alone, on some tables and in parallel:

    from benchmarks import roles
    results = roles.invariance(["Guns", "ohio"], jobs=2)
    roles.print_failures(results)
"""

import json
import time
import warnings
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from sklearn.metrics import recall_score
from threadpoolctl import threadpool_limits

from benchmarks.role_tables import AIDS, CHICAGO, SIX_PANELS, TABLES, Table
from benchmarks.tables import markdown
from umccm import UMCCMClassifier
from umccm.metrics import g_mean

OUT = Path(__file__).parent / "results"
SEEDS = (0, 1, 2)
UNCHANGED = "as it comes"
FIGURES = ["estimate", "g_mean"]  # `oob_score_`, and the score on the test rows
TOLERANCE = 0.05  # what a change may move a figure by, beyond the gap between seeds
ASKED_RECALL = 0.8
TRAINING_DAYS = (300, 400, 500, 600, 720, 740)
GENERATED_SHAPES = [
    (10_000, 10),
    (10_000, 200),
    (10_000, 2000),
    (50_000, 2000),
    (100_000, 10),
    (100_000, 200),
    (1_000_000, 10),
    (1_000_000, 100),
]


def _chosen(tables, names):
    """Return the tables called "Guns" or "AER/Guns"; all of them without names."""
    if names is None:
        return tables
    by_name = {table.source: table for table in tables}
    by_name |= {table.source.split("/")[1]: table for table in tables}
    return [by_name[name] for name in names]


def load(table, out=OUT):
    """Return a table's columns and labels, which are kept in `out` once read."""
    return Memory(Path(out) / "role-tables", verbose=0).cache(Table.load)(table)


def _on_each(measure, tables, jobs, out):
    """Gather the records that `measure(table, X, y)` yields for each table."""
    frames = Parallel(jobs)(
        delayed(_measured)(measure, table, *load(table, out)) for table in tables
    )
    return pd.concat(frames, ignore_index=True)


def _measured(measure, table, X, y):
    with threadpool_limits(1):
        records = [{"dataset": table.source, **each} for each in measure(table, X, y)]
    return pd.DataFrame(records)


def _fit(X, y, seed=0, **settings):
    """Return the fitted model, and its warnings as one text."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = UMCCMClassifier(random_state=seed, **settings).fit(X, y)
    return model, " | ".join(str(warning.message) for warning in caught)


def _predict(model, X):
    with warnings.catch_warnings(action="ignore"):
        return model.predict(X)


def _rows(X, y, rows):
    """Return these rows under a new index, as the old one would tell their order."""
    return X.iloc[rows].reset_index(drop=True), y[rows]


def _shuffled(X, y):
    return _rows(X, y, np.random.default_rng(0).permutation(len(y)))


def _sorted(X, y, key):
    return _rows(X, y, pd.Series(key).sort_values(kind="stable").index)


def _plain_names(X):
    return {name: f"x{number}" for number, name in enumerate(X, start=1)}


def _scores(X, y, X_test, y_test, seed=0, names=None):
    """Fit and test, under other column `names` if given. Kinds keep the first names."""
    names = names or {}
    model, warned = _fit(X.rename(columns=names), y, seed)
    kinds = dict(zip(X, model.column_kinds_, strict=True))
    return {
        "seed": seed,
        "estimate": model.oob_score_,
        "g_mean": g_mean(y_test, _predict(model, X_test.rename(columns=names))),
        "kinds": json.dumps(kinds),
        "warnings": warned,
    }


def changes(table, X, y, X_test):
    """Yield each change's name, its training columns and labels, and test columns."""
    yield "shuffled", *_shuffled(X, y), X_test
    # Any column may be drawn, but a table always draws the same.
    feature = X.columns[zlib.crc32(table.source.encode()) % X.shape[1]]
    yield f"sorted by {feature}", *_sorted(X, y, X[feature]), X_test
    yield "sorted by the label", *_sorted(X, y, y), X_test
    yield "columns reversed", X.iloc[:, ::-1], y, X_test.iloc[:, ::-1]
    # The numbering goes on in the test rows. The repeated row repeats its number too.
    n_rows = len(X)
    numbers = np.arange(1, n_rows + len(X_test) + 1)
    with_repeat = np.append(np.arange(n_rows), n_rows // 2)
    yield (
        "row number and a repeat",
        *_rows(X.assign(record_id=numbers[:n_rows]), y, with_repeat),
        X_test.assign(record_id=numbers[n_rows:]),
    )


def _invariance(table, X, y):
    train, test = table.splits(X, y)[0]
    X_test, y_test = _rows(X, y, test)
    X, y = _rows(X, y, train)
    for seed in SEEDS:
        yield {"change": UNCHANGED, **_scores(X, y, X_test, y_test, seed)}
    yield {"change": "renamed", **_scores(X, y, X_test, y_test, names=_plain_names(X))}
    for change, *changed in changes(table, X, y, X_test):
        yield {"change": change, **_scores(*changed, y_test)}


def invariance(names=None, jobs=1, out=OUT):
    """Fit each table as it comes, with three seeds, and after each change."""
    return _on_each(_invariance, _chosen(TABLES, names), jobs, out)


def _kinds_changed(before, after):
    before, after = json.loads(before), json.loads(after)
    return "; ".join(
        f"{name}: {before.get(name, 'absent')} → {kind}"
        for name, kind in after.items()
        if kind != before.get(name)
    )


def failures(results):
    """Return the changes in `invariance`'s results that move a figure too far."""
    failed = []
    for dataset, fits in results.groupby("dataset", sort=False):
        seeds = fits[fits["change"] == UNCHANGED]
        first = seeds.iloc[0]
        gaps = seeds[FIGURES].max() - seeds[FIGURES].min()
        for _, fit in fits[fits["change"] != UNCHANGED].iterrows():
            moves = (fit[FIGURES] - first[FIGURES]).abs()
            if (moves <= gaps + TOLERANCE).all():  # A missing figure fails.
                continue
            figures = [
                f"{first[name]:.3f} → {fit[name]:.3f} ({gaps[name]:.3f})"
                for name in FIGURES
            ]
            kinds = _kinds_changed(first["kinds"], fit["kinds"])
            failed.append([dataset, fit["change"], *figures, kinds])
    titles = ["Own estimate (seeds' gap)", "G-means (seeds' gap)", "Kinds that differ"]
    return pd.DataFrame(failed, columns=["Table", "Change", *titles]).set_index("Table")


def _passed(results, failed):
    n_tables = results["dataset"].nunique()
    return (
        f"On {n_tables - failed.index.nunique()} of {n_tables} tables, no change moves "
        f"a figure by more than {TOLERANCE} beyond the largest gap between seeds."
    )


def print_failures(results):
    failed = failures(results)
    for dataset, (change, estimate, score, kinds) in failed.iterrows():
        print(f"{dataset}, {change}: estimate {estimate}, test {score}. {kinds}")
    print(_passed(results, failed))


def _unit_forms(table, X, y, X_test):
    """Yield each form's name, its training and test data, and the kinds declared."""
    yield "declared", X, y, X_test, {table.unit: "group"}
    yield UNCHANGED, X, y, X_test, None
    names = _plain_names(X)
    yield (
        "no names or order",
        *_shuffled(X.rename(columns=names), y),
        X_test.rename(columns=names),
        None,
    )


def _new_units(table, X, y):
    estimates, balanced, asked, tested = {}, {}, {}, []
    for train, test in table.splits(X, y):
        tested.extend(test)
        forms = _unit_forms(table, *_rows(X, y, train), X.iloc[test])
        for form, X_train, y_train, X_test, kinds in forms:
            model, _ = _fit(X_train, y_train, column_kinds=kinds)
            estimates.setdefault(form, []).append(model.oob_score_)
            balanced.setdefault(form, []).extend(_predict(model, X_test))
            model.set_params(operating_point={"recall": ASKED_RECALL})
            asked.setdefault(form, []).extend(_predict(model, X_test))
    for form in estimates:
        yield {
            "form": form,
            "estimate": np.mean(estimates[form]),
            "declared_estimate": np.mean(estimates["declared"]),
            "g_mean": g_mean(y[tested], balanced[form]),
            "recall": recall_score(y[tested], asked[form]),
        }


def new_units(names=None, jobs=1, out=OUT):
    """Score the six panels, or other tables with units, over all folds of units."""
    tables = SIX_PANELS if names is None else _chosen(TABLES, names)
    return _on_each(_new_units, tables, jobs, out)


def _aids(table, X, y):
    """Every row is tested once, as one fold's score is noisy."""
    for train, test in table.splits(X, y):
        training, tested = _rows(X, y, train), _rows(X, y, test)
        orders = {
            UNCHANGED: training,
            "shuffled": _shuffled(*training),
            "sorted by date": _sorted(*training, training[0][table.date]),
        }
        for case, ordered in orders.items():
            yield {"case": case, **_scores(*ordered, *tested)}


def _chicago(table, X, y):
    """The table has a row a day. Every length is tested on the same later years."""
    when = pd.to_datetime(X[table.date])
    X = X.assign(date=when, month=when.dt.month)
    X = X[["date", "month", "humidity", "wind", "pressure"]]
    tested = _rows(X, y, np.arange(max(TRAINING_DAYS), len(y)))
    for n_days in TRAINING_DAYS:
        training = _rows(X, y, np.arange(n_days))
        for seed in SEEDS:
            yield {"case": f"{n_days} days", **_scores(*training, *tested, seed)}


def dates(jobs=1, out=OUT):
    """Score a trend inside the training range, and a season beyond it."""
    trend = _on_each(_aids, [AIDS], jobs, out)
    season = _on_each(_chicago, [CHICAGO], jobs, out)
    return pd.concat([trend, season], ignore_index=True)


def _seconds(X, y):
    """Return the CPU time of a fit, and of its parts that decide the roles."""
    # These alone are not public. The other parts run on releases that lack them.
    from umccm.encoding import training
    from umccm.roles import assignment

    spent = []

    def timing(module, name):
        function = getattr(module, name)

        def timed(*arguments, **keywords):
            start = time.process_time()
            result = function(*arguments, **keywords)
            spent.append(time.process_time() - start)
            return result

        return mock.patch.object(module, name, timed)

    with timing(assignment, "assign_roles"), timing(training, "plan_validation"):
        start = time.process_time()
        _fit(X, y)
        seconds = time.process_time() - start
    if len(spent) != 2:
        raise RuntimeError("the fit did not call assign_roles and plan_validation once")
    return {
        "rows": len(X),
        "columns": X.shape[1],
        "roles_seconds": sum(spent),
        "fit_seconds": seconds,
    }


def _roles_time(table, X, y):
    X, y = _rows(X, y, table.splits(X, y)[0][0])
    _fit(X, y)  # Compile first, in whichever process this is.
    yield _seconds(X, y)


def generated(n_rows, n_columns):
    """Return whole numbers that come 3 to 300 times, and labels that follow x0."""
    rng = np.random.default_rng(0)
    n_values = n_rows // np.geomspace(300, 3, n_columns).astype(int)
    values = rng.integers(n_values, size=(n_rows, n_columns), dtype=np.int32)
    chances = 0.2 * values[:, 0] / n_values[0]
    y = (rng.random(n_rows) < chances).astype(int)
    return pd.DataFrame(values).add_prefix("x"), y


def generated_time(shapes=GENERATED_SHAPES):
    """Time the roles of generated frames, one at a time, as they fill the memory."""
    with threadpool_limits(1):
        _fit(*generated(*GENERATED_SHAPES[0]))  # Compile first.
        records = [_seconds(*generated(*shape)) for shape in shapes]
    return pd.DataFrame(records).assign(dataset="generated")


def roles_time(names=None, jobs=1, out=OUT):
    """Time the roles of the tables and, unless some are named, of generated frames."""
    times = [_on_each(_roles_time, _chosen(TABLES, names), jobs, out)]
    if names is None:
        times.append(generated_time())
    return pd.concat(times, ignore_index=True)


def report_invariance(results):
    failed = failures(results)
    yield "## Names and order"
    yield _passed(results, failed)
    if len(failed):
        yield markdown(failed)


def report_new_units(results):
    titles = {
        "form": "Form",
        "estimate": "Own estimate",
        "g_mean": "G-means",
        "recall": f"Recall, when {ASKED_RECALL} is asked",
    }
    table = results.set_index("dataset")[list(titles)].rename(columns=titles)
    yield "## New units"
    yield markdown(table.rename_axis("Table"))


def report_dates(results):
    cases = results["dataset"] + ", " + results["case"]
    table = results.groupby(cases, sort=False)[FIGURES].mean()
    table.columns = ["Own estimate", "G-means"]
    yield "## Dates"
    yield markdown(table.rename_axis("Table"))


def report_roles_time(times):
    is_generated = times["dataset"] == "generated"
    real, frames = times[~is_generated], times[is_generated]
    shares = real["roles_seconds"] / real["fit_seconds"]
    overall = real["roles_seconds"].sum() / real["fit_seconds"].sum()
    yield "## Deciding the roles"
    yield (
        f"Over {len(real)} tables it takes {overall:.1%} of the fits' CPU time, and at "
        f"most {shares.max():.1%}, on {real['dataset'][shares.idxmax()]}."
    )
    if len(frames):
        table = frames[["roles_seconds", "fit_seconds"]]
        table.columns = ["Seconds for the roles", "Seconds to fit"]
        table.index = [
            f"{n_rows:,} × {n_columns:,}"
            for n_rows, n_columns in frames[["rows", "columns"]].to_numpy()
        ]
        yield markdown(table.rename_axis("Generated whole numbers"), 2)
